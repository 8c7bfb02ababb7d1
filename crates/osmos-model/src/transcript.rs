//! What a model was sent and what it replied, as a runner records that in its work folder.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Seq;

/// Of the files that hold them: one for each conversation, with an exchange on each line.
pub const ENDING: &str = ".calls.jsonl";
/// Of the files beside them that hold the replies for forks, each with a hash of its prompt.
pub const REPLIES_ENDING: &str = ".replies.jsonl";

/// One request to a model's server.
#[derive(Serialize, Deserialize)]
pub struct Exchange {
    /// When it ended, in RFC 3339.
    pub time: String,
    pub agent: String,
    /// The task or the request that it was for.
    pub event: Option<Seq>,
    pub model: String,
    /// How many messages at its start are those of the last request in the same conversation. The file leaves them out.
    pub repeated: usize,
    pub request: Value,
    pub reply: Option<Value>,
    pub error: Option<String>,
}

impl Exchange {
    pub fn messages(&self) -> &[Value] {
        self.request[messages_field(&self.request)].as_array().map_or(&[], Vec::as_slice)
    }

    /// Who said what in `messages`, and then in its reply.
    pub fn turns(&self, messages: &[Value]) -> Vec<(String, String)> {
        let turn = |message: &Value| {
            let role = message["role"].as_str().or(message["type"].as_str()).unwrap_or_default();
            (role.to_owned(), content_of(message))
        };
        let reply = self.reply.as_ref().map(|reply| {
            let places = [&reply["choices"][0]["message"], &reply["message"], &reply["output"], reply];
            ("reply".to_owned(), content_of(places.into_iter().find(|it| !it.is_null()).unwrap_or(reply)))
        });
        let error = self.error.clone().map(|error| ("error".to_owned(), error));
        messages.iter().map(turn).chain(reply).chain(error).collect()
    }
}

pub fn messages_field(request: &Value) -> &'static str {
    if request["input"].is_array() { "input" } else { "messages" }
}

/// The text of a message, and then its other fields, such as its calls.
fn content_of(message: &Value) -> String {
    let Some(fields) = message.as_object() else { return text_of(message) };
    let line = |(name, value): (&String, &Value)| match name.as_str() {
        "role" | "type" => None,
        _ if value.is_null() || *value == "" => None,
        "content" => Some(text_of(value)),
        _ => Some(format!("{name}: {value}")),
    };
    fields.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join("\n"),
        _ if value["type"] == "text" => text_of(&value["text"]),
        other => other.to_string(),
    }
}
