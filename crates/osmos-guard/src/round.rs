//! One request of a tool call, and the client that waits for it. A call has several if its server asks the client for input.

use std::future::pending;

use axum::http::{HeaderMap, StatusCode};
use futures_util::FutureExt;
use sse_stream::Sse;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    exchange::{BACKLOG, Body, Reply, Request, event_of, stream_of},
    message::{INVALID_PARAMS, Message},
};

pub(crate) struct Round {
    pub(crate) request: Request,
    pub(crate) call: Message,
    client: Client,
    cancelled: CancellationToken,
}

/// Where a round's messages go.
enum Client {
    Waiting(oneshot::Sender<Reply>),
    Streaming(mpsc::Sender<Sse>),
    Answered,
}

/// The last of a round's messages, which is kept back until the call's outcome is in the log.
pub(crate) enum Response {
    Whole { status: StatusCode, headers: HeaderMap, text: String },
    Event(Sse),
}

impl Round {
    /// The receiver gets no reply if the call is cancelled first.
    pub(crate) fn new(
        request: Request,
        call: Message,
        cancelled: CancellationToken,
    ) -> (Self, oneshot::Receiver<Reply>) {
        let (waiting, reply) = oneshot::channel();
        (Self { request, call, client: Client::Waiting(waiting), cancelled }, reply)
    }

    /// Returns once the client has cancelled the request. Before MCP 2026-07-28, hanging up doesn't do that.
    pub(crate) async fn given_up(&mut self) {
        let hung_up = async {
            match &mut self.client {
                Client::Waiting(reply) if self.call.is_stateless() => reply.closed().await,
                Client::Streaming(events) if self.call.is_stateless() => events.closed().await,
                Client::Waiting(_) | Client::Streaming(_) => pending().await,
                Client::Answered => {}
            }
        };
        self.cancelled.run_until_cancelled(hung_up).await;
        // A request that is cancelled gets no response.
        self.client = Client::Answered;
    }

    pub(crate) fn is_given_up(&mut self) -> bool {
        self.given_up().now_or_never().is_some()
    }

    pub(crate) fn open_stream(&mut self, status: StatusCode, headers: HeaderMap) {
        let (sender, events) = mpsc::channel(BACKLOG);
        if let Client::Waiting(reply) = std::mem::replace(&mut self.client, Client::Streaming(sender)) {
            _ = reply.send(Reply { status, headers, body: Body::Events(stream_of(events)) });
        }
    }

    pub(crate) async fn pass(&self, event: Sse) {
        if let Client::Streaming(events) = &self.client {
            _ = events.send(event).await;
        }
    }

    pub(crate) async fn answer(&mut self, response: Response) {
        match (std::mem::replace(&mut self.client, Client::Answered), response) {
            (Client::Waiting(reply), Response::Whole { status, headers, text }) => {
                _ = reply.send(Reply { status, headers, body: Body::Whole(text) });
            }
            (Client::Streaming(events), Response::Whole { text, .. }) => {
                _ = events.send(event_of(text)).await;
            }
            (Client::Streaming(events), Response::Event(event)) => _ = events.send(event).await,
            (Client::Waiting(_), Response::Event(_)) | (Client::Answered, _) => {}
        }
    }

    pub(crate) async fn reject(mut self, cause: &str) {
        let error = Message::error(self.call.id(), INVALID_PARAMS, cause);
        self.answer(Response::of(error)).await;
    }
}

impl Drop for Round {
    /// That tells the proxy that there is nothing left to cancel.
    fn drop(&mut self) {
        self.cancelled.cancel();
    }
}

impl Response {
    pub(crate) fn of(message: Message) -> Self {
        Self::Whole { status: StatusCode::OK, headers: crate::exchange::json_headers(), text: message.text }
    }
}
