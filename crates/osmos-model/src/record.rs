//! An event as the store holds it, and the hash chain over those bytes.
//!
//! This is the data format: `docs/storage.md` describes it, and a change needs a new format version.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::marks::*;
use crate::{AgentName, Body, Digest, Event, EventType, Resource, Room, Seq, Timestamp};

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

/// Finds an event that live state no longer remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub [u8; 16]);

impl Key {
    /// The event that `sender` posted under `key`.
    pub fn retry(sender: &AgentName, key: &str) -> Self {
        Self(Digest::default().keyed(&[b"retry", sender.as_bytes(), key.as_bytes()]).prefix())
    }

    /// The event that verified a task.
    pub fn verdict(on: Seq) -> Self {
        Self(Digest::default().keyed(&[b"verdict", &on.0.to_le_bytes()]).prefix())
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
        retry
            .into_iter()
            .chain(ended.map(Key::outcome))
            .chain(self.marks.verifies.map(Key::verdict))
            .collect()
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
