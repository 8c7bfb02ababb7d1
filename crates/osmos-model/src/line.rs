//! An event as one line of text, for briefs, refusals and terminals.
//!
//! An agent's words appear only as JSON after the colon, with line breaks escaped. So they can't start
//! a line, and can't pass for another event or for the medium's voice.

use std::fmt::Write;

use serde_json::Value;

use crate::{
    AgentName, Event, Kind, Resource, Room,
    api::Hit,
    text::{clip, one_line},
};

const LISTED: usize = 4;
/// A text of at most so many bytes may be a name.
const NAME_BYTES: usize = 120;

pub fn whole(event: &Event) -> String {
    format!("{}: {}", head(event), body(event))
}

/// Such as `#41 claim from detector to maintenance about host/db-7`.
pub fn head(event: &Event) -> String {
    with_details(short_head(event), event)
}

/// As [`head`], but a message needs no word for its type: `#42 ana to bo`.
pub fn terse_head(event: &Event) -> String {
    if event.kind() == Kind::Message {
        with_details(format!("{} {}", event.seq, event.from), event)
    } else {
        head(event)
    }
}

fn with_details(mut head: String, event: &Event) -> String {
    if !event.to.is_empty() {
        _ = write!(head, " to {}", few(&event.to, ToString::to_string));
    }
    if event.room != Room::MAIN && event.room.as_pair().is_none() {
        _ = write!(head, " in {}", event.room);
    }
    if !event.about.is_empty() {
        _ = write!(head, " about {}", resources(&event.about));
    }
    if event.suspect {
        head.push_str(" (suspect)");
    }
    if event.needs_human {
        head.push_str(" (needs a human)");
    }
    head
}

pub fn short_head(event: &Event) -> String {
    format!("{} {} from {}", event.seq, event.r#type, event.from)
}

/// The body as JSON, its words first, so that a cut keeps what matters most.
pub fn body(event: &Event) -> String {
    let lead = leads(event).iter().copied().find_map(|name| event.body.get_key_value(name));
    let json = match lead {
        Some((name, Value::String(text)))
            if name == "text" && event.from == AgentName::OSMOS && event.kind().has_sentence() =>
        {
            event.body.get("copy").map_or_else(|| text.clone(), |copy| format!("{text} {copy}"))
        }
        Some((name, text)) if name == "text" && text.is_string() && event.body.len() == 1 => text.to_string(),
        _ => {
            let rest = event.body.iter().filter(|(name, _)| lead.is_none_or(|(first, _)| first != *name));
            format!("{{{}}}", lead.into_iter().chain(rest).map(field).collect::<Vec<_>>().join(","))
        }
    };
    one_line(&json)
}

/// The first few fields of a body that may be names, such as a file's, each as [`body`] writes it.
pub fn names(event: &Event) -> Vec<String> {
    let is_name = |(name, value): &(&String, &Value)| {
        value.as_str().is_some_and(|text| name.len() + text.len() <= NAME_BYTES && name != &"text")
    };
    let fields = event.body.iter().filter(|_| event.from != AgentName::OSMOS).filter(is_name);
    fields.take(2).map(|it| one_line(&field(it))).collect()
}

fn field((name, value): (&String, &Value)) -> String {
    format!("{}:{value}", Value::from(name.as_str()))
}

fn leads(event: &Event) -> &'static [&'static str] {
    match event.kind() {
        Kind::Task | Kind::Delegate => &["title"],
        Kind::ArtifactSubmitted => &["artifact"],
        Kind::AgentCall => &["tool"],
        Kind::AgentResult => &["outcome"],
        _ => &["text", "title", "action", "doc", "question"],
    }
}

/// A result of a search.
pub fn hit(Hit { seq, time, from, r#type, about, doc, excerpt, retracted }: &Hit) -> String {
    let what = doc.as_ref().map_or(r#type.to_string(), |doc| format!("document {doc}"));
    let about = if about.is_empty() { String::new() } else { format!(" about {}", resources(about)) };
    let standing = if *retracted { ", retracted" } else { "" };
    let day = time.day();
    let excerpt = Value::from(excerpt.as_str());
    one_line(&format!("{seq} {what} from {from}{about} ({day}{standing}): {excerpt}"))
}

/// Resources as a short list. One that could be read as more than a name is quoted.
pub fn resources(about: &[Resource]) -> String {
    few(about, |resource| {
        let name = clip(resource, 120);
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "/-_.@".contains(c));
        if is_plain { name } else { Value::from(name).to_string() }
    })
}

fn few<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    let shown = items.iter().take(LISTED).map(show).collect::<Vec<_>>().join(", ");
    if items.len() > LISTED { format!("{shown} and {} more", items.len() - LISTED) } else { shown }
}
