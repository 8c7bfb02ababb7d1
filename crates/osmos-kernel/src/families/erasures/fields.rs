//! Which fields can be erased.

use osmos_model::{AgentName, Body, Event, Kind, body};
use serde_json::Value;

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
