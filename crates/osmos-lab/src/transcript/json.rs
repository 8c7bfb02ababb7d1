//! JSON as programs write it, and small steps into it that every reader takes.

use serde_json::Value;

/// The values in a text, one after another: one document, one on each line, or one indented object after another.
/// The flag says that the last of several was cut short, as it is while a program writes it, and is left out.
pub(super) fn values(text: &str) -> serde_json::Result<(Vec<Value>, bool)> {
    let mut values = Vec::new();
    for value in serde_json::Deserializer::from_str(strict(text).trim_end()).into_iter() {
        match value {
            Ok(value) => values.push(value),
            Err(error) if error.is_eof() && !values.is_empty() => return Ok((values, true)),
            Err(error) => return Err(error),
        }
    }
    Ok((values, false))
}

/// Empty unless it is a string.
pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty unless it is an array.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first of these fields that is there, and not null.
pub(super) fn field<'a>(object: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().map(|name| &object[name]).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// The first of these fields that has a name in it.
pub(super) fn name<'a>(object: &'a Value, fields: &[&str]) -> Option<&'a str> {
    fields.iter().map(|field| string(&object[field]).trim()).find(|name| !name.is_empty())
}

/// The words of a string, or of blocks that have a `text`. A block that has none, such as an image, is named.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(blocks) => Vec::from_iter(blocks.iter().map(text_of_block)).join("\n"),
        other => other.to_string(),
    }
}

fn text_of_block(block: &Value) -> String {
    match (block["text"].as_str(), block["type"].as_str()) {
        (Some(text), _) => text.to_owned(),
        (None, Some(kind)) => format!("[{kind}]"),
        (None, None) => text(block),
    }
}

/// A call's arguments, which some formats hold as JSON and others as JSON in a string.
pub(super) fn arguments(value: &Value) -> String {
    if value.is_array() { value.to_string() } else { text(value) }
}

/// Python writes `NaN`, `Infinity` and half of a surrogate pair, none of which is JSON.
fn strict(mut rest: &str) -> String {
    let mut json = String::with_capacity(rest.len());
    let mut is_in_string = false;
    let half = |text: &str| {
        let unit = u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
        (0xd800..0xe000).contains(&unit).then_some(unit < 0xdc00)
    };
    while let Some(first) = rest.chars().next() {
        let number =
            ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !is_in_string && rest.starts_with(word));
        let (bytes, instead) = match (first, number, half(rest)) {
            (_, Some(word), _) => (word.len(), Some("null")),
            (.., Some(true)) if half(&rest[6..]) == Some(false) => (12, None),
            (.., Some(_)) => (6, Some("\u{fffd}")),
            ('\\', ..) => (rest.ceil_char_boundary(2), None),
            _ => (first.len_utf8(), None),
        };
        is_in_string ^= first == '"';
        json += instead.unwrap_or(&rest[..bytes]);
        rest = &rest[bytes..];
    }
    json
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_python_writes_beyond_json_is_read() {
        let text = r#"[{"name": "a", "score": NaN, "content": "NaN \"\ud83d\" \ud83d\ude00 \\ud83d"}]"#;
        assert_eq!(super::values(text).unwrap().0[0][0]["content"], "NaN \"\u{fffd}\" 😀 \\ud83d");
    }
}
