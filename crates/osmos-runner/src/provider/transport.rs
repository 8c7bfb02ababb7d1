//! One HTTP exchange with a model's server. The reply may be streamed or whole, whichever was asked for.

use std::{io, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use osmos_client::cause;
use osmos_model::{
    limits,
    team::Dialect,
    text::{clip, one_line},
};
use osmos_repo::redact;
use reqwest::{Response, header::RETRY_AFTER};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::{Instant, timeout_at};

use super::{Added, Api, Endpoint, Failure, Observer, api};

const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3_600);
/// A reply that keeps coming may take this many times `timeout_s` in all.
const TIMEOUTS_IN_ALL: u32 = 12;

/// A reply that is coming in.
struct Incoming<'a> {
    endpoint: &'a Endpoint,
    api: &'a dyn Api,
    observer: &'a dyn Observer,
    whole: Value,
    /// When it counts as stalled. Only new content puts this off, so padding doesn't.
    deadline: Instant,
    last_deadline: Instant,
}

impl Endpoint {
    /// Returns the reply as the server would have sent it whole.
    pub(super) async fn exchange(
        &self,
        dialect: Dialect,
        body: &Value,
        observer: &dyn Observer,
    ) -> Result<Value, Failure> {
        let api = api(dialect);
        let incoming = Incoming {
            endpoint: self,
            api,
            observer,
            whole: Value::Null,
            deadline: Instant::now() + self.timeout,
            last_deadline: Instant::now() + self.timeout * TIMEOUTS_IN_ALL,
        };
        let response =
            incoming.within_deadline(self.post(api.path(), body).send()).await?.map_err(|error| {
                let words = format!("its server doesn't answer ({})", cause(&error));
                Failure::Outage { words, status: None, retry_after: None }
            })?;
        let status = response.status();
        let retry_after = retry_after(&response);
        let mut chunks = bounded(response);

        // Servers are careless with the content type, so the first byte says what follows.
        let mut start = Vec::new();
        while start.trim_ascii().is_empty() && incoming.read_into(&mut start, &mut chunks).await? {}
        let is_json = start.trim_ascii().starts_with(b"{");
        let is_events = ["data:", "event:", "id:", "retry:", ":"]
            .iter()
            .any(|field| start.trim_ascii().iter().zip(field.bytes()).all(|(got, wanted)| *got == wanted));
        if status.is_success() && is_json && dialect == Dialect::Ollama {
            return incoming.read_lines(start, chunks).await;
        }
        if status.is_success() && is_events && !start.trim_ascii().is_empty() {
            return incoming.read_events(stream::iter([Ok(start)]).chain(chunks)).await;
        }

        while incoming.read_into(&mut start, &mut chunks).await? {}
        let text = osmos_model::text::decode_lossy(&start);
        if status.is_success() {
            incoming.parse(&text)
        } else {
            Err(Failure::of_status(status, &self.blank_key(text), retry_after))
        }
    }

    /// Servers quote a wrong key back in their errors.
    fn blank_key(&self, text: String) -> String {
        redact(text, self.key.as_deref().unwrap_or_default())
    }
}

impl Incoming<'_> {
    async fn within_deadline<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        timeout_at(self.deadline.min(self.last_deadline), work).await.map_err(|_| {
            Failure::Unusable(format!(
                "no reply came within {} s (`timeout_s`)",
                self.endpoint.timeout.as_secs()
            ))
        })
    }

    /// Returns false at the end of the reply.
    async fn read_into(
        &self,
        buffer: &mut Vec<u8>,
        chunks: &mut (impl Stream<Item = io::Result<Vec<u8>>> + Unpin),
    ) -> Result<bool, Failure> {
        let Some(chunk) = self.within_deadline(chunks.next()).await? else { return Ok(false) };
        buffer.extend(chunk.map_err(|error| broke_off(&error))?);
        if buffer.len() > limits::REQUEST_BYTES {
            return Err(Failure::Unusable("the reply is too long".into()));
        }
        Ok(true)
    }

    /// Server-sent events.
    async fn read_events(
        mut self,
        chunks: impl Stream<Item = io::Result<Vec<u8>>> + Unpin,
    ) -> Result<Value, Failure> {
        // The last event counts, though the server may leave out the blank line that ends it.
        let chunks = chunks.chain(stream::iter([Ok(b"\n\n".to_vec())]));
        let mut events = SseStream::from_bytes_stream(chunks.map_ok(io::Cursor::new));
        while let Some(event) = self.within_deadline(events.next()).await? {
            match event.map_err(|error| broke_off(&error))?.data.as_deref().map(str::trim) {
                None | Some("") => {}
                Some("[DONE]") => return Ok(self.whole),
                Some(data) => self.add(self.parse(data)?),
            }
        }
        self.end()
    }

    /// A JSON value on each line, as Ollama streams.
    async fn read_lines(
        mut self,
        mut buffer: Vec<u8>,
        mut chunks: impl Stream<Item = io::Result<Vec<u8>>> + Unpin,
    ) -> Result<Value, Failure> {
        loop {
            let mut values = serde_json::Deserializer::from_slice(&buffer).into_iter::<Value>();
            while let Some(Ok(value)) = values.next() {
                self.add(self.parse(&value.to_string())?);
            }
            buffer.drain(..values.byte_offset());
            if !self.read_into(&mut buffer, &mut chunks).await? {
                return self.end();
            }
        }
    }

    fn parse(&self, text: &str) -> Result<Value, Failure> {
        let text = self.endpoint.blank_key(text.to_owned());
        let Ok(value @ Value::Object(_)) = serde_json::from_str(&text) else {
            let start = one_line(&clip(text.trim(), 200));
            return Err(Failure::Unusable(format!("its server's reply is not JSON: {start}")));
        };
        Failure::inside(&value).map_or(Ok(value), Err)
    }

    fn add(&mut self, chunk: Value) {
        let is_progress = match self.api.fold(&mut self.whole, chunk) {
            Added::Nothing => false,
            Added::Other => true,
            Added::Text(text) => {
                self.observer.text(&text);
                !text.trim().is_empty()
            }
        };
        if is_progress {
            self.deadline = Instant::now() + self.endpoint.timeout;
        }
    }

    fn end(self) -> Result<Value, Failure> {
        if self.whole.is_null() || !self.api.has_ended(&self.whole) {
            return Err(Failure::Unusable("the reply broke off".into()));
        }
        Ok(self.whole)
    }
}

/// The reply's body, which ends in an error once it passes the limit.
fn bounded(response: Response) -> impl Stream<Item = io::Result<Vec<u8>>> + Unpin {
    let mut bytes = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        bytes += chunk.len();
        if bytes > limits::MODEL_REPLY_BYTES {
            return Err(io::Error::other("it is too long"));
        }
        Ok(chunk.into())
    })
}

/// The model has run by now, so this is a spent attempt and not an outage.
fn broke_off(error: &(dyn std::error::Error + 'static)) -> Failure {
    Failure::Unusable(format!("the reply broke off ({})", cause(error)))
}

/// `Retry-After` is seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    let seconds =
        value.parse().ok().or_else(|| Some(until()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))?;
    Some(Duration::try_from_secs_f64(seconds).ok()?.clamp(Duration::from_secs(1), LONGEST_RETRY_AFTER))
}
