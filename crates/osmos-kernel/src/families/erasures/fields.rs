//! Which fields can be erased, and how a text is masked.

use osmos_model::{AgentName, Body, Event, Kind, body, mask::Mask};
use serde_json::Value;

pub(crate) const ERASED: &str = "[erased]";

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
        _ if kind.is_bookkeeping() => true,
        // Theirs is the name of a case, and not a sentence.
        Kind::TaskReopened | Kind::IntentEnded if field == "cause" => true,
        _ if WORDS.contains(&field) => false,
        _ if event.from == AgentName::OSMOS => true,
        Kind::Message | Kind::Claim | Kind::Declared => is_in_schema(),
        _ => FILLED_IN.contains(&field) || is_in_schema(),
    }
}

/// Whether the medium knows a field by this name. Such a name is no secret, and is never masked.
pub(super) fn is_name_of_ours(event: &Event, field: &str) -> bool {
    WORDS.contains(&field) || is_decided_by(event, field) || body::has_field(event.kind(), field)
}

/// The value at a dotted path, through objects and lists.
pub(super) fn at_path<'a>(body: &'a mut Body, path: &str) -> Option<&'a mut Value> {
    if body.contains_key(path) {
        return body.get_mut(path);
    }
    let (first, rest) = path.split_once('.')?;
    body.get_mut(first)?.pointer_mut(&format!("/{}", rest.replace('.', "/")))
}

/// Whether a masked text is in any string, number or key of `body`.
pub(super) fn has_anywhere(body: &Body, mask: &Mask) -> bool {
    body.iter().any(|(name, value)| mask.find(name).is_some() || is_in(value, mask))
}

fn is_in(value: &Value, mask: &Mask) -> bool {
    match value {
        Value::String(text) => mask.find(text).is_some(),
        Value::Number(number) => mask.find(&number.to_string()).is_some(),
        Value::Array(items) => items.iter().any(|item| is_in(item, mask)),
        Value::Object(fields) => has_anywhere(fields, mask),
        Value::Null | Value::Bool(_) => false,
    }
}

/// Masks in every string, number and key of `value`. Returns whether it found anything.
pub(crate) fn cover_all(value: &mut Value, mask: &Mask) -> bool {
    let is_found = is_in(value, mask);
    if is_found {
        cover_visible(value, &value.clone(), mask);
    }
    is_found
}

/// Masks in those parts of `value` that are the same in `visible`, which is the value as a reader sees it.
pub(super) fn cover_visible(value: &mut Value, visible: &Value, mask: &Mask) {
    match (&mut *value, visible) {
        (Value::String(text), Value::String(shown)) if text == shown => _ = mask.cover(text),
        (Value::Number(_), Value::Number(_)) if is_in(visible, mask) => *value = ERASED.into(),
        (Value::Array(items), Value::Array(shown)) => {
            items.iter_mut().zip(shown).for_each(|(item, shown)| cover_visible(item, shown, mask));
        }
        (Value::Object(fields), Value::Object(shown)) => {
            for (mut name, mut inner) in std::mem::take(fields) {
                if let Some(shown) = shown.get(&name) {
                    cover_visible(&mut inner, shown, mask);
                    mask.cover(&mut name);
                }
                fields.insert(name, inner);
            }
        }
        _ => {}
    }
}
