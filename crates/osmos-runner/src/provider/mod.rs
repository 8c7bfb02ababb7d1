//! Calls to a model's server, in four dialects. This module knows nothing of tasks or of the log.
//!
//! Each dialect does three things: it writes a request's body, folds a stream's chunks into the reply that the server
//! would have sent whole, and reads that reply.

mod anthropic;
mod ask;
mod chat;
mod choose;
mod endpoint;
mod failure;
mod message;
mod ollama;
mod quirks;
mod reasoning;
mod responses;
mod transport;

use osmos_model::team::Dialect;
use serde_json::Value;

use self::quirks::Quirks;
pub use self::{ask::Answered, choose::Models, endpoint::Endpoint};
pub(crate) use self::{
    failure::Failure,
    message::{Call, Completion, Image, Message, Reply, Request, Stop, ToolSpec},
    reasoning::without_reasoning,
};

/// Who is told of a call as it goes.
pub(crate) trait Observer: Sync {
    /// The next piece of the reply's text.
    fn text(&self, _piece: &str) {}
    /// One request's body, and the server's reply or why there is none.
    fn exchanged(&self, _body: &Value, _reply: Result<&Value, &Failure>) {}
}

impl Observer for () {}

/// What one chunk of a stream adds to the reply.
enum Added {
    /// Only a sign that the connection is open.
    Nothing,
    Text(String),
    /// Reasoning, or a part of a tool call.
    Other,
}

/// One of the APIs that a server may speak.
trait Api: Sync {
    /// What follows the base address.
    fn path(&self) -> &'static str;
    fn body(&self, endpoint: &Endpoint, quirks: &Quirks, request: &Request<'_>) -> Value;
    fn fold(&self, whole: &mut Value, chunk: Value) -> Added;
    /// Whether the chunks so far include the stream's proper end.
    fn has_ended(&self, whole: &Value) -> bool;
    fn read(&self, whole: &Value) -> Completion;
}

fn api(dialect: Dialect) -> &'static dyn Api {
    match dialect {
        Dialect::Openai => &chat::Chat,
        Dialect::Responses => &responses::Responses,
        Dialect::Anthropic => &anthropic::Anthropic,
        Dialect::Ollama => &ollama::Ollama,
    }
}

impl Endpoint {
    /// Makes one call. A request that the server refuses for its shape is sent again in another, and a shape that
    /// works is kept for later calls.
    pub(crate) async fn complete(
        &self,
        request: &Request<'_>,
        observer: &dyn Observer,
    ) -> Result<Completion, Failure> {
        let mut quirks = self.quirks();
        loop {
            let api = api(quirks.dialect);
            let body = api.body(self, &quirks, request);
            let whole = self.exchange(quirks.dialect, &body, observer).await;
            observer.exchanged(&body, whole.as_ref());

            match whole.map(|whole| api.read(&whole)) {
                Ok(completion) if completion.is_empty() && quirks.drop_schema(request) => {}
                Ok(mut completion) => {
                    let answer = without_reasoning(&completion.reply.text, |tag| request.mentions(tag));
                    completion.reply.text = answer.to_owned();
                    self.keep_quirks(quirks);
                    return Ok(completion);
                }
                Err(failure) if quirks.adapt(&failure, request) => {}
                Err(failure) => return Err(failure),
            }
        }
    }
}

/// Adds the text of `piece` to that of `field`, as the chunks of a stream do.
fn append(field: &mut Value, piece: &Value) {
    match (&mut *field, piece.as_str()) {
        (Value::String(text), Some(piece)) => text.push_str(piece),
        (_, Some(piece)) => *field = piece.into(),
        (_, None) => {}
    }
}

/// The items of a list. Anything else has none.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The list in `field`, which is made if there is none.
fn list_in(field: &mut Value) -> &mut Vec<Value> {
    if !field.is_array() {
        *field = Value::Array(Vec::new());
    }
    field.as_array_mut().expect("it was just made a list")
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
