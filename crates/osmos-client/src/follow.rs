//! Follows the log as server-sent events, and resumes from its cursor when the stream is cut.

use std::time::Duration;

use osmos_model::{Code, Event, Seq};
use reqwest::{Method, Response};

use crate::{Client, Error, Result, transport};

/// The server sends something every 15 seconds, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);
/// Failed connections in a row before it gives up.
const ATTEMPTS: u32 = 20;

pub struct Follow {
    client: Client,
    after: Seq,
    response: Option<Response>,
    buffer: Vec<u8>,
}

impl Follow {
    pub(crate) fn new(client: Client, after: Seq) -> Self {
        Self { client, after, response: None, buffer: Vec::new() }
    }

    /// The seq of the last event that was returned.
    pub fn cursor(&self) -> Seq {
        self.after
    }

    /// Dropping this future loses no event.
    pub async fn next(&mut self) -> Result<Event> {
        let mut failures = 0;
        loop {
            if let Some(event) = self.buffered()? {
                self.after = event.seq;
                return Ok(event);
            }
            match self.receive().await {
                Err(error) if error.code() != Code::Unavailable || failures == ATTEMPTS => return Err(error),
                Err(_) => {
                    failures += 1;
                    tokio::time::sleep(PAUSE).await;
                }
                Ok(()) => failures = 0,
            }
        }
    }

    fn buffered(&mut self) -> Result<Option<Event>> {
        while let Some(end) = self.buffer.iter().position(|byte| *byte == b'\n') {
            let line: Vec<_> = self.buffer.drain(..=end).collect();
            let Some(data) = line.strip_prefix(b"data:") else { continue };
            return serde_json::from_slice(data).map(Some).map_err(|error| {
                match serde_json::from_slice(data) {
                    Ok(refusal) => Error::Refused(refusal),
                    Err(_) => transport::no_reply(Some(&self.client.url), error.to_string()),
                }
            });
        }
        Ok(None)
    }

    async fn receive(&mut self) -> Result<()> {
        let Some(response) = &mut self.response else {
            let request = self.client.request(Method::GET, &["events"]).query(&[("after", self.after.0)]);
            self.response = Some(transport::open(request.header("accept", "text/event-stream")).await?);
            return Ok(());
        };
        if let Ok(Ok(Some(chunk))) = tokio::time::timeout(SILENCE, response.chunk()).await {
            self.buffer.extend_from_slice(&chunk);
            return Ok(());
        }
        (self.response, self.buffer) = (None, Vec::new());
        Err(transport::no_reply(Some(&self.client.url), "the stream ended".into()))
    }
}
