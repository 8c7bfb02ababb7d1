//! A search, and what it finds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, EventType, Resource, Room, Seq, Thread, Timestamp, doc::DocName};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchQuery {
    /// Words, in any order and any form.
    pub q: String,
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub offset: Option<usize>,
    /// Only events of these types, separated by commas. `task*` is any that starts so.
    pub r#type: Option<String>,
    /// Only events from this agent.
    pub from: Option<String>,
    /// Only events in this room.
    pub room: Option<Room>,
    /// Only events about this resource, or one above or beneath it.
    pub about: Option<String>,
    /// Search this thread, and what the whole team shares. By default, the threads of the tasks that you hold.
    pub thread: Option<Thread>,
    /// Search as one who works on this task alone.
    pub task: Option<Seq>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hits {
    /// The best first.
    pub hits: Vec<Hit>,
    /// How many events match, on all pages.
    pub total: u64,
    /// The `offset` of the next page, if there is one.
    pub next: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    /// The event, or for a document the edit that wrote the excerpt.
    pub seq: Seq,
    pub time: Timestamp,
    pub from: AgentName,
    pub r#type: EventType,
    pub about: Vec<Resource>,
    /// Set if the match is in this document's newest version.
    pub doc: Option<DocName>,
    pub excerpt: String,
    /// Whether it is a claim that was withdrawn.
    pub retracted: bool,
}
