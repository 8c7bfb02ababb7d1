//! The guarded server: at a URL, or in processes that the guard starts.

mod local;
mod process;
mod remote;

use std::time::Duration;

use futures_util::StreamExt;
use osmos_model::Refusal;
use serde_json::Value;
use tokio::time::timeout;

use self::{local::Local, remote::Remote};
use crate::{
    Settings,
    exchange::{Reply, Request},
    message::Message,
};

/// How long the server gets to answer a request of the guard's own. It may have to fetch itself first.
const ASIDE: Duration = Duration::from_secs(120);

pub(crate) enum Upstream {
    Local(Box<Local>),
    Remote(Box<Remote>),
}

/// Whether one client has the guard to itself.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Clients {
    One,
    Many,
}

/// Why a request has no reply. Each has the cause.
pub(crate) enum Failure {
    /// The server never got it.
    Unsent(String),
    /// The server may have acted on it.
    Broken(String),
}

impl Upstream {
    pub(crate) fn new(settings: &Settings, clients: Clients) -> Result<Self, Refusal> {
        match (&settings.tool.mcp, &settings.tool.url) {
            (Some(_), _) => Ok(Self::Local(Box::new(Local::new(settings.clone(), clients)))),
            (None, Some(url)) => {
                Remote::new(url, settings.tool.key_env.as_deref()).map(Box::new).map(Self::Remote)
            }
            (None, None) => Err(Refusal::invalid(
                format!("the tool {} is a command, and no MCP server", settings.name),
                "run a command under `osmos hold`",
            )),
        }
    }

    pub(crate) async fn send(&self, request: Request) -> Result<Reply, Failure> {
        match self {
            Self::Local(local) => local.send(request).await,
            Self::Remote(remote) => remote.send(request).await,
        }
    }

    /// The result of a request of the guard's own, or why there is none.
    pub(crate) async fn ask(&self, request: Request) -> Result<Value, String> {
        let id = request.message().and_then(Message::id).cloned();
        let response = async {
            let reply = self.send(request).await.map_err(Failure::into_cause)?;
            let status = reply.status;
            let mut messages = reply.messages();
            while let Some(mut message) = messages.next().await {
                if let Some(error) = message.json["error"]["message"].as_str() {
                    return Err(format!("it says: {error}"));
                }
                if message.answers(id.as_ref()) {
                    return Ok(message.json["result"].take());
                }
            }
            Err(if status.is_success() {
                "it ended with no answer".into()
            } else {
                format!("it answered {status}")
            })
        };
        timeout(ASIDE, response).await.unwrap_or(Err("it doesn't answer".into()))
    }

    /// Starts a local server ahead of its first request.
    pub(crate) fn start_for(&self, request: &Request) -> Result<(), Failure> {
        match self {
            Self::Local(local) => local.start_for(request),
            Self::Remote(_) => Ok(()),
        }
    }

    /// Gives the processes a moment to end by themselves.
    pub(crate) async fn close(&self) {
        if let Self::Local(local) = self {
            local.close().await;
        }
    }

    pub(crate) fn is_local(&self) -> bool {
        matches!(self, Self::Local(_))
    }
}

impl Failure {
    pub(crate) fn into_cause(self) -> String {
        let (Self::Unsent(cause) | Self::Broken(cause)) = self;
        cause
    }
}
