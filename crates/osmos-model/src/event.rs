//! What the log holds once the kernel accepts a draft.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use crate::{AgentName, Digest, EventType, Kind, Resource, Room, SharedBody, Thread, Timestamp};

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

/// An event's place in its space. It is written `#41` in text, and `41` in JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[schemars(inline, description = "")]
pub struct Seq(pub u64);

impl Seq {
    pub const MAX: Self = Self(u64::MAX);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}

impl FromStr for Seq {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_start_matches('#').parse().map(Self).map_err(|_| "an event's seq is a number, such as 41")
    }
}

impl From<Seq> for Value {
    fn from(seq: Seq) -> Self {
        seq.0.into()
    }
}

/// Models copy `"#41"` from a brief as often as they write `41`, so both are read.
impl<'de> Deserialize<'de> for Seq {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Seq;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an event's seq, such as 41")
            }

            fn visit_u64<E>(self, seq: u64) -> Result<Seq, E> {
                Ok(Seq(seq))
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Seq, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
