//! The bodies of the medium's own events.
//!
//! Those that agents read also carry `text`, a sentence of the medium's. It holds seqs, names and times,
//! and none of an agent's words, so it needs no gate.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{AgentName, Digest, EventType, Role, Seq, Timestamp, api::Outcome, team::Team};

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
    /// Another human has answered this question, in a room that you are not in.
    Answered { event: Seq },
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
    /// A task that you may take calls for volunteers.
    Volunteers { task: Seq },
    /// A question has had no answer. `level` counts the team's steps of escalation from 1.
    Reminder { event: Seq, level: usize },
    /// Your draft is approved, and passes once if you send it again.
    Approved { event: Seq },
    /// These events, which you have read or posted, rest on a claim that is retracted or in doubt.
    Suspect { events: Vec<Seq> },
    /// An intent of `agent` crosses your constraint, and a human decides.
    Crossed { event: Seq, agent: AgentName },
    /// A constraint's time is up.
    Expired { event: Seq },
    /// A human has overruled what you posted or decided.
    Vetoed { event: Seq },
    /// A breaker that only warns has reached its limit.
    WouldTrip,
    /// A breaker's probe has passed.
    Recovered,
    /// An event could not be delivered to a webhook.
    Undelivered { event: Seq },
    /// The runbook that an alert has started could make no tasks.
    RunbookFailed { event: Seq },
    /// An escalation has had no reply, and is now yours to answer.
    Unanswered { event: Seq },
    /// For nobody: it records whether families of models agreed in this claim.
    Compared { event: Seq },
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
    /// This version of an artifact was rejected, and its repairs are used up.
    KeepsFailing { event: Seq },
    /// The draft with this hash needs approval: by the team's rules, for a constraint, or because `agent` is held.
    Approval { agent: AgentName, draft: Digest },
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
    /// The immune layer has stopped its holder.
    Quarantined,
    /// The space was restored from a backup.
    Restored,
}

#[derive(Serialize, Deserialize)]
pub struct TaskClosed {
    pub task: Seq,
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
pub struct TaskAssigned {
    pub task: Seq,
    /// `None` opens it to all its takers.
    pub agent: Option<AgentName>,
}

#[derive(Serialize, Deserialize)]
pub struct GroupJoined {
    pub group: Seq,
    pub agent: AgentName,
    /// Whether it leads from now on.
    pub lead: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Phase {
    pub task: Seq,
    pub phase: String,
}

/// What a reaction keeps its signals and its rounds for. The hash is of the values that its `same` names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    /// 0 outside any goal.
    pub goal: Seq,
    pub reaction: String,
    pub same: Digest,
}

/// An event that has matched a trigger, and waits for others or for a phase.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signal {
    pub event: Seq,
    pub r#type: EventType,
    pub time: Timestamp,
    /// For a verdict: the version that it is on.
    pub version: Option<Seq>,
    /// Its place in the reaction's `when`.
    pub trigger: usize,
    pub agent: AgentName,
    /// For a quorum: the agents whose events it derives from, its own included.
    pub sources: BTreeSet<AgentName>,
}

#[derive(Serialize, Deserialize)]
pub struct Signalled {
    pub subject: Subject,
    pub signal: Signal,
    /// The earlier signals that it replaces, or that no longer count.
    pub drops: Vec<Seq>,
    /// Whether a whole window has passed since the last, so that a quorum that has fired may fire again.
    pub unlatches: bool,
}

/// A reaction has had all that it waited for.
#[derive(Serialize, Deserialize)]
pub struct Matched {
    pub subject: Subject,
    /// The signals that it uses up.
    pub drops: Vec<Seq>,
    /// Whether it now stays quiet for as long as signals keep coming.
    pub latches: bool,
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
    /// Those of them that were cut, or narrowed to some fields by a gate. A claim that counts as read is not among them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_part: Vec<Seq>,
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
    /// Whether it is a subagent that had gone and made room for another. Its parent may use its name again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_gone: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TokenIssued {
    pub bearer: Bearer,
    pub hash: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
}

/// Someone has tried a token that has expired or been revoked.
#[derive(Serialize, Deserialize)]
pub struct TokenRefused {
    pub bearer: Bearer,
    pub hash: Digest,
    pub name: Option<String>,
    pub has_expired: bool,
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
    /// It opens a node's metrics, and nothing else.
    Metrics,
}
