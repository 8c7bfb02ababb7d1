//! The YAML between two `---` lines at the top of a Markdown file, as far as task files use YAML.

use std::collections::HashMap;

pub(crate) struct FrontMatter<'a> {
    /// The lines of each top-level key's value, starting with the rest of the key's own line.
    fields: HashMap<String, Vec<&'a str>>,
    /// What follows the closing `---`.
    pub(crate) body: &'a str,
}

impl<'a> FrontMatter<'a> {
    pub(crate) fn read(text: &'a str) -> Option<Self> {
        let (opening, mut rest) = text.trim_start().split_once('\n')?;
        if opening.trim_end() != "---" {
            return None;
        }
        let mut fields: Vec<(String, Vec<&str>)> = Vec::new();
        while !rest.is_empty() {
            let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
            rest = after;
            if matches!(line.trim_end(), "---" | "...") {
                return Some(Self { fields: fields.into_iter().collect(), body: rest });
            }
            if line.trim().is_empty() || line.starts_with('#') {
                continue;
            }
            // Any other line means that the first `---` was a rule, with ordinary Markdown below it.
            if line.starts_with([' ', '\t', '-']) {
                if line.starts_with("- [ ]") {
                    return None;
                }
                fields.last_mut()?.1.push(line.trim());
            } else {
                let (key, value) = line.split_once(':')?;
                fields.push((key.trim().to_lowercase(), vec![value.trim()]));
            }
        }
        None
    }

    /// A value that is text, which may be quoted or folded over several lines.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        let lines = self.fields.get(key)?;
        let is_folded = lines.first()?.starts_with(['>', '|']);
        let joined = lines[usize::from(is_folded)..].join(" ");
        let text = if is_folded { joined } else { unquoted(&joined) };
        Some(text).filter(|text| !text.is_empty())
    }

    /// A value that is a list, as `[a, b]` or with an item on each line.
    pub(crate) fn list(&self, key: &str) -> Vec<String> {
        let lines = self.fields.get(key).into_iter().flatten();
        let items = lines.flat_map(|line| line.trim_start_matches('-').split([',', '[', ']']));
        items.map(unquoted).filter(|item| !item.is_empty()).collect()
    }
}

fn unquoted(value: &str) -> String {
    let value = value.trim();
    let inside = |quote: char| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0);
    if let Some(text) = inside('\'') {
        text.replace("''", "'")
    } else if let Some(text) = inside('"') {
        serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.to_owned())
    } else if matches!(value, "null" | "~") {
        String::new()
    } else {
        value.split_once(" #").map_or(value, |(text, _comment)| text).trim_end().to_owned()
    }
}
