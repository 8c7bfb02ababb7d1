//! Where the medium copies an agent's words, the gates follow the copy.

use osmos_model::{
    AgentName, Event,
    record::{Quote, Source},
};
use serde_json::Value;

use super::viewer::{Heading, View, Viewer};
use crate::core::{Logged, PendingEvent};

const HIDDEN: &str = "[hidden]";

/// What a copy of `field` of this event comes from: the event, and whatever it copied there itself.
/// With no field, the copy is of its envelope.
pub(crate) fn sources(Logged { event, core, .. }: &Logged, field: Option<&str>) -> Vec<Source> {
    let told = event.to.iter().filter(|_| event.from == AgentName::OSMOS);
    let own = Source {
        seq: event.seq,
        from: event.from.clone(),
        r#type: event.r#type.clone(),
        room: event.room.clone(),
        readers: core.asker.iter().chain(told).cloned().collect(),
        field: field.map(str::to_owned),
    };
    let is_within = |quote: &&Quote| match field {
        Some("") => true,
        Some(path) => quote.at.split('/').nth(1) == path.split('.').next(),
        None => quote.at == Quote::ABOUT,
    };
    let mut sources = vec![own];
    for source in core.quotes.iter().filter(is_within).flat_map(|quote| &quote.sources) {
        if !sources.contains(source) {
            sources.push(source.clone());
        }
    }
    sources
}

/// Takes out of `event` the copies whose sources the viewer may not read.
pub(super) fn hide(event: &mut Event, quotes: &[Quote], viewer: &Viewer<'_>) {
    let is_hidden = |quote: &&Quote| !quote.sources.iter().all(|source| may_read(viewer, source));
    // The last first, so that no change moves a span that is still to come.
    for Quote { at, span, .. } in quotes.iter().rev().filter(is_hidden) {
        let Some(path) = at.strip_prefix('/') else {
            event.about.clear();
            continue;
        };
        let (field, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        match (event.body.to_mut().get_mut(field).and_then(|value| value.pointer_mut(rest)), *span) {
            (Some(Value::String(text)), Some((start, end))) if text.get(start..end).is_some() => {
                text.replace_range(start..end, HIDDEN);
            }
            (Some(value), _) => *value = HIDDEN.into(),
            (None, _) => {}
        }
    }
}

fn may_read(viewer: &Viewer<'_>, source: &Source) -> bool {
    let view = viewer.view(&Heading::new(&source.from, &source.r#type, &source.room));
    let is_readable = match &source.field {
        Some(field) => view.covers(field),
        None => !matches!(view, View::Hidden(_)),
    };
    is_readable || source.readers.contains(viewer.name)
}

impl PendingEvent {
    /// Marks the value at the JSON Pointer `at` as a copy.
    pub(crate) fn quote(&mut self, at: impl Into<String>, sources: Vec<Source>) {
        self.core.quotes.push(Quote { at: at.into(), span: None, sources });
    }

    /// Adds to the text in `field`. With `sources`, what it adds is a copy.
    pub(crate) fn write(&mut self, field: &str, more: &str, sources: Vec<Source>) {
        let Value::String(text) = self.body.entry(field).or_insert("".into()) else { return };
        let span = Some((text.len(), text.len() + more.len()));
        text.push_str(more);
        self.core.quotes.extend((!sources.is_empty()).then(|| Quote {
            at: format!("/{field}"),
            span,
            sources,
        }));
    }
}
