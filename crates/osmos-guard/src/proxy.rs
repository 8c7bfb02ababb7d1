//! Passes everything on, but for tool calls, which it hands to [`crate::call`].

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use axum::http::StatusCode;
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};
use osmos_model::{Refusal, team::Tool};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    admit::Agent,
    call,
    calls::Secrets,
    catalog::Catalog,
    exchange::{Body, Reply, Request},
    message::{CALL, INTERNAL_ERROR, Message},
    replay::Replays,
    round::Round,
    upstream::{Clients, Upstream},
};

/// How long calls that are under way get to end when the guard is stopped, and then to be logged.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Settings {
    /// The server's name under `[tools]`.
    pub name: String,
    pub tool: Tool,
    /// The team file's folder.
    pub folder: PathBuf,
    /// The variables that the team file calls secret. The server gets only its own.
    pub withheld: Vec<String>,
    /// Whether it only reports what it would have stopped.
    pub is_shadow: bool,
}

pub(crate) struct Proxy {
    pub(crate) settings: Settings,
    pub(crate) upstream: Upstream,
    pub(crate) catalog: Catalog,
    /// The server's credentials, which must reach neither an agent nor the log.
    pub(crate) secrets: Secrets,
    /// What cancels each call that is under way. The call then tells the server itself.
    cancellers: Mutex<HashMap<CallId, CancellationToken>>,
    replays: Replays,
    pub(crate) calls: TaskTracker,
    /// Gives up the calls that wait for their clients.
    pub(crate) closing: CancellationToken,
    /// Cuts off every call.
    pub(crate) stopping: CancellationToken,
}

/// An agent, its session, and the id of its request.
type CallId = (String, Option<String>, String);

impl Proxy {
    pub(crate) fn new(settings: Settings, clients: Clients) -> Result<Arc<Self>, Refusal> {
        let own: Vec<_> = settings.tool.secrets.iter().chain(&settings.tool.key_env).cloned().collect();
        Ok(Arc::new(Self {
            upstream: Upstream::new(&settings, clients)?,
            catalog: Catalog::new(),
            secrets: Secrets(osmos_repo::Secrets::only(&own).values().to_vec()),
            cancellers: Mutex::default(),
            replays: Replays::default(),
            calls: TaskTracker::new(),
            closing: CancellationToken::new(),
            stopping: CancellationToken::new(),
            settings,
        }))
    }

    /// A call is noted before this returns, so that a cancellation which follows it can't overtake it.
    pub(crate) fn handle(
        self: &Arc<Self>,
        agent: &Arc<Agent>,
        request: Request,
    ) -> BoxFuture<'static, Reply> {
        let proxy = self.clone();
        let id_of = |id: &serde_json::Value| {
            (request.agent.clone(), request.session().map(str::to_owned), id.to_string())
        };
        let message = request.message();

        if let Some(id) = message.and_then(Message::cancels)
            && let Some(canceller) = self.cancellers.lock().remove(&id_of(id))
            && !canceller.is_cancelled()
        {
            canceller.cancel();
            return async { Reply::empty(StatusCode::ACCEPTED) }.boxed();
        }
        if let Some(call) = message.filter(|message| message.method() == Some(CALL)).cloned() {
            let cancelled = CancellationToken::new();
            let mut cancellers = self.cancellers.lock();
            cancellers.retain(|_, canceller| !canceller.is_cancelled());
            cancellers.extend(call.id().map(|id| (id_of(id), cancelled.clone())));
            let may_resume = !request.is_from_stdio() && !self.upstream.is_local();
            let place = request
                .session()
                .filter(|_| may_resume)
                .map(|session| (request.agent.clone(), session.to_owned()));
            let (round, reply) = Round::new(request, call, cancelled);
            // It has a task of its own, so that it is seen through even if its client hangs up.
            self.calls.spawn(call::run(self.clone(), agent.clone(), round));
            let reply = async move {
                let reply =
                    proxy.screen(reply.await.unwrap_or_else(|_| Reply::events(stream::empty().boxed())));
                match place {
                    Some((agent, session)) => proxy.replays.record(agent, session, reply),
                    None => reply,
                }
            };
            return reply.boxed();
        }
        if let Some(rest) = self.replays.resume(&request) {
            return async { rest }.boxed();
        }
        async move { proxy.screen(proxy.pass_on(request).await) }.boxed()
    }

    /// Returns when the server is at work on no call.
    pub(crate) async fn wind_down(&self) {
        self.closing.cancel();
        self.calls.close();
        self.calls.wait().await;
    }

    /// Gives the calls that are under way a moment, and then cuts them off.
    pub(crate) async fn stop(&self) {
        _ = timeout(GRACE, self.wind_down()).await;
        self.stop_now().await;
    }

    pub(crate) async fn stop_now(&self) {
        self.stopping.cancel();
        _ = timeout(GRACE, self.wind_down()).await;
        self.upstream.close().await;
    }

    async fn pass_on(&self, request: Request) -> Reply {
        let id = request.message().and_then(Message::id).cloned();
        self.upstream.send(request).await.unwrap_or_else(|failure| {
            let text =
                format!("the MCP server {} can't be used: {}", self.settings.name, failure.into_cause());
            tracing::warn!("{text}");
            // A client gives up its whole session for an HTTP error, and only this request for one of JSON-RPC.
            let status = if id.is_some() { StatusCode::OK } else { StatusCode::BAD_GATEWAY };
            Reply::message(status, Message::error(id.as_ref(), INTERNAL_ERROR, &text))
        })
    }

    fn screen(self: &Arc<Self>, mut reply: Reply) -> Reply {
        let proxy = self.clone();
        reply.body = match reply.body {
            Body::Whole(text) => Body::Whole(self.screen_text(text)),
            Body::Events(events) => {
                let screened = events.map(move |mut event| {
                    event.data = event.data.map(|text| proxy.screen_text(text));
                    event
                });
                Body::Events(screened.boxed())
            }
        };
        reply
    }

    /// Takes out of a server's message its credentials, and the tools that are not offered.
    fn screen_text(&self, mut text: String) -> String {
        if text.contains("list_changed") {
            self.catalog.forget();
        }
        if !self.settings.tool.only.is_empty()
            && let Ok(mut message) = Message::parse(&text)
            && let Some(tools) =
                message.json.pointer_mut("/result/tools").and_then(|tools| tools.as_array_mut())
        {
            tools.retain(|tool| self.settings.tool.offers(tool["name"].as_str().unwrap_or_default()));
            text = message.json.to_string();
        }
        self.secrets.blank_message(text)
    }
}
