//! What the kernel's core records about an event, whatever its family. It is part of the data format.

use serde::{Deserialize, Serialize};

use crate::{AgentName, Digest, EventType, Room, Seq};

/// What the gate, the mail, the clock and the store need to know of an event. No reader gets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CoreFacts {
    /// Whose unread mail the event joins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mail: Vec<(AgentName, Rank)>,
    /// Who asked for this answer, reply or outcome, and so may always read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asker: Option<AgentName>,
    /// Whether this answers a claim, and so is read like one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub answers_claim: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<Quote>,
    /// The root task in whose work this was said. Briefs for other tasks leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_to: Option<Seq>,
    /// On the first event after the wall clock has jumped: how far the space's steady time is now ahead of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skew_ms: Option<i64>,
    /// The event that this ends for good. The store files this one under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome_of: Option<Seq>,
    /// The event that this is the one verdict on. The store files this one under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict_on: Option<Seq>,
    /// The events that this erasure has changed, each with the salted hash of what remains of its body.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub erases: Vec<(Seq, Digest)>,
    /// A keyed hash of the draft, to tell a retry from a reused key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Digest>,
    /// On a space's first event, and on a restore: the key that signs its receipts. The first also keys the log's hashes of words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Digest>,
}

impl CoreFacts {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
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
