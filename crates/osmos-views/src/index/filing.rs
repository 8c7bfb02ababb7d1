//! Which terms an event is filed under, and in which of its fields each stands.

use osmos_kernel::Logged;
use osmos_model::{AgentName, Resource, Seq, Thread, record::Quote};
use osmos_text::terms::{Term, add_terms};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};

/// The dotted path by which a gate's `fields` would name a part of a body.
pub(super) type Field = SmolStr;

/// What stands in the envelope, which every reader of an event sees. No path is spelled like this.
pub(super) const ENVELOPE: Field = SmolStr::new_static(".");
/// What only a reader of the whole body sees.
const UNNAMED: Field = SmolStr::new_static("");
/// A longer path is filed as the object above it.
const PATH_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Filing {
    /// A term stands in a list as often as in the field.
    pub(super) fields: Vec<(Field, Vec<Term>)>,
    pub(super) text_bytes: usize,
}

impl Filing {
    pub(super) fn of(logged: &Logged) -> Self {
        let mut filing = Self::default();
        let event = &logged.event;
        if event.kind().is_bookkeeping() || event.kind().is_record() {
            return filing;
        }
        filing.add_envelope(logged);
        if has_own_words(logged) {
            for (name, value) in event.body.iter() {
                let is_nameable = is_step(name) && name.len() <= PATH_BYTES;
                filing.add_value(if is_nameable { name.into() } else { UNNAMED }, value, is_nameable);
            }
        }
        filing
    }

    fn add_envelope(&mut self, Logged { event, core, .. }: &Logged) {
        let mut terms = Vec::from_iter(event.parents.iter().copied().map(term_of_parent));
        terms.extend(core.private_to.map(term_of_root));
        terms.extend(event.thread.as_ref().map(term_of_thread));
        if !core.quotes.iter().any(|quote| quote.at == Quote::ABOUT) {
            for resource in &event.about {
                let stem = resource.folded().stem();
                terms.push(Term::of("at", &stem));
                terms.extend(stem.lineage().chain([""]).map(|above| Term::of("under", above)));
                if event.from != AgentName::OSMOS {
                    add_terms(resource, &mut terms);
                }
            }
        }
        terms.sort_unstable();
        terms.dedup();
        self.fields.push((ENVELOPE, terms));
    }

    /// `can_go_on` is whether a gate's path could lead further into `value`.
    fn add_value(&mut self, field: Field, value: &Value, can_go_on: bool) {
        match value {
            Value::String(text) => self.add_text(field, text),
            Value::Array(items) => {
                for item in items {
                    self.add_value(field.clone(), item, false);
                }
            }
            Value::Object(fields) => {
                for (name, inner) in fields {
                    let goes_on = can_go_on && is_step(name) && field.len() + name.len() < PATH_BYTES;
                    let path = if goes_on { format_smolstr!("{field}.{name}") } else { field.clone() };
                    self.add_value(path, inner, goes_on);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn add_text(&mut self, field: Field, text: &str) {
        if self.fields.last().is_none_or(|(last, _)| *last != field) {
            self.fields.push((field, Vec::new()));
        }
        if let Some((_, terms)) = self.fields.last_mut() {
            add_terms(text, terms);
        }
        self.text_bytes += text.len();
    }
}

/// Whether its body is an agent's own words. A copy is gated by its source, and is found there.
pub(super) fn has_own_words(Logged { event, core, .. }: &Logged) -> bool {
    event.from != AgentName::OSMOS
        && !event.kind().is_bookkeeping()
        && !event.kind().is_record()
        && core.quotes.iter().all(|quote| quote.at == Quote::ABOUT)
}

/// Whether a dotted path can name a field that is called this.
fn is_step(name: &str) -> bool {
    !name.is_empty() && !name.contains('.')
}

/// The terms of all events that may be about `resource`: at or beneath it, or above it. A glob counts as its plain start.
pub(crate) fn overlapping(resource: &Resource) -> Vec<Term> {
    let stem = resource.folded().stem();
    let above = stem.lineage().skip(1).chain([""]).map(|above| Term::of("at", above));
    above.chain([Term::of("under", &stem)]).collect()
}

pub(crate) fn term_of_parent(parent: Seq) -> Term {
    Term::of("parent", &parent.to_string())
}

pub(crate) fn term_of_root(root: Seq) -> Term {
    Term::of("root", &root.to_string())
}

pub(crate) fn term_of_thread(thread: &Thread) -> Term {
    Term::of("thread", thread)
}
