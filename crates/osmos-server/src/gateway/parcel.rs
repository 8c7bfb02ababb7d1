//! What the gateway knows of a request: its space, and whether and how it may be sent again.

use std::time::Duration;

use axum::{
    body::Body,
    extract::{FromRequest, Request},
    http::{Method, header, request::Parts},
};
use osmos_model::{Code, Drafts, Refusal, SpaceName, a2a, limits};
use osmos_node::{Node, space_named_by};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    body::{Admitted, Bytes, HasRoom, is_small},
    console,
    wire::{Problem, Token, wants_stream},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The space itself.
    Space,
    Post,
    Stream,
    Brief,
    Renewal,
    Upload,
    Mcp,
    A2a,
    Other,
}

/// A whole request, kept so that it can be sent more than once.
pub(super) struct Parcel {
    pub(super) parts: Parts,
    body: axum::body::Bytes,
    purpose: Purpose,
    came: Instant,
    _room: Admitted,
}

/// Some paths name no space, and their token, link or cookie does.
pub(super) async fn space_of(node: &Node, request: Request) -> Result<(Option<SpaceName>, Request), Problem> {
    let of_token = |token: &str| space_named_by(token).filter(|_| !node.is_admin(token));
    let mut segments = request
        .uri()
        .path()
        .split('/')
        .skip(1)
        .map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy());
    let start = [segments.next(), segments.next(), segments.next()].map(Option::unwrap_or_default);
    let space = match start.each_ref().map(AsRef::as_ref) {
        ["v1", "spaces", ""] | ["metrics", ..] => {
            Token::among(request.headers()).and_then(|Token(token)| of_token(&token))
        }
        ["v1", "spaces", space] | ["console", space, _] => space.parse().ok(),
        ["" | "sign-out", ..] => console::home_space(node, request.headers()).await,
        ["sign-in", "", _] if !is_small(&request) => {
            return Err(Refusal::new(Code::TooLarge, "this form is too large", "send only a token").into());
        }
        ["sign-in", "", _] => {
            let parcel = Parcel::read(request, Purpose::Other).await?;
            let token = url::form_urlencoded::parse(&parcel.body).find(|(name, _)| name == "token");
            return Ok((token.and_then(|(_, token)| of_token(token.trim())), parcel.request(node)));
        }
        ["sign-in", code, _] => space_named_by(code),
        _ => None,
    };
    Ok((space, request))
}

impl Purpose {
    pub(super) fn of(request: &Request) -> Self {
        let Some(path) = request.uri().path().strip_prefix("/v1/spaces/") else { return Self::Other };
        match path.split_once('/').map(|(_, rest)| rest) {
            None => Self::Space,
            Some("events") if request.method() == Method::POST => Self::Post,
            Some("events") if wants_stream(request.headers()) => Self::Stream,
            Some("brief") => Self::Brief,
            Some("renew") => Self::Renewal,
            Some("mcp") => Self::Mcp,
            Some("a2a") => Self::A2a,
            Some(rest) if rest.starts_with("artifacts/") => Self::Upload,
            Some(_) => Self::Other,
        }
    }
}

impl Parcel {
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

    pub(super) fn request(&self, node: &Node) -> Request {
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
                .and_then(a2a::Method::parse)
                .is_some_and(|(method, _)| method == a2a::Method::Send),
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
