//! What the kernel notes about an event. It is part of the data format.

use serde::{Deserialize, Serialize};

use crate::{
    AgentName, Digest, EventType, Room, Seq, Timestamp,
    api::Outcome,
    governance::Scope,
    priority::Priority,
    team::{Breaker, Evolved},
};

/// Results of a decision that replay needs and readers don't.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// Whose unread mail the event joins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mail: Vec<(AgentName, Rank)>,
    /// Who asked for this answer, reply or outcome, and so may always read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asker: Option<AgentName>,
    /// Whether this answers a claim, and so is read like one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub answers_claim: bool,
    /// The task that this ends for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closes: Option<(Seq, Outcome)>,
    /// The seconds of a lease, a life or a deadline, with the default filled in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span_s: Option<u64>,
    /// When a reservation's window opens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Timestamp>,
    /// On the first event after the wall clock has jumped: how far the space's steady time is now ahead of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skew_ms: Option<i64>,
    /// The task that a new task is a part of, or whose budget a usage is charged to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under: Option<Seq>,
    /// The root of the tree of tasks that this joins or is charged to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// Whether this task's result must match its `result_schema`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_schema: bool,
    /// The open tasks that become parts of this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Seq>,
    /// The task that waits for this one, and ends with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repairs: Option<Seq>,
    /// The task with whose hold this intent ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub during: Option<Seq>,
    /// The claim that this withdraws.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retracts: Option<Seq>,
    /// The approved escalation that this uses up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spends: Option<Seq>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<Quote>,
    /// The task whose usage this is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charged: Option<Seq>,
    /// The task that waits from now on for the review of this artifact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivers: Option<Seq>,
    /// The version of an artifact that this reviews, repairs, judges or replaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Seq>,
    /// For a review: the author, who may not take it. For a subagent's work: its parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub barred: Option<AgentName>,
    /// The work that this event hands in, or judges.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Box<Work>>,
    /// Whether `work` goes on its agent's record as a success or as a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credit: Option<bool>,
    /// The task that this verifies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verifies: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ballot: Option<Box<Ballot>>,
    /// A vote's place among its proposal's options.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<usize>,
    /// The group that this acts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prints: Option<Box<Prints>>,
    /// What a halt stops, or a breaker's probe watches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// The breaker that halts or probes, and how many of its probes have failed in a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trip: Option<Box<(Breaker, u32)>>,
    /// The halts, probes, constraints, immune steps, doubts, memory cells and trials that this ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ends: Vec<Seq>,
    /// The approved escalation that lets this draft through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Seq>,
    /// The claim that the immune layer doubts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubts: Option<Seq>,
    /// Pairs of families of models, and whether they agree in this.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub families: Vec<(String, String, bool)>,
    /// Hashes of the wording of a pattern to remember.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Vec<u64>>,
    /// The events that this erasure has changed, each with the salted hash of what remains of its body.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erases: Vec<(Seq, Digest)>,
    /// The version of the protocol that this proposes to return to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restores: Option<Box<Evolved>>,
    /// A keyed hash of the draft, to tell a retry from a reused key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Digest>,
    /// On a space's first event, and on a restore: the key that signs its receipts. The first also keys the log's hashes of words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Digest>,
}

/// The order in which a brief delivers mail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rank {
    /// Stop what you are doing: a conflict, a cancellation, a lost lease.
    Urgent,
    Addressed,
    /// About what you hold or have relied on.
    News,
}

/// A copy of others' words in an event of the medium's. A reader gets it only if it may read every source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    /// A JSON Pointer into the body, or [`Quote::ABOUT`].
    pub at: String,
    /// The bytes of the text there. Without it, the whole value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub span: Option<(usize, usize)>,
    pub sources: Vec<Source>,
}

impl Quote {
    pub const ABOUT: &str = "@about";
}

/// Where a copy comes from, with all that the gate needs, so that no read has to fetch it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub seq: Seq,
    pub from: AgentName,
    pub r#type: EventType,
    pub room: Room,
    /// Who may read it whatever the rules say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readers: Vec<AgentName>,
    /// A dotted path into its body, which is empty for all of that. Without one, only its envelope was copied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

/// One agent's attempt at a task of a class, and what it took.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub agent: AgentName,
    pub class: String,
    pub seconds: f64,
    pub tokens: u64,
    pub cost: f64,
}

/// Who decides a proposal, and by how many votes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub voters: Vec<AgentName>,
    pub needed: usize,
}

/// What makes an alert a repeat of another, and what puts two in one incident. Each is a keyed hash of labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prints {
    pub alert: Digest,
    pub fold: Digest,
    /// Its environment, if its labels name one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Digest>,
}
