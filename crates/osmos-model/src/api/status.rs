//! Who is in a space, and what each holds.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::word;
use crate::{
    AgentName, Code, Event, Refusal, Role, Room, Seq, SpaceName, Timestamp, governance::HaltStatus,
    immune::Step,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LeaseRequest {
    /// Only these: the seqs of takes and of intents. All of the caller's by default.
    pub leases: Option<Vec<Seq>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RenewRequest {
    /// Only these: the seqs of takes and of intents. All of the caller's by default.
    pub leases: Option<Vec<Seq>>,
    /// What `status` is to say of you. It holds for as long as you go on renewing.
    pub presence: Option<Presence>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    #[default]
    Starting,
    Busy,
    /// In a turn, but blocked until something comes.
    Waiting,
    /// Between turns.
    Idle,
    Gone,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leases {
    pub leases: Vec<Lease>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lease {
    /// The seq of the take, or of the intent.
    pub lease: Seq,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Seq>,
    pub lease_s: u64,
    pub until: Timestamp,
}

/// A space as the caller may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub space: SpaceName,
    /// The seq of the newest event.
    pub head: Seq,
    pub you: AgentName,
    pub rooms: Vec<Room>,
    pub leases: Vec<Lease>,
    pub agents: Vec<Member>,
    pub intents: Vec<IntentStatus>,
    /// Your own requests and questions that have no reply or answer yet.
    pub awaiting: Vec<Seq>,
    /// The intents and questions that you were refused for, and that are still in the way.
    pub waits_for: Vec<Seq>,
    pub halts: Vec<HaltStatus>,
    /// The halt or the quarantine that stops you.
    pub stopped_by: Option<Seq>,
    /// The newest erasure. Copies of events that you made before it may hold erased text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_erasure: Option<Seq>,
    pub archived: bool,
}

impl Status {
    pub fn is_human(&self, name: &AgentName) -> bool {
        *name == AgentName::ADMIN || self.agents.iter().any(|agent| agent.human && agent.name == *name)
    }

    /// `None` unless `name` is a subagent.
    pub fn parent_of(&self, name: &AgentName) -> Option<&AgentName> {
        self.agents.iter().find(|agent| agent.name == *name)?.parent.as_ref()
    }

    /// Whether a turn would be wasted on the caller, since its work would be refused.
    pub fn is_stopped(&self) -> bool {
        self.stopped_by.is_some() || self.archived
    }

    /// Refuses what the agent would do outside the medium, if it [is stopped](Self::is_stopped).
    pub fn check_not_stopped(&self) -> Result<(), Refusal> {
        if self.archived {
            return Err(Refusal::archived());
        }
        self.stopped_by.map_or(Ok(()), |seq| {
            Err(Refusal::new(
                Code::Halted,
                format!("{seq} has stopped you"),
                "do nothing until your brief says that you may go on",
            ))
        })
    }

    /// The lease of your newest take, or of the task that is named.
    pub fn task_lease(&self, task: Option<Seq>) -> Option<&Lease> {
        let tasks =
            self.leases.iter().filter(|lease| lease.task.is_some() && (task.is_none() || lease.task == task));
        tasks.max_by_key(|lease| lease.lease)
    }

    pub fn own_intents(&self) -> impl Iterator<Item = &Event> {
        self.intents.iter().map(|intent| &intent.event).filter(|intent| intent.from == self.you)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub name: AgentName,
    pub roles: Vec<Role>,
    pub human: bool,
    pub description: Option<String>,
    /// Shown for yourself, and to the admin.
    pub unread: Option<usize>,
    /// Null for an agent that has never reported any.
    pub presence: Option<Presence>,
    /// For a subagent: whose it is.
    pub parent: Option<AgentName>,
    /// What the immune layer is doing to it. Shown for yourself, and to humans.
    pub immune: Option<Step>,
}

impl Member {
    /// Such as `busy`, or `idle, with 2 unread`.
    pub fn doing(&self) -> String {
        if let Some(step) = self.immune {
            return format!("{} under {}", word(&self.presence), word(&step)).trim_start().to_owned();
        }
        match (self.presence, self.unread) {
            (Some(presence @ (Presence::Idle | Presence::Gone)), Some(unread @ 1..)) => {
                format!("{}, with {unread} unread", word(&presence))
            }
            (presence, _) => word(&presence),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntentStatus {
    pub event: Event,
    pub stage: IntentStage,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IntentStage {
    AwaitingHuman,
    Reserved,
    Held,
}

/// How much is live in a space.
pub struct Gauges {
    pub head: Seq,
    pub agents: usize,
    pub tasks: usize,
    pub claims: usize,
    pub intents: usize,
    pub questions: usize,
    pub halts: usize,
    pub incidents: usize,
    pub firing_alerts: usize,
    /// The age of the oldest open incident.
    pub oldest_incident_s: usize,
}
