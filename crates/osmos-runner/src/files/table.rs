//! Shows a table with its column's name before each value.
//!
//! A small model loses count of columns: asked for the stock of wing nuts in a plain CSV file, Granite 2B says "1".

/// `None` unless the file is a regular table under a row of names.
pub(crate) fn labelled(file: &str, text: &str) -> Option<String> {
    let delimiter = match file.rsplit_once('.')?.1.to_lowercase().as_str() {
        "csv" => b',',
        "tsv" => b'\t',
        _ => return None,
    };
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).trim(csv::Trim::All).from_reader(text.as_bytes());
    let names = reader.headers().ok()?.clone();
    if names.len() < 2
        || !names.iter().all(|name| name.starts_with(char::is_alphabetic) && !name.contains(';'))
    {
        return None;
    }
    let mut rows = Vec::new();
    for row in reader.records() {
        let cells: Vec<String> =
            names.iter().zip(&row.ok()?).map(|(name, value)| format!("{name}: {value}")).collect();
        rows.push(cells.join(", "));
    }
    (!rows.is_empty()).then(|| rows.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_gets_its_columns_name() {
        let text = "item,stock\n\"nut, wing\",215\nbolt,940\n";
        assert_eq!(labelled("A.CSV", text).unwrap(), "item: nut, wing, stock: 215\nitem: bolt, stock: 940");
    }

    #[test]
    fn anything_else_is_left_as_it_is() {
        for text in
            ["nut,215\nbolt,940\n", "item;stock\nnut;215\n", "Stock, May\nitem,aisle,stock\n", "item,stock\n"]
        {
            assert_eq!(labelled("a.csv", text), None, "{text}");
        }
    }
}
