//! Which fields can be erased, and how a text is masked.

use osmos_model::{AgentName, Body, Event, Kind, body};
use serde_json::Value;

pub(super) const ERASED: &str = "[erased]";
/// A shorter text could stand in almost any event by chance.
pub(super) const SECRET_BYTES: usize = 6;

/// Fields of built-in types that hold only words.
const WORDS: [&str; 15] = [
    "text",
    "args",
    "title",
    "result",
    "reason",
    "question",
    "briefing",
    "summary",
    "objectives",
    "assignments",
    "diff",
    "copy",
    "cause",
    "dissent",
    "sides",
];
/// What the medium adds to bodies, beyond their schemas, and replay reads.
const FILLED_IN: [&str; 12] = [
    "task", "event", "group", "incident", "version", "artifact", "hash", "bytes", "lead", "agent", "format",
    "reaction",
];

/// Whether a rule reads this field, so that the log would replay otherwise without it.
pub(super) fn is_decided_by(event: &Event, field: &str) -> bool {
    let kind = event.kind();
    let is_in_schema = || body::has_field(kind, field);
    match kind {
        // Theirs is the name of a case, and not a sentence.
        Kind::TaskReopened | Kind::IntentEnded if field == "cause" => true,
        _ if WORDS.contains(&field) => false,
        _ if event.from == AgentName::OSMOS => true,
        Kind::Message | Kind::Claim | Kind::Declared => is_in_schema(),
        _ => FILLED_IN.contains(&field) || is_in_schema(),
    }
}

/// The value at a dotted path, through objects and lists.
pub(super) fn at_path<'a>(body: &'a mut Body, path: &str) -> Option<&'a mut Value> {
    if body.contains_key(path) {
        return body.get_mut(path);
    }
    let (first, rest) = path.split_once('.')?;
    body.get_mut(first)?.pointer_mut(&format!("/{}", rest.replace('.', "/")))
}

/// Overwrites each of `texts` with as many asterisks as it has bytes. Returns whether it found any.
pub(super) fn mask(text: &mut String, texts: &[String]) -> bool {
    let mut is_found = false;
    for hidden in texts {
        if text.contains(hidden) {
            (*text, is_found) = (text.replace(hidden, &"*".repeat(hidden.len())), true);
        }
        // A copy that the medium has cut may end in the start of it.
        for cut in Vec::from_iter(text.match_indices('…').map(|(at, _)| at)) {
            let starts =
                (SECRET_BYTES..hidden.len().min(cut + 1)).rev().filter_map(|bytes| hidden.get(..bytes));
            if let Some(bytes) = starts.into_iter().find(|start| text[..cut].ends_with(start)).map(str::len) {
                text.replace_range(cut - bytes..cut, &"*".repeat(bytes));
                is_found = true;
            }
        }
    }
    is_found
}

/// As [`mask`], in every string, number and key of a value.
pub(super) fn mask_all(value: &mut Value, texts: &[String]) -> bool {
    match value {
        Value::String(text) => mask(text, texts),
        Value::Number(number) => {
            mask(&mut number.to_string(), texts).then(|| *value = ERASED.into()).is_some()
        }
        Value::Array(items) => {
            items.iter_mut().fold(false, |is_found, item| mask_all(item, texts) | is_found)
        }
        Value::Object(fields) => {
            let mut is_found = false;
            for (mut name, mut value) in std::mem::take(fields) {
                is_found |= mask(&mut name, texts) | mask_all(&mut value, texts);
                fields.insert(name, value);
            }
            is_found
        }
        _ => false,
    }
}
