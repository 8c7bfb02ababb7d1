//! What the log holds once the kernel accepts a draft.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AgentName, Digest, EventType, Kind, Resource, Room, Seq, SharedBody, Thread, Timestamp};

pub type Body = serde_json::Map<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub seq: Seq,
    /// A hash over the envelope, the previous event's id and a salted hash of the body.
    pub id: Digest,
    pub time: Timestamp,
    pub from: AgentName,
    pub r#type: EventType,
    pub room: Room,
    pub to: Vec<AgentName>,
    pub about: Vec<Resource>,
    pub parents: Vec<Seq>,
    pub needs_human: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Thread>,
    /// Shown to the sender and the admin only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Whether it is, or derives from, a claim that has been retracted or is in doubt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspect: bool,
    /// The fields that the reader's gates let through.
    #[schemars(with = "Body")]
    pub body: SharedBody,
}

impl Event {
    pub fn kind(&self) -> Kind {
        self.r#type.kind()
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.body.get(field)?.as_str()
    }

    /// The hash of its content, if it is a version of an artifact that is kept beside the log.
    pub fn blob(&self) -> Option<Digest> {
        let is_beside = self.kind() == Kind::ArtifactSubmitted && self.text("text").is_none();
        self.text("hash").filter(|_| is_beside)?.parse().ok()
    }

    /// The seq in a field of the body, such as `task`.
    pub fn cites(&self, field: &str) -> Option<Seq> {
        self.body.get(field)?.as_u64().map(Seq)
    }
}
