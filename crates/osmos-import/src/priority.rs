//! Priorities, from 0 (first) to 4 (last), as fields, labels and titles give them.

use serde_json::Value;

const LAST: u8 = 4;

/// Reads a field that is known to be a priority: `1`, `"P1"` or `"high"`.
pub(crate) fn from_field(value: &Value) -> Option<u8> {
    match value {
        Value::String(text) => from_text(text),
        Value::Number(number) => from_text(&number.to_string()),
        _ => None,
    }
}

pub(crate) fn from_text(text: &str) -> Option<u8> {
    let text = text.trim().to_lowercase();
    let number = text.strip_prefix('p').unwrap_or(&text).trim_end_matches(".0");
    from_digit(number).or_else(|| from_word(&text))
}

/// The most urgent priority among an issue's labels.
///
/// A label that says that it is a priority, such as `P1` or `prio:low`, beats a bare word such as `critical`.
/// A bare number is no priority, since it is usually a version or an estimate.
pub(crate) fn from_labels(labels: &[&str]) -> Option<u8> {
    let labels: Vec<String> = labels.iter().map(|label| label.to_lowercase()).collect();
    let explicit = labels.iter().filter_map(|label| from_explicit_label(label)).min();
    let bare = |label: &String| from_word(label.trim_matches(|c: char| !c.is_alphanumeric()));
    explicit.or_else(|| labels.iter().filter_map(bare).min())
}

fn from_explicit_label(label: &str) -> Option<u8> {
    // A dot stays within its word, so that `p3.js` is no priority.
    let words: Vec<&str> = label
        .split(|c: char| !c.is_alphanumeric() && c != '.')
        .map(|word| word.trim_matches('.'))
        .filter(|word| !word.is_empty())
        .collect();
    let joined = |word: &str| {
        let level = ["priority", "prio", "pri"].iter().find_map(|name| word.strip_prefix(name));
        let level = level.or_else(|| word.strip_suffix("priority"));
        match level {
            Some(level) => from_text(level.trim_matches('.')),
            None => from_digit(word.strip_prefix('p')?),
        }
    };
    match words.as_slice() {
        ["priority" | "prio" | "pri" | "p", rest @ ..] => rest.iter().find_map(|word| from_text(word)),
        [.., "not" | "non", _, "priority" | "prio"] => None,
        [.., level, "priority" | "prio"] => from_text(level),
        [.., "priority" | "prio", level] => from_text(level),
        [first, ..] => joined(first),
        [] => None,
    }
}

/// Takes `[P1]` or `(P1)` off the start or the end of a title.
///
/// A checklist item's id is hashed from what is left, so a change here changes ids.
pub(crate) fn split_from_title(title: &str) -> (&str, Option<u8>) {
    if let Some((first, rest)) = title.split_once(' ')
        && let Some(priority) = from_tag(first)
    {
        return (rest.trim(), Some(priority));
    }
    if let Some((rest, last)) = title.rsplit_once(' ')
        && let Some(priority) = from_tag(last)
    {
        return (rest.trim(), Some(priority));
    }
    (title, None)
}

fn from_tag(word: &str) -> Option<u8> {
    let inner = word.trim_matches(['*', '_', '`']).strip_prefix(['[', '('])?.strip_suffix([']', ')'])?;
    from_text(inner).filter(|_| inner.starts_with(['p', 'P']))
}

fn from_digit(text: &str) -> Option<u8> {
    text.parse().ok().filter(|level| text.len() == 1 && *level <= LAST)
}

fn from_word(word: &str) -> Option<u8> {
    match word {
        "critical" | "urgent" | "highest" => Some(0),
        "high" => Some(1),
        "normal" | "medium" => Some(2),
        "low" => Some(3),
        "backlog" | "lowest" => Some(LAST),
        _ => None,
    }
}
