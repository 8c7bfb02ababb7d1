//! What humans and breakers do to a team: halts, vetoes, constraints and erasure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, EventType, Room, Seq, Timestamp, team::Texts};

/// Stop the space, or one agent, room or tree of tasks in it.
#[derive(Deserialize, JsonSchema)]
pub struct Halt {
    pub agent: Option<String>,
    pub room: Option<Room>,
    pub task: Option<Seq>,
    pub reason: Option<String>,
}

/// End the halt at `event`, or those of the same `agent`, `room` or `task`, or with none of these the space's.
#[derive(Deserialize, JsonSchema)]
pub struct Resume {
    pub event: Option<Seq>,
    pub agent: Option<String>,
    pub room: Option<Room>,
    pub task: Option<Seq>,
}

/// Overrule a task, an intent, a claim, a constraint, a proposal or a decision.
#[derive(Deserialize, JsonSchema)]
pub struct Veto {
    pub event: Seq,
    pub reason: Option<String>,
}

/// Take a task from its holder, and give it to `agent` or to anyone.
#[derive(Deserialize, JsonSchema)]
pub struct Reassign {
    pub task: Seq,
    pub agent: Option<String>,
}

/// Say what must not be done to the resources in `about`. Another's intent that crosses it goes to a human.
#[derive(Deserialize, JsonSchema)]
pub struct Constraint {
    pub text: String,
    /// Words or phrases of the actions that cross it. By default, all do.
    pub actions: Option<Texts>,
    /// By default a human's lasts until it is retracted, and an agent's for a day.
    pub ttl_s: Option<u64>,
}

/// Take fields of an event out of the log, with their copies.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Erase {
    pub event: Seq,
    pub fields: Option<Texts>,
    /// Only this text, in every event that you may read. It is not recorded.
    pub secret: Option<String>,
    pub reason: Option<String>,
}

/// What an erasure would do to the events that its sender may read.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ErasurePreview {
    pub changes: Vec<ErasureChange>,
    /// The events in which the text would stay, because rules decide by it there.
    pub kept: Vec<Seq>,
    /// For the admin: how many files in the work folders of the space's runs would change.
    #[serde(default)]
    pub run_files: usize,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErasureChange {
    pub event: Seq,
    pub from: AgentName,
    pub r#type: EventType,
    /// The document or the artifact, if it is a version of one.
    pub name: Option<String>,
    pub fields: Vec<String>,
}

/// What a halt stops.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Space,
    Agent(AgentName),
    Room(Room),
    /// The tasks with this root.
    Tree(Seq),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HaltStatus {
    pub halt: Seq,
    pub scope: Scope,
    /// When a breaker will probe. Null if only a human can end it.
    pub until: Option<Timestamp>,
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Space => f.write_str("the space"),
            Self::Agent(agent) => write!(f, "the agent {agent}"),
            Self::Room(room) => write!(f, "the room {room}"),
            Self::Tree(root) => write!(f, "the work under {root}"),
        }
    }
}
