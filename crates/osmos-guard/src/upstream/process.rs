//! One process of a server on stdio. It has one pipe for everything, so its messages are sorted onto the requests' streams.

use std::{process::Stdio, sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use osmos_model::{Refusal, limits};
use osmos_repo::{Job, ProcessGroup, Secrets};
use parking_lot::Mutex;
use serde_json::Value;
use sse_stream::Sse;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdin, ChildStdout},
    sync::mpsc,
    time::timeout,
};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    sync::CancellationToken,
};

use crate::{
    Settings,
    exchange::{BACKLOG, event_of},
    message::Message,
};

/// How long a process gets to end by itself, once its input is closed.
const GRACE: Duration = Duration::from_secs(2);
const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// Dropping it ends the process.
pub(super) struct Process {
    input: mpsc::UnboundedSender<String>,
    routes: Arc<Mutex<Vec<Route>>>,
    /// Cancelled once it has ended, with all that it started.
    pub(super) ended: CancellationToken,
}

/// A request that has no response yet. The oldest comes first.
struct Route {
    id: Value,
    progress_token: Value,
    is_subscription: bool,
    events: mpsc::Sender<Sse>,
}

/// The reading end of a route. If it is dropped early, a stateless request is cancelled.
struct Awaited {
    events: mpsc::Receiver<Sse>,
    routes: Arc<Mutex<Vec<Route>>>,
    input: mpsc::WeakUnboundedSender<String>,
    cancellation: Option<Message>,
}

impl Process {
    /// What belongs to no request goes to `unasked`.
    pub(super) fn start(settings: &Settings, unasked: mpsc::Sender<Sse>) -> Result<Self, Refusal> {
        let job = Job {
            words: settings.tool.mcp.as_deref().unwrap_or_default(),
            home: &settings.folder,
            folder: &settings.folder,
            limit_s: 0,
            secrets: &Secrets::with(&settings.withheld),
            given: &settings.tool.secrets,
            variables: &[],
        };
        let spawned = job.command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let child = spawned.map_err(|error| job.unstartable(&error))?;
        let (input, lines) = mpsc::unbounded_channel();
        let process = Self { input, routes: Arc::default(), ended: CancellationToken::new() };
        tokio::spawn(attend(child, lines, process.routes.clone(), unasked, process.ended.clone()));
        Ok(process)
    }

    /// Two clients of one agent may use the same id at once. They then get a process each, and no id is rewritten.
    pub(super) fn could_confuse(&self, request: &Message) -> bool {
        let token = progress_token(request);
        let is_same = |route: &Route| {
            Some(&route.id) == request.id() || (!token.is_null() && route.progress_token == *token)
        };
        self.routes.lock().iter().any(is_same)
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.routes.lock().is_empty()
    }

    /// Sends a notification or a response.
    pub(super) fn tell(&self, message: &Message) {
        if let Some(id) = message.cancels() {
            self.routes.lock().retain(|route| route.id != *id);
        }
        _ = self.input.send(message.text.clone());
    }

    /// The stream ends after the response, or with none if the process ends.
    pub(super) fn ask(&self, request: &Message) -> BoxStream<'static, Sse> {
        let (sender, events) = mpsc::channel(BACKLOG);
        let mut routes = self.routes.lock();
        if !self.ended.is_cancelled() {
            routes.push(Route {
                id: request.id().cloned().unwrap_or_default(),
                progress_token: progress_token(request).clone(),
                is_subscription: request.method() == Some("subscriptions/listen"),
                events: sender,
            });
        }
        _ = self.input.send(request.text.clone());
        let mut awaited = Awaited {
            events,
            routes: self.routes.clone(),
            input: self.input.downgrade(),
            cancellation: request.is_stateless().then(|| request.cancellation("the client has hung up")),
        };
        stream::poll_fn(move |cx| Awaited::poll(&mut awaited, cx)).boxed()
    }
}

impl Awaited {
    fn poll(&mut self, cx: &mut std::task::Context<'_>) -> std::task::Poll<Option<Sse>> {
        self.events.poll_recv(cx)
    }
}

impl Drop for Awaited {
    fn drop(&mut self) {
        let is_unanswered = !self.events.is_closed();
        if let Some((cancellation, input)) =
            self.cancellation.take().filter(|_| is_unanswered).zip(self.input.upgrade())
        {
            self.routes.lock().retain(|route| Some(&route.id) != cancellation.cancels());
            _ = input.send(cancellation.text);
        }
    }
}

async fn attend(
    mut child: Child,
    lines: mpsc::UnboundedReceiver<String>,
    routes: Arc<Mutex<Vec<Route>>>,
    unasked: mpsc::Sender<Sse>,
    ended: CancellationToken,
) {
    let group = ProcessGroup::of(&child);
    if let Some((stdin, stdout)) = child.stdin.take().zip(child.stdout.take()) {
        let reading = sort_output(stdout, &routes, unasked);
        tokio::pin!(reading);
        // A child of the server may keep its output open after it has ended.
        let has_read_all = tokio::select! {
            () = &mut reading => true,
            () = write_input(stdin, lines) => false,
            _ = child.wait() => false,
        };
        if !has_read_all {
            _ = timeout(GRACE, reading).await;
        }
    }
    drop(group);
    _ = child.wait().await;
    let mut routes = routes.lock();
    ended.cancel();
    routes.clear();
}

async fn write_input(mut stdin: ChildStdin, mut lines: mpsc::UnboundedReceiver<String>) {
    while let Some(line) = lines.recv().await
        && stdin.write_all((line + "\n").as_bytes()).await.is_ok()
    {}
}

async fn sort_output(stdout: ChildStdout, routes: &Mutex<Vec<Route>>, unasked: mpsc::Sender<Sse>) {
    let by_line =
        AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), limits::GUARD_MESSAGE_BYTES);
    let mut lines = FramedRead::new(stdout, by_line);
    while let Some(line) = lines.next().await {
        let Ok(line) = line else {
            return tracing::warn!("the server is ended, because a message of its is too large");
        };
        // Many servers print a banner here.
        let Ok(message) = Message::parse(&String::from_utf8_lossy(&line)) else { continue };
        let route = route_for(&message, &mut routes.lock());
        match route {
            Some(events) => _ = events.send(event_of(message.text)).await,
            // A client need not listen for these, so the server must not wait for one.
            None if message.method().is_some() => _ = unasked.try_send(event_of(message.text)),
            None => {}
        }
    }
}

/// A response ends its route. A log line or a request to the client names none, and is put with the newest request.
fn route_for(message: &Message, routes: &mut Vec<Route>) -> Option<mpsc::Sender<Sse>> {
    let params = message.params();
    let subscription = &params["_meta"][SUBSCRIPTION_KEY];
    let route = match message.method() {
        None => {
            let answered = routes.iter().position(|route| message.answers(Some(&route.id)))?;
            return Some(routes.remove(answered).events);
        }
        Some("notifications/progress") => {
            routes.iter().find(|route| route.progress_token == params["progressToken"])
        }
        Some(_) if !subscription.is_null() => routes.iter().find(|route| route.id == *subscription),
        Some(method) if method == "notifications/message" || message.is_request() => {
            routes.iter().rfind(|route| !route.is_subscription && !route.events.is_closed())
        }
        Some(_) => None,
    };
    route.map(|route| route.events.clone())
}

fn progress_token(request: &Message) -> &Value {
    &request.params()["_meta"]["progressToken"]
}
