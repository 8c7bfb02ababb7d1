//! A space as an A2A agent, on JSON-RPC. An A2A task is a task of the space, and its id is that task's seq.

mod card;
mod fault;
mod list;
mod send;
mod stream;
mod view;

use axum::{
    http::{HeaderMap, Uri},
    response::Response,
};
use osmos_a2a::{Message, Method, Task, Update, VERSION_HEADER, Version, error};
use osmos_model::{Body, Code, Draft, Kind, Refusal, Seq, parse_json, text::quoted};
use osmos_node::Caller;
use serde::Deserialize;
use serde_json::{Value, json};

use self::fault::Fault;
use crate::{
    body::Bytes,
    wire::{self, Bearer, Named, Reply, header_text},
};

pub(crate) use self::card::card;

pub(crate) const PATH: &str = "/v1/spaces/{space}/a2a";

/// One request.
struct Call {
    caller: Caller,
    id: Value,
    version: Version,
    /// The space's own address, as the client reached it.
    url: String,
}

#[derive(Deserialize)]
struct Request {
    method: String,
    #[serde(default)]
    params: Value,
}

#[derive(Deserialize)]
struct Sending {
    message: Message,
    #[serde(default)]
    configuration: Configuration,
    #[serde(default)]
    metadata: Body,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Configuration {
    return_immediately: bool,
    /// Its opposite, in 0.3.
    blocking: Option<bool>,
    history_length: Option<usize>,
    #[serde(alias = "pushNotificationConfig")]
    task_push_notification_config: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Naming {
    id: String,
    history_length: Option<usize>,
}

pub(crate) async fn serve(
    Bearer(caller): Bearer,
    Named(space): Named,
    headers: HeaderMap,
    uri: Uri,
    Bytes(body): Bytes,
) -> Reply {
    let request = parse_json::<Value>(&body);
    let id = request.as_ref().map_or(Value::Null, |request| request["id"].clone());
    let answer = async {
        let request = request.map_err(|refusal| Fault(error::PARSE, refusal))?;
        let Request { method, params } =
            Version::read(request).map_err(|refusal| Fault(error::INVALID_REQUEST, refusal))?;
        let (method, version) = Method::parse(&method).ok_or_else(|| Fault::no_method(&method))?;
        check_version(&headers, &uri)?;
        Call { caller, id: id.clone(), version, url: card::url_of(&space, &headers) }
            .answer(method, params)
            .await
    };
    match answer.await {
        Ok(response) => Ok(response),
        Err(Fault(_, refusal)) if refusal.code == Code::Unauthenticated => Err(refusal.into()),
        Err(fault) => wire::ok(&fault.to_reply(&id)),
    }
}

fn check_version(headers: &HeaderMap, uri: &Uri) -> Result<(), Fault> {
    let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let asked = query.find(|(name, _)| name.eq_ignore_ascii_case(VERSION_HEADER)).map(|(_, value)| value);
    match asked.as_deref().unwrap_or(header_text(headers, VERSION_HEADER)) {
        asked if asked.is_empty() || Version::parse(asked).is_some() => Ok(()),
        asked => Err(Fault::new(
            error::VERSION_NOT_SUPPORTED,
            format!("A2A {} is not spoken here", quoted(asked)),
            "use 1.0 or 0.3",
        )),
    }
}

impl Call {
    async fn answer(self, method: Method, params: Value) -> Result<Response, Fault> {
        let result = match method {
            Method::Send | Method::Stream => {
                let Sending { mut message, configuration, metadata } = Version::read(params)?;
                for (name, value) in metadata {
                    _ = message.metadata.entry(name).or_insert(value);
                }
                if configuration.task_push_notification_config.is_some() {
                    return Err(Fault::no_push());
                }
                let seq = self.send(message).await?;
                if method == Method::Stream {
                    return self.stream(seq, |state| state.is_at_rest()).await;
                }
                let waits = configuration.blocking.unwrap_or(!configuration.return_immediately);
                let task = if waits { self.at_rest(seq).await? } else { self.task(seq).await? };
                self.version
                    .write_update(&Update::Task(view::shortened(task, configuration.history_length)), true)
            }
            Method::Get => {
                let Naming { id, history_length } = Version::read(params)?;
                self.version.write(&view::shortened(self.task(seq_of(&id)?).await?, history_length))
            }
            Method::Cancel => {
                self.version.write(&self.cancel(seq_of(&Version::read::<Naming>(params)?.id)?).await?)
            }
            Method::Subscribe => {
                let seq = seq_of(&Version::read::<Naming>(params)?.id)?;
                self.open_task(seq).await?;
                return self.stream(seq, |state| state.has_ended()).await;
            }
            Method::List => self.list(params).await?,
            Method::Card => card::of_member(&self.caller, &self.url, self.version).await?,
        };
        Ok(wire::json(axum::http::StatusCode::OK, &self.reply(&result)))
    }

    fn reply(&self, result: &Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.id, "result": result})
    }

    /// Cancelling twice is the same as once.
    async fn cancel(&self, seq: Seq) -> Result<Task, Fault> {
        self.task(seq).await?;
        let cancelled = self.caller.post(Draft::new(Kind::TaskCancel, json!({"task": seq})).into()).await;
        match (self.task(seq).await?, cancelled) {
            (task, Err(refusal)) if task.status.state != osmos_a2a::State::Canceled => {
                Err(if task.status.state.has_ended() {
                    Fault(error::TASK_NOT_CANCELABLE, refusal)
                } else {
                    refusal.into()
                })
            }
            (task, _) => Ok(task),
        }
    }

    async fn open_task(&self, seq: Seq) -> Result<Task, Fault> {
        let task = self.task(seq).await?;
        if task.status.state.has_ended() {
            let hint = "get it to see how, or send a message with no `taskId` to start another";
            return Err(Fault::new(
                error::UNSUPPORTED_OPERATION,
                format!("the task {} has ended", task.id),
                hint,
            ));
        }
        Ok(task)
    }
}

fn seq_of(id: &str) -> Result<Seq, Fault> {
    id.parse()
        .map_err(|hint| Refusal::new(Code::NotFound, format!("there is no task {}", quoted(id)), hint).into())
}
