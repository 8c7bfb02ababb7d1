//! A refusal as a JSON-RPC error.

use osmos_a2a::error;
use osmos_model::{Code, Refusal, text::quoted};
use serde_json::{Value, json};

/// For a refusal that A2A has no code for.
const REFUSED: i64 = -32000;

pub(super) struct Fault(pub(super) i64, pub(super) Refusal);

impl Fault {
    pub(super) fn new(code: i64, detail: impl Into<String>, hint: &str) -> Self {
        Self(code, Refusal::invalid(detail, hint))
    }

    pub(super) fn no_method(name: &str) -> Self {
        if name.to_lowercase().contains("pushnotificationconfig") {
            return Self::no_push();
        }
        Self::new(
            error::METHOD_NOT_FOUND,
            format!("no method is called {}", quoted(name)),
            "start with SendMessage, or in 0.3 with message/send",
        )
    }

    /// A caller could otherwise make the server send to any address.
    pub(super) fn no_push() -> Self {
        Self::new(
            error::PUSH_NOT_SUPPORTED,
            "this agent sends no push notifications",
            "subscribe to the task",
        )
    }

    pub(super) fn to_reply(&self, id: &Value) -> Value {
        let Self(code, Refusal { code: reason, detail, hint, .. }) = self;
        let info = json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "osmos",
            "reason": reason.name().to_uppercase(), "metadata": {"hint": hint}});
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": format!("{detail}; {hint}"), "data": [info]}})
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.code {
            Code::NotFound => error::TASK_NOT_FOUND,
            Code::Invalid | Code::TooLarge | Code::UnknownAgent | Code::Unreachable | Code::KeyReused => {
                error::INVALID_PARAMS
            }
            Code::Unavailable => error::INTERNAL,
            _ => REFUSED,
        };
        Self(code, refusal)
    }
}
