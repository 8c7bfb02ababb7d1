//! An event as the store holds it, and the hash chain over those bytes.
//!
//! This is the data format: `docs/storage.md` describes it, and a change needs a new format version.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    AgentName, Body, Digest, Event, EventType, Resource, Room, Seq, Timestamp, api::Outcome,
    priority::Priority,
};

/// The stored bytes. Hashes cover these, never a second rendering of them.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub seq: Seq,
    pub id: Digest,
    pub salt: [u8; 16],
    pub envelope: Vec<u8>,
    pub body: Vec<u8>,
    /// What the event can be found by. Derived from the envelope.
    pub keys: Vec<Key>,
}

/// An event with what the kernel noted about it. No reader gets this: it has passed no gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub event: Event,
    pub marks: Marks,
}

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
    /// The task that a new task is a part of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub under: Option<Seq>,
    /// The root of the tree of tasks that this joins or is charged to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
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
    /// A keyed hash of the draft, to tell a retry from a reused key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Digest>,
    /// On a space's first event: the key that signs its receipts.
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

/// Finds an event that live state no longer remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 16]);

impl Key {
    /// The event that `sender` posted under `key`.
    pub fn retry(sender: &AgentName, key: &str) -> Self {
        Self(Digest::default().keyed(&[b"retry", sender.as_bytes(), key.as_bytes()]).prefix())
    }

    /// The event that ended a task, or retracted a claim.
    pub fn outcome(of: Seq) -> Self {
        Self(Digest::default().keyed(&[b"outcome", &of.0.to_le_bytes()]).prefix())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("event {seq} is damaged: {cause}")]
pub struct Damaged {
    pub seq: Seq,
    pub cause: String,
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub seq: Seq,
    pub time: Timestamp,
    pub from: AgentName,
    pub r#type: EventType,
    pub room: Room,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to: Vec<AgentName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub about: Vec<Resource>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<Seq>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_human: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub marks: Marks,
}

impl Envelope {
    /// Chains the event to the one before it.
    pub fn seal(self, body: Body, previous: &Digest, salt: [u8; 16]) -> (Logged, Record) {
        let mut record = Record {
            seq: self.seq,
            id: Digest::default(),
            salt,
            envelope: to_json(&self),
            body: to_json(&body),
            keys: self.keys(),
        };
        record.id = record.hash(previous);
        (self.with(record.id, body), record)
    }

    fn keys(&self) -> Vec<Key> {
        let retry = self.key.as_ref().map(|key| Key::retry(&self.from, key));
        let ended = self.marks.closes.map(|(task, _)| task).or(self.marks.retracts);
        retry.into_iter().chain(ended.map(Key::outcome)).collect()
    }

    fn with(self, id: Digest, body: Body) -> Logged {
        let Self { seq, time, from, r#type, room, to, about, parents, needs_human, key, marks } = self;
        let body = Arc::new(body);
        let event = Event { seq, id, time, from, r#type, room, to, about, parents, needs_human, key, body };
        Logged { event, marks }
    }
}

impl Record {
    pub fn open(&self) -> Result<Logged, Damaged> {
        let body = serde_json::from_slice(&self.body).map_err(|error| self.damaged(error))?;
        Ok(self.envelope()?.with(self.id, body))
    }

    /// The event without its body, which is by far the larger part to parse.
    pub fn open_envelope(&self) -> Result<Logged, Damaged> {
        Ok(self.envelope()?.with(self.id, Body::new()))
    }

    pub fn envelope(&self) -> Result<Envelope, Damaged> {
        serde_json::from_slice(&self.envelope).map_err(|error| self.damaged(error))
    }

    /// Checks that these bytes are the ones that were chained to `previous`.
    pub fn verify(&self, previous: &Digest) -> Result<(), Damaged> {
        if self.hash(previous) != self.id {
            return Err(self.damaged("its hash doesn't match; it was changed, or one before it was removed"));
        }
        let envelope = self.envelope()?;
        if envelope.seq != self.seq || envelope.keys() != self.keys {
            return Err(self.damaged("it is filed under the wrong seq or key"));
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.envelope.len() + self.body.len()
    }

    fn hash(&self, previous: &Digest) -> Digest {
        let body = blake3::Hasher::new().update(&self.salt).update(&self.body).finalize();
        blake3::Hasher::new()
            .update(&previous.0)
            .update(body.as_bytes())
            .update(&self.envelope)
            .finalize()
            .into()
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Damaged {
        Damaged { seq: self.seq, cause: cause.to_string() }
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("maps in events have string keys")
}
