//! Which fields can be erased.

use osmos_model::{AgentName, Body, Event, Kind, body};
use serde_json::Value;

use crate::families::ALL;

/// Whether a rule reads this field, so that the log would replay otherwise without it.
pub(super) fn is_decided_by(event: &Event, field: &str) -> bool {
    let kind = event.kind();
    // Theirs is the name of a case, and not a sentence.
    let is_named_cause = field == "cause" && matches!(kind, Kind::TaskReopened | Kind::IntentEnded);
    if kind.is_bookkeeping() || is_named_cause {
        return true;
    }
    if holds_words(field) {
        return false;
    }
    let is_free_form = matches!(kind, Kind::Message | Kind::Claim | Kind::Declared);
    let is_filled_in = !is_free_form && ALL.iter().any(|family| family.fills_in.contains(&field));
    event.from == AgentName::OSMOS || is_filled_in || body::has_field(kind, field)
}

/// Whether the medium knows a field by this name. Such a name is no secret, and is never masked.
pub(super) fn is_name_of_ours(event: &Event, field: &str) -> bool {
    holds_words(field) || is_decided_by(event, field) || body::has_field(event.kind(), field)
}

fn holds_words(field: &str) -> bool {
    ALL.iter().any(|family| family.words.contains(&field))
}

/// The value at a dotted path, through objects and lists.
pub(super) fn at_path<'a>(body: &'a mut Body, path: &str) -> Option<&'a mut Value> {
    if body.contains_key(path) {
        return body.get_mut(path);
    }
    let (first, rest) = path.split_once('.')?;
    body.get_mut(first)?.pointer_mut(&format!("/{}", rest.replace('.', "/")))
}
