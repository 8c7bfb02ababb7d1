//! A2A on JSON-RPC. The types have the shape of 1.0, and read 0.3 as well.
//!
//! This crate is internal. Its Rust API may change in any release.

mod legacy;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use osmos_model::{Body, body::text_of};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const VERSION_HEADER: &str = "a2a-version";
pub const CARD_PATH: &str = "/.well-known/agent-card.json";
/// Where agents had their cards before A2A 0.3.
pub const OLD_CARD_PATH: &str = "/.well-known/agent.json";

/// The codes of errors that a client can act on.
pub mod error {
    pub const TASK_NOT_FOUND: i64 = -32001;
    pub const TASK_NOT_CANCELABLE: i64 = -32002;
    pub const PUSH_NOT_SUPPORTED: i64 = -32003;
    pub const UNSUPPORTED_OPERATION: i64 = -32004;
    pub const CONTENT_TYPE_NOT_SUPPORTED: i64 = -32005;
    pub const VERSION_NOT_SUPPORTED: i64 = -32009;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const PARSE: i64 = -32700;
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Version {
    V0_3,
    V1_0,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Send,
    Stream,
    Get,
    List,
    Cancel,
    Subscribe,
    Card,
}

/// Each method's name in 1.0, and in 0.3.
const METHODS: [(Method, &str, &str); 7] = [
    (Method::Send, "SendMessage", "message/send"),
    (Method::Stream, "SendStreamingMessage", "message/stream"),
    (Method::Get, "GetTask", "tasks/get"),
    (Method::List, "ListTasks", "tasks/list"),
    (Method::Cancel, "CancelTask", "tasks/cancel"),
    (Method::Subscribe, "SubscribeToTask", "tasks/resubscribe"),
    (Method::Card, "GetExtendedAgentCard", "agent/getAuthenticatedExtendedCard"),
];

/// What a method replies, or a stream carries.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Update {
    Task(Task),
    Message(Message),
    #[serde(rename_all = "camelCase")]
    StatusUpdate {
        task_id: String,
        context_id: String,
        status: Status,
    },
    #[serde(rename_all = "camelCase")]
    ArtifactUpdate {
        task_id: String,
        context_id: String,
        artifact: Artifact,
        last_chunk: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    #[serde(default)]
    pub context_id: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Status {
    pub state: State,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum State {
    #[serde(rename = "TASK_STATE_SUBMITTED", alias = "submitted")]
    Submitted,
    #[serde(rename = "TASK_STATE_WORKING", alias = "working")]
    Working,
    #[serde(rename = "TASK_STATE_INPUT_REQUIRED", alias = "input-required")]
    InputRequired,
    #[serde(rename = "TASK_STATE_AUTH_REQUIRED", alias = "auth-required")]
    AuthRequired,
    #[serde(rename = "TASK_STATE_COMPLETED", alias = "completed")]
    Completed,
    #[serde(rename = "TASK_STATE_FAILED", alias = "failed")]
    Failed,
    #[serde(rename = "TASK_STATE_CANCELED", alias = "canceled")]
    Canceled,
    #[serde(rename = "TASK_STATE_REJECTED", alias = "rejected")]
    Rejected,
    #[serde(rename = "TASK_STATE_UNSPECIFIED", alias = "unknown")]
    Unspecified,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub message_id: String,
    pub role: Role,
    pub parts: Vec<Part>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context_id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub task_id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
    #[serde(default, skip_serializing_if = "Body::is_empty")]
    pub metadata: Body,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    #[serde(rename = "ROLE_USER", alias = "user")]
    User,
    #[serde(rename = "ROLE_AGENT", alias = "agent")]
    Agent,
}

/// It has one of `text`, `data`, `raw` and `url`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Part {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// A file's bytes, in Base64.
    #[serde(alias = "bytes", skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
    #[serde(alias = "uri", skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(alias = "name", skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    #[serde(alias = "mimeType", skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub artifact_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default)]
    pub parts: Vec<Part>,
}

impl Version {
    /// From such as `1.0` or `0.3.0`. A patch number means nothing.
    pub fn parse(text: &str) -> Option<Self> {
        match text.trim().split('.').take(2).collect::<Vec<_>>()[..] {
            ["0", "3"] => Some(Self::V0_3),
            ["1"] | ["1", "0"] => Some(Self::V1_0),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::V0_3 { "0.3" } else { "1.0" }
    }
}

impl Method {
    /// The names differ between versions, so a name says which one its sender speaks.
    pub fn parse(name: &str) -> Option<(Self, Version)> {
        let (method, current, _) =
            METHODS.iter().find(|(_, current, old)| [*current, *old].contains(&name))?;
        Some((*method, if *current == name { Version::V1_0 } else { Version::V0_3 }))
    }

    pub fn name(self, version: Version) -> &'static str {
        let names = METHODS.iter().find(|(method, ..)| *method == self);
        names.map_or("", |(_, current, old)| if version == Version::V1_0 { current } else { old })
    }
}

impl State {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Canceled | Self::Rejected)
    }

    /// Whether nothing more happens until the client says something.
    pub fn is_at_rest(self) -> bool {
        self.has_ended() || matches!(self, Self::InputRequired | Self::AuthRequired)
    }
}

impl Part {
    /// What a file that is sent as bytes says, if it is text. Protobuf's JSON allows any form of Base64.
    pub fn file_text(&self) -> Option<String> {
        let plain = self.raw.as_ref()?.trim_end_matches('=').replace('-', "+").replace('_', "/");
        osmos_model::text::decode(&BASE64.decode(plain).ok()?).filter(|text| !text.contains('\0'))
    }

    /// A string as text, and any other value as data.
    pub fn of(value: Value) -> Self {
        match value {
            Value::String(text) => Self { text: Some(text), ..Self::default() },
            data => Self { data: Some(data), ..Self::default() },
        }
    }
}

/// The texts among `parts`, a line apart.
pub fn text_in<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    Vec::from_iter(parts.into_iter().filter_map(|part| part.text.as_deref())).join("\n")
}

/// The fields of the objects among `parts`.
pub fn fields_in<'a>(parts: impl IntoIterator<Item = &'a Part>) -> Body {
    parts
        .into_iter()
        .filter_map(|part| part.data.as_ref()?.as_object())
        .flatten()
        .map(|(k, v)| (k.clone(), v.clone()))
        .collect()
}

/// All of `parts` as one value: a text, or their data, or else the parts themselves.
pub fn value_of(parts: &[Part]) -> Value {
    match parts {
        [Part { data: Some(data), .. }] => data.clone(),
        _ if parts.iter().all(|part| part.text.is_some()) => text_in(parts).into(),
        _ => serde_json::json!(parts),
    }
}

impl Status {
    /// What its message says, if it has one.
    pub fn words(&self) -> Option<String> {
        self.message
            .as_ref()
            .map(|message| text_of(&value_of(&message.parts)))
            .filter(|text| !text.is_empty())
    }
}
