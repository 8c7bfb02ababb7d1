//! What goes in and comes out. These are kept apart from the internal types, which may change in any release.

use std::{
    fmt,
    time::{Duration, SystemTime},
};

use osmos_model::{self as model, Kind, Seq, api};
use serde_json::{Map, Value};

/// What an agent posts.
#[derive(Clone, Debug)]
#[must_use]
pub struct Draft {
    /// These two are checked when it is posted, so that building one never fails.
    r#type: String,
    body: Value,
    thread: Option<String>,
    envelope: model::Draft,
}

/// What the log holds, with the fields that the reader's gates let through.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    pub seq: u64,
    pub id: String,
    pub time: SystemTime,
    pub from: String,
    pub r#type: String,
    pub room: String,
    pub to: Vec<String>,
    pub about: Vec<String>,
    pub parents: Vec<u64>,
    pub needs_human: bool,
    pub thread: Option<String>,
    /// Shown to its sender and the admin only.
    pub key: Option<String>,
    /// Whether it is, or derives from, a claim that has been retracted or is in doubt.
    pub suspect: bool,
    pub body: Map<String, Value>,
}

/// A request for a brief.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ask(pub(super) api::BriefRequest);

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Brief {
    pub text: String,
    pub tokens: u32,
    /// The seqs that it shows.
    pub events: Vec<u64>,
    /// Those of `events` that it shows only in part.
    pub cut: Vec<u64>,
    /// Whether something new concerns the agent.
    pub wakes: bool,
    /// How many readable events were left out.
    pub omitted: u64,
    /// The same events come again until this is acknowledged.
    pub receipt: String,
}

/// A hold on a task, or an intent.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Lease {
    /// Of the take, or of the intent.
    pub seq: u64,
    pub task: Option<u64>,
    /// When it lapses, unless it is renewed.
    pub until: SystemTime,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Document {
    /// The `base` for an edit of this text.
    pub version: u64,
    pub text: String,
}

/// A typed "no", with a cause and a hint.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal(model::Refusal);

impl Draft {
    /// `body` is a JSON object.
    pub fn new(r#type: &str, body: Value) -> Self {
        Self {
            r#type: r#type.into(),
            body,
            thread: None,
            envelope: model::Draft::new(Kind::Message, Value::Null),
        }
    }

    /// Adds an agent to wake.
    pub fn to(self, agent: &str) -> Self {
        self.with(|draft| draft.to.push(agent.into()))
    }

    /// Adds a resource, such as `host/db-7`.
    pub fn about(self, resource: &str) -> Self {
        self.with(|draft| draft.about.push(resource.into()))
    }

    /// Adds an event that this one derives from.
    pub fn parent(self, seq: u64) -> Self {
        self.with(|draft| draft.parents.push(Seq(seq)))
    }

    pub fn room(self, room: &str) -> Self {
        self.with(|draft| draft.room = Some(room.into()))
    }

    pub fn needs_human(self) -> Self {
        self.with(|draft| draft.needs_human = true)
    }

    /// Keeps it, and all that follows from it, out of briefs for other threads.
    pub fn thread(self, name: &str) -> Self {
        Self { thread: Some(name.into()), ..self }
    }

    /// Makes a retry safe: the same key and content returns the first event.
    pub fn key(self, key: &str) -> Self {
        self.with(|draft| draft.key = Some(key.into()))
    }

    /// Acknowledges a receipt first.
    pub fn ack(self, receipt: &str) -> Self {
        self.with(|draft| draft.ack = Some(receipt.into()))
    }

    fn with(mut self, change: impl FnOnce(&mut model::Draft)) -> Self {
        change(&mut self.envelope);
        self
    }

