//! The fields in which a body names another event.

use serde::Deserialize;

use crate::{Body, Seq};

/// What an event is a step of. Any type may have these, and a draft takes its room from them.
const SUBJECTS: [&str; 4] = ["event", "task", "intent", "proposal"];
/// Only built-in types mean an event by these. A team's own type may well have a `version` that is just a number.
const OTHERS: [&str; 3] = ["version", "hypothesis", "group"];

/// Whether a built-in type names an event in `field`.
pub fn is_link(field: &str) -> bool {
    SUBJECTS.contains(&field) || OTHERS.contains(&field)
}

/// The events that `body` is a step of.
pub fn subjects(body: &Body) -> impl DoubleEndedIterator<Item = Seq> {
    SUBJECTS.into_iter().filter_map(|field| Seq::deserialize(body.get(field)?).ok())
}
