//! Follows the log as server-sent events, and resumes from its cursor when the stream is cut.

use std::{convert::Infallible, future::ready, pin::Pin, time::Duration};

use futures_util::{Stream, StreamExt, stream};
use osmos_model::{Code, Event, Seq};
use reqwest::{Method, Response};
use sse_stream::SseStream;
use tokio::time::timeout;

use crate::{Client, Error, Result, transport};

/// The server sends something every 15 seconds, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);
/// Failed connections in a row before it gives up.
const ATTEMPTS: u32 = 20;

/// The `data` of each frame. It ends when the connection is cut or falls silent.
type Frames = Pin<Box<dyn Stream<Item = String> + Send + Sync>>;

pub struct Follow {
    client: Client,
    after: Seq,
    frames: Option<Frames>,
}

impl Follow {
    pub(crate) fn new(client: Client, after: Seq) -> Self {
        Self { client, after, frames: None }
    }

    /// The seq of the last event that was returned.
    pub fn cursor(&self) -> Seq {
        self.after
    }

    /// Dropping this future loses no event.
    pub async fn next(&mut self) -> Result<Event> {
        let mut failures = 0;
        loop {
            match self.receive().await {
                Ok(Some(data)) => {
                    let event = self.parse(&data)?;
                    self.after = event.seq;
                    return Ok(event);
                }
                Ok(None) => failures = 0,
                Err(error) if error.code() != Code::Unavailable || failures == ATTEMPTS => return Err(error),
                Err(_) => {
                    failures += 1;
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    }

    /// The next frame's data, or `None` if it had to connect first.
    async fn receive(&mut self) -> Result<Option<String>> {
        let Some(frames) = &mut self.frames else {
            let request = self.client.request(Method::GET, &["events"]).query(&[("after", self.after.0)]);
            let response = transport::open(request.header("accept", "text/event-stream")).await?;
            self.frames = Some(frames_of(response));
            return Ok(None);
        };
        let data = frames.next().await;
        if data.is_none() {
            self.frames = None;
            return Err(transport::no_reply(Some(&self.client.url), "the stream ended".into()));
        }
        Ok(data)
    }

    /// A frame has an event, or the refusal that ends the stream.
    fn parse(&self, data: &str) -> Result<Event> {
        serde_json::from_str(data).map_err(|error| match serde_json::from_str(data) {
            Ok(refusal) => Error::Refused(refusal),
            Err(_) => transport::no_reply(Some(&self.client.url), error.to_string()),
        })
    }
}

fn frames_of(response: Response) -> Frames {
    let chunks = stream::unfold(response, async |mut response| {
        let chunk = timeout(SILENCE, response.chunk()).await.ok()?.ok()??;
        Some((Ok::<_, Infallible>(chunk), response))
    });
    let frames = SseStream::from_bytes_stream(chunks).take_while(|frame| ready(frame.is_ok()));
    Box::pin(frames.filter_map(|frame| ready(frame.ok().and_then(|frame| frame.data))))
}
