//! A request and its reply, as streamable HTTP has them.

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde_json::Value;
use sse_stream::Sse;
use tokio::sync::mpsc;

use crate::message::Message;

pub(crate) const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const LAST_EVENT: HeaderName = HeaderName::from_static("last-event-id");
/// Events that wait for a slow reader, before their sender waits too.
pub(crate) const BACKLOG: usize = 256;

#[derive(Clone)]
pub(crate) struct Request {
    /// Tells one agent's processes and calls from another's.
    pub(crate) agent: String,
    /// Only those of MCP. An agent's credentials stop at the door.
    pub(crate) headers: HeaderMap,
    pub(crate) verb: Verb,
}

#[derive(Clone)]
pub(crate) enum Verb {
    Post(Message),
    /// Opens the stream of what the server sends by itself.
    Listen,
    EndSession,
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    /// One message, or nothing, or a proxy's error page.
    Whole(String),
    /// Dropping it hangs up.
    Events(BoxStream<'static, Sse>),
}

impl Request {
    /// `message`, in the same session, with the headers that repeat its method and its subject.
    pub(crate) fn with(&self, message: Message) -> Self {
        let mut headers = HeaderMap::new();
        for name in [SESSION, VERSION] {
            headers.extend(self.headers.get(&name).map(|value| (name, value.clone())));
        }
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some((version, method)) = message.version().zip(message.method()) {
            headers.insert(VERSION, header_value(version));
            headers.insert("mcp-method", header_value(method));
            let subject = match method {
                "tools/call" | "prompts/get" => "name",
                "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
                _ => "uri",
            };
            if let Some(subject) = message.params()[subject].as_str() {
                headers.insert("mcp-name", header_value(subject));
            }
        }
        Self { agent: self.agent.clone(), headers, verb: Verb::Post(message) }
    }

    /// A request with no body, in the same session.
    pub(crate) fn bare(&self, verb: Verb) -> Self {
        let mut headers = self.with(Message::new(Value::Null)).headers;
        headers.remove(header::CONTENT_TYPE);
        Self { agent: self.agent.clone(), headers, verb }
    }

    pub(crate) fn message(&self) -> Option<&Message> {
        match &self.verb {
            Verb::Post(message) => Some(message),
            Verb::Listen | Verb::EndSession => None,
        }
    }

    /// The door on stdio has one agent, which needs no name.
    pub(crate) fn from_stdio() -> Self {
        Self { agent: String::new(), headers: HeaderMap::new(), verb: Verb::Listen }
    }

    pub(crate) fn is_from_stdio(&self) -> bool {
        self.agent.is_empty()
    }

    pub(crate) fn session(&self) -> Option<&str> {
        self.headers.get(SESSION)?.to_str().ok()
    }
}

impl Reply {
    pub(crate) fn empty(status: StatusCode) -> Self {
        Self { status, headers: HeaderMap::new(), body: Body::Whole(String::new()) }
    }

    pub(crate) fn message(status: StatusCode, message: Message) -> Self {
        Self { status, headers: json_headers(), body: Body::Whole(message.text) }
    }

    pub(crate) fn events(events: BoxStream<'static, Sse>) -> Self {
        Self { status: StatusCode::OK, headers: HeaderMap::new(), body: Body::Events(events) }
    }

    /// The messages in it, in order.
    pub(crate) fn messages(self) -> BoxStream<'static, Message> {
        let texts = match self.body {
            Body::Whole(text) => stream::iter([text]).boxed(),
            Body::Events(events) => events.filter_map(async |event| event.data).boxed(),
        };
        let messages = texts.filter_map(async |text| Message::parse(&text).ok());
        messages.filter(|message| std::future::ready(message.json.get("jsonrpc").is_some())).boxed()
    }
}

pub(crate) fn json_headers() -> HeaderMap {
    HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))])
}

pub(crate) fn event_of(text: String) -> Sse {
    Sse::default().event("message").data(text)
}

pub(crate) fn stream_of(mut events: mpsc::Receiver<Sse>) -> BoxStream<'static, Sse> {
    stream::poll_fn(move |cx| events.poll_recv(cx)).boxed()
}

/// MCP wraps a text that a header can't carry in Base64.
pub(crate) fn header_value(text: &str) -> HeaderValue {
    const START: &str = "=?base64?";
    let is_plain = text.trim() == text
        && !text.starts_with(START)
        && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    let value = if is_plain { text.to_owned() } else { format!("{START}{}?=", BASE64_STANDARD.encode(text)) };
    HeaderValue::try_from(value).expect("it is printable ASCII")
}
