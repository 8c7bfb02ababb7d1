//! A request that is kept, and whether and how it may be sent again.

use std::time::Duration;

use axum::{
    body::Body,
    extract::{FromRequest, Request},
    http::{header, request::Parts},
};
use osmos_model::{Drafts, limits};
use osmos_node::Node;
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    body::{Admitted, Bytes, HasRoom},
    routes::Purpose,
    wire::Problem,
};

/// A whole request, kept so that it can be sent more than once.
pub(super) struct BufferedRequest {
    pub(super) parts: Parts,
    pub(super) body: axum::body::Bytes,
    purpose: Purpose,
    came: Instant,
    _room: Admitted,
}

impl BufferedRequest {
    pub(super) async fn read(request: Request, purpose: Purpose) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let mut room = match purpose {
            Purpose::Upload => {
                Bytes::<{ limits::ARTIFACT_BYTES }>::from_request(Request::new(body), &()).await?.0
            }
            _ => <Bytes>::from_request(Request::new(body), &()).await?.0,
        };
        parts.headers.remove(header::CONTENT_LENGTH);
        parts.extensions.insert(HasRoom);
        Ok(Self { parts, body: room.take().into(), _room: room, purpose, came: Instant::now() })
    }

    pub(super) fn to_request(&self, node: &Node) -> Request {
        Request::from_parts(self.parts.clone(), Body::from(self.body(node)))
    }

    /// A wait is for what is left of its time, and for none once this node drains.
    pub(super) fn body(&self, node: &Node) -> axum::body::Bytes {
        let gone_s = if node.is_draining() { limits::WAIT_S } else { self.came.elapsed().as_secs() };
        let shortened = || {
            let mut json = self.json();
            let wait_s = json.pointer_mut(self.wait_field()?)?;
            *wait_s = (wait_s.as_f64()?.min(limits::WAIT_S as f64) - gone_s as f64).max(0.0).into();
            Some(json.to_string().into())
        };
        (gone_s > 0 && self.wait_field().is_some())
            .then(shortened)
            .flatten()
            .unwrap_or_else(|| self.body.clone())
    }

    /// Whether it asks to wait for news, or for a task to end.
    pub(super) fn waits(&self) -> bool {
        match self.purpose {
            Purpose::A2a => self.json()["method"]
                .as_str()
                .and_then(osmos_a2a::Method::parse)
                .is_some_and(|(method, _)| method == osmos_a2a::Method::Send),
            _ => self
                .wait_field()
                .is_some_and(|field| self.json().pointer(field).is_some_and(|wait_s| !wait_s.is_null())),
        }
    }

    /// Whether doing it twice is the same as once. A2A's messages have keys, and MCP's calls don't.
    pub(super) fn is_repeatable(&self) -> bool {
        match self.purpose {
            Purpose::Post => Drafts::parse(&self.body)
                .is_ok_and(|drafts| drafts.as_slice().iter().all(|draft| draft.key.is_some())),
            Purpose::Mcp => self.json()["params"]["name"].as_str().is_none_or(crate::mcp::only_reads),
            Purpose::Brief | Purpose::Renewal | Purpose::A2a => true,
            _ => self.parts.method.is_safe(),
        }
    }

    /// How long another node gets to answer a request of the API. A stream, or a wait for a task, has no end.
    pub(super) fn limit(&self) -> Option<Duration> {
        let is_api = self.parts.uri.path().starts_with("/v1/");
        (is_api && !matches!(self.purpose, Purpose::Stream | Purpose::A2a))
            .then_some(Duration::from_secs(2 * limits::WAIT_S))
    }

    fn wait_field(&self) -> Option<&'static str> {
        match self.purpose {
            Purpose::Brief => Some("/wait_s"),
            Purpose::Mcp => Some("/params/arguments/wait_s"),
            _ => None,
        }
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}
