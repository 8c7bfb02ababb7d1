//! The bodies of the medium's own events.
//!
//! Those that agents read also carry `text`, a sentence of the medium's. It holds seqs, names and times,
//! and none of an agent's words, so it needs no gate.

use serde::{Deserialize, Serialize};

use crate::{AgentName, Digest, Role, Seq, api::Outcome, team::Team};

/// Read by its addressees alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    /// `agent` was refused because of your intent.
    Conflict { intent: Seq, agent: AgentName },
    /// `agent` was refused because `event` has no answer yet.
    Blocked { event: Seq, agent: AgentName },
    /// What you were refused for is out of the way.
    Freed { event: Seq },
    /// Your intent is contested by `by`, and a human decides between them.
    Contested { intent: Seq, by: Seq },
    /// There is an intent on what your claim is about.
    Held { claim: Seq, intent: Seq, agent: AgentName },
    /// Your reservation's window is open.
    Due { intent: Seq },
    /// Your request passed its deadline.
    NoReply { event: Seq },
    /// Your delegation has not been taken.
    Untaken { task: Seq },
    /// A claim that you read was withdrawn.
    Retracted { event: Seq },
    /// Your edit and another changed the same part of a document.
    Clash { event: Seq, with: Vec<Seq> },
}

/// A question that the medium puts to the humans. "Yes" lets its subject go on, and "no" ends it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Escalation {
    /// A lease lapsed on a task that is unsafe to repeat.
    OutcomeUnknown { task: Seq },
    /// Leases on this task keep lapsing.
    KeepsLapsing { task: Seq },
    /// A task or an intent has been renewed past its maximum.
    LongHold { event: Seq },
    /// This intent is part of a cycle of agents that wait for each other.
    Deadlock { event: Seq },
    /// `agent` meets newer claims at every retry of the draft with this hash.
    Starved { agent: AgentName, draft: Digest },
}

#[derive(Serialize, Deserialize)]
pub struct TaskReopened {
    pub task: Seq,
    pub cause: Reopening,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reopening {
    Lapsed,
    HolderRemoved,
    /// A human let it be tried again.
    Approved,
    /// A human ended a long hold.
    Denied,
}

#[derive(Serialize, Deserialize)]
pub struct TaskClosed {
    pub task: Seq,
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
pub struct IntentEnded {
    pub intent: Seq,
    pub cause: Ending,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It had begun, and was not renewed.
    Lapsed,
    /// Its window passed before it began.
    Expired,
    Denied,
    /// A human approved an intent that contested it.
    Overruled,
    RulesChanged,
    HolderRemoved,
    /// Its holder no longer holds the task in its `during`.
    TaskEnded,
}

/// What an agent acknowledged: the log's record of who knew what, and when.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ack {
    /// Events that were shown, whole or cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shown: Vec<Seq>,
    /// Claims that were shown whole, and so count as read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<Seq>,
    /// Mail that was out of date or a repeat, and so is delivered without being shown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<Seq>,
    /// The next delta starts after this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<Seq>,
    /// The newest event when the view was made.
    pub head: Seq,
    /// From a fresh brief: claims that were read in older views no longer count as read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Acked {
    pub agent: AgentName,
    #[serde(flatten)]
    pub ack: Ack,
}

#[derive(Serialize, Deserialize)]
pub struct TeamSet {
    pub team: Team,
}

#[derive(Serialize, Deserialize)]
pub struct AgentJoined {
    pub agent: AgentName,
    #[serde(flatten)]
    pub through: Joining,
}

/// Where the rights of an agent that joins come from.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Joining {
    Role(Role),
    /// It is a subagent of this one.
    Parent(AgentName),
}

#[derive(Serialize, Deserialize)]
pub struct AgentRemoved {
    pub agent: AgentName,
}

#[derive(Serialize, Deserialize)]
pub struct TokenIssued {
    pub bearer: Bearer,
    pub hash: Digest,
}

#[derive(Serialize, Deserialize)]
pub struct TokenRevoked {
    pub hashes: Vec<Digest>,
}

/// What a token stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bearer {
    Agent(AgentName),
    /// An invitation: it lets a new agent join under the role, and nothing else.
    Invited(Role),
}