    pub(super) fn checked(self) -> Result<model::Draft, model::Refusal> {
        let Value::Object(body) = self.body else {
            return Err(model::Refusal::invalid(
                "the body is not an object",
                r#"write json!({"text": "…"})"#,
            ));
        };
        let thread = self.thread.as_deref().map(str::parse).transpose()?;
        Ok(model::Draft { r#type: self.r#type.parse()?, body, thread, ..self.envelope })
    }
}

impl Ask {
    /// What is new, for an agent that keeps its own context.
    pub fn delta() -> Self {
        Self(api::BriefRequest::default())
    }

    /// A self-contained brief, for a stateless model call.
    pub fn fresh() -> Self {
        Self(api::BriefRequest { fresh: Some(true), ..Default::default() })
    }

    pub fn budget(self, tokens: u32) -> Self {
        Self(api::BriefRequest { budget: Some(tokens), ..self.0 })
    }

    /// For this task alone, of those that the agent holds.
    pub fn task(self, seq: u64) -> Self {
        Self(api::BriefRequest { task: Some(Seq(seq)), ..self.0 })
    }

    /// Acknowledges the last brief first.
    pub fn ack(self, receipt: &str) -> Self {
        Self(api::BriefRequest { ack: Some(receipt.into()), ..self.0 })
    }

    /// Waits for news, for at most 50 seconds.
    pub fn wait(self, at_most: Duration) -> Self {
        Self(api::BriefRequest { wait_s: Some(at_most.as_secs_f64()), ..self.0 })
    }
}

impl Refusal {
    /// Such as `stale_view`. The codes are those of the HTTP API.
    pub fn code(&self) -> &str {
        self.0.code.name()
    }

    pub fn detail(&self) -> &str {
        &self.0.detail
    }

    pub fn hint(&self) -> &str {
        &self.0.hint
    }

    /// With `taken` and `conflict`: who is in the way.
    pub fn holder(&self) -> Option<&str> {
        self.0.facts.holder.as_deref()
    }

    /// With `taken` and `conflict`: when their lease ends. With `halted` and `throttled`: when that ends, if it is known.
    pub fn until(&self) -> Option<SystemTime> {
        self.0.facts.until.map(system_time)
    }

    /// With `key_reused`: the event that has the key. With other codes: the question, halt or immune step that is in the way.
    pub fn event(&self) -> Option<u64> {
        self.0.facts.event.map(|seq| seq.0)
    }

    /// Which of several drafts was refused, from 0.
    pub fn index(&self) -> Option<usize> {
        self.0.facts.index
    }

    /// With `stale_view`: the claims to read.
    pub fn claims(&self) -> Vec<Event> {
        self.0.facts.claims.iter().cloned().map(Event::from).collect()
    }

    /// With `stale_view`: the `ack` for the next attempt.
    pub fn receipt(&self) -> Option<&str> {
        self.0.facts.receipt.as_deref()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Refusal {}

#[doc(hidden)]
impl From<model::Refusal> for Refusal {
    fn from(refusal: model::Refusal) -> Self {
        Self(refusal)
    }
}

#[doc(hidden)]
impl From<model::Event> for Event {
    fn from(event: model::Event) -> Self {
        Self {
            seq: event.seq.0,
            id: event.id.to_string(),
            time: system_time(event.time),
            from: event.from.to_string(),
            r#type: event.r#type.to_string(),
            room: event.room.to_string(),
            to: event.to.iter().map(ToString::to_string).collect(),
            about: event.about.iter().map(ToString::to_string).collect(),
            parents: event.parents.iter().map(|seq| seq.0).collect(),
            needs_human: event.needs_human,
            thread: event.thread.map(|thread| thread.to_string()),
            suspect: event.suspect,
            key: event.key,
            body: Map::clone(&event.body),
        }
    }
}

#[doc(hidden)]
impl From<api::Brief> for Brief {
    fn from(api::Brief { text, tokens, events, cut, omitted, wakes, receipt }: api::Brief) -> Self {
        let [events, cut] = [events, cut].map(|seqs| seqs.iter().map(|seq| seq.0).collect());
        Self { text, tokens, events, cut, wakes, omitted, receipt }
    }
}

#[doc(hidden)]
impl From<&api::Lease> for Lease {
    fn from(held: &api::Lease) -> Self {
        Self { seq: held.lease.0, task: held.task.map(|task| task.0), until: system_time(held.until) }
    }
}

fn system_time(time: model::Timestamp) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(time.ms_since(Default::default()))
}
