//! Requests and replies, as every door carries them.

mod brief;
mod search;
mod status;
mod tasks;
mod tokens;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{brief::*, search::*, status::*, tasks::*, tokens::*};
use crate::{AgentName, Event, EventType, Room, Seq, SpaceName};

/// The reply header that carries a post's [`Cost`], as `readers=3, tokens=120`.
pub const COST_HEADER: &str = "osmos-cost";

/// The request header with which an agent acts as the subagent that it names.
pub const SUBAGENT_HEADER: &str = "osmos-subagent";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PageQuery {
    /// Start after this seq.
    pub after: Option<Seq>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsQuery {
    /// Start after this seq.
    pub after: Option<Seq>,
    pub limit: Option<usize>,
    /// Only events of these types, separated by commas. `task*` is any that starts so.
    pub r#type: Option<String>,
    /// Only events from this agent.
    pub from: Option<String>,
    /// Only events in this room.
    pub room: Option<Room>,
    /// Only events about this resource, or one above or beneath it.
    pub about: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    pub events: Vec<Event>,
    /// The `after` of the next page. The end is when it stops advancing.
    pub next: Seq,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PostQuery {
    /// A `stale_view` carries no more claims than fit in this, but always one.
    pub page_bytes: Option<usize>,
    /// Post nothing, and reply with an empty array if the drafts would pass. A refusal is as real as any.
    pub dry_run: Option<bool>,
    /// A refusal asks no human, and tells no other agent.
    pub quiet: Option<bool>,
    /// If these drafts were last refused with claims to read, and that was with this flag too, acknowledge those.
    pub ack_shown: Option<bool>,
}

/// What a post costs those who can read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub readers: usize,
    /// An estimate, at four bytes a token, if each of them reads it whole.
    pub tokens: usize,
}

impl Cost {
    pub fn to_header(self) -> String {
        format!("readers={}, tokens={}", self.readers, self.tokens)
    }

    pub fn from_header(header: &str) -> Option<Self> {
        let (readers, tokens) = header.strip_prefix("readers=")?.split_once(", tokens=")?;
        Some(Self { readers: readers.parse().ok()?, tokens: tokens.parse().ok()? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub cost: Cost,
    /// How far the event has got with each addressee.
    pub to: BTreeMap<AgentName, Progress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Queued,
    Shown,
    Acknowledged,
    /// The addressee was removed, or had too much unread mail.
    Undelivered,
}

/// What bears on a question. Each list has at most 12 entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stakes {
    /// The intents that a yes would end.
    pub rivals: Vec<Event>,
    /// How many more it would end, which are hidden from you or too many to list.
    pub unseen: usize,
    /// The other intents on its resources.
    pub neighbours: Vec<Event>,
    /// The newest live claims about its resources.
    pub claims: Vec<Event>,
    /// Other agents' drafts on its resources that wait for approval too.
    pub also_asked: Vec<Event>,
    /// The open incidents on its resources, or in whose room it is asked.
    pub incidents: Vec<Seq>,
}

impl Stakes {
    /// The most entries in each of its lists.
    pub const LISTED: usize = 12;
}

/// The types that the caller may post, each with the JSON Schema of its body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Types {
    pub types: BTreeMap<EventType, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spaces {
    /// Oldest first.
    pub spaces: Vec<SpaceName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TeamApplied {
    pub space: SpaceName,
    pub created: bool,
    pub changed: bool,
}

/// An enum's name as JSON spells it, for people to read.
pub fn word(value: &impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|name| Some(name.as_str()?.replace('_', " ")))
        .unwrap_or_default()
}
