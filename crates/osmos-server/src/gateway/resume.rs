//! Keeps a stream of events going when its space moves, from the last frame that was passed on whole.

use std::convert::Infallible;

use axum::{
    body::{Body, to_bytes},
    http::{HeaderValue, StatusCode},
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures_util::{StreamExt, stream};
use sse_stream::SseStream;

use super::{Forwarding, PAUSE};
use crate::stream::REFUSAL;

const REFUSAL_BYTES: usize = 1 << 16;

struct Resumed {
    forwarding: Forwarding,
    /// `None` once a refusal has ended it.
    frames: Option<SseStream<Body>>,
}

impl Forwarding {
    pub(super) fn resuming(self, response: Response) -> Response {
        if response.status() != StatusCode::OK {
            return response;
        }
        let resumed = Resumed { forwarding: self, frames: Some(SseStream::new(response.into_body())) };
        let frames = stream::unfold(resumed, async |mut resumed| Some((resumed.next().await?, resumed)));
        // The comment makes proxies and clients pass the headers on before any event comes.
        let frames = stream::iter([Event::default().comment("")]).chain(frames);
        Sse::new(frames.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
    }
}

impl Resumed {
    async fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(Ok(frame)) = self.frames.as_mut()?.next().await {
                let Some(data) = frame.data else { continue };
                if frame.event.as_deref() == Some(REFUSAL) {
                    self.frames = None;
                    return Some(Event::default().event(REFUSAL).data(data));
                }
                let id = frame.id?;
                self.forwarding
                    .request
                    .parts
                    .headers
                    .insert("last-event-id", HeaderValue::try_from(&id).ok()?);
                return Some(Event::default().id(id).data(data));
            }
            // The old stream keeps its space on this node for as long as it is kept.
            self.frames = None;
            if self.forwarding.gateway.node.is_draining() {
                return None;
            }
            tokio::time::sleep(PAUSE).await;
            let response = self.forwarding.deliver().await;
            match response.status() {
                StatusCode::OK => self.frames = Some(SseStream::new(response.into_body())),
                // The client comes back with its cursor, perhaps to another node.
                StatusCode::SERVICE_UNAVAILABLE => return None,
                _ => {
                    let refusal = to_bytes(response.into_body(), REFUSAL_BYTES).await.ok()?;
                    return Some(Event::default().event(REFUSAL).data(String::from_utf8_lossy(&refusal)));
                }
            }
        }
    }
}
