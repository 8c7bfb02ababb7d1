//! Many agents, on streamable HTTP. Each sends its own token, and none learns the server's.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header},
    response::{
        IntoResponse, Response,
        sse::{Event, KeepAlive, Sse},
    },
    routing::get,
    serve::ListenerExt,
};
use futures_util::StreamExt;
use osmos_client::{Client, is_loopback};
use osmos_model::{Code, Digest, Refusal, limits};
use parking_lot::Mutex;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Settings,
    admit::Agent,
    exchange::{Body, LAST_EVENT, Reply, Request, Verb},
    message::{INVALID_REQUEST, Message},
    proxy::Proxy,
    upstream::Clients,
};

/// The medium checks the token of each call. For other requests, a check lasts this long.
const CHECKED: Duration = Duration::from_secs(5);
const CHECK_WAIT: Duration = Duration::from_secs(3);

struct Door {
    proxy: Arc<Proxy>,
    /// The way to the medium and to the one space that is served. It has no token.
    medium: Client,
    /// By the hashes of their tokens, each with when that was last checked.
    agents: Mutex<HashMap<Digest, (Arc<Agent>, Instant)>>,
}

/// Serves until `stop`. `ready` is called once it does.
pub async fn serve_http(
    settings: Settings,
    medium: Client,
    listener: TcpListener,
    ready: impl FnOnce(),
    stop: CancellationToken,
) -> Result<(), Refusal> {
    let proxy = Proxy::new(settings, Clients::Many)?;
    let door = Arc::new(Door { proxy: proxy.clone(), medium, agents: Mutex::default() });
    let router = Router::new().route("/healthz", get("ok")).fallback(serve).with_state(door);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    ready();
    // Connections that are open go on, so the calls under way can still be answered.
    stop.run_until_cancelled(axum::serve(listener, router).into_future()).await;
    proxy.stop().await;
    Ok(())
}

async fn serve(State(door): State<Arc<Door>>, request: axum::extract::Request) -> Response {
    match door.take(request).await {
        Ok((agent, request)) => into_response(door.proxy.handle(&agent, request).await),
        Err(refusal) => {
            let status = match refusal.code {
                Code::Invalid => StatusCode::BAD_REQUEST,
                code => StatusCode::from_u16(code.http_status()).unwrap_or(StatusCode::BAD_REQUEST),
            };
            let text = format!("{}; {}", refusal.detail, refusal.hint);
            let mut reply = Reply::message(status, Message::error(None, INVALID_REQUEST, &text));
            if status == StatusCode::UNAUTHORIZED {
                reply.headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            }
            into_response(reply)
        }
    }
}

impl Door {
    async fn take(&self, request: axum::extract::Request) -> Result<(Arc<Agent>, Request), Refusal> {
        let (parts, body) = request.into_parts();
        // A client that is refused looks for OAuth there.
        if parts.uri.path().starts_with("/.well-known/") {
            return Err(Refusal::new(Code::NotFound, "the guard has no OAuth", "send your token of Osmos"));
        }
        if parts.headers.get(header::ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(is_loopback)) {
            return Err(Refusal::new(
                Code::Denied,
                "this request is from another site's page",
                "use an MCP client",
            ));
        }
        let token = bearer_token(&parts.headers).ok_or_else(|| {
            Refusal::new(Code::Unauthenticated, "there is no token", "send `Authorization: Bearer TOKEN`")
        })?;
        let hash = Digest::of(token.as_bytes());
        let agent = self.agent(hash, token).await?;

        let verb = match parts.method {
            Method::GET => Verb::Listen,
            Method::DELETE => Verb::EndSession,
            Method::POST => {
                let hint = format!("send at most {} bytes", limits::REQUEST_BYTES);
                let bytes = axum::body::to_bytes(body, limits::REQUEST_BYTES).await;
                let bytes =
                    bytes.map_err(|_| Refusal::new(Code::TooLarge, "this message is too large", hint))?;
                let message = Message::from_client(&bytes);
                Verb::Post(message.map_err(|cause| Refusal::invalid(cause, "nothing was passed on"))?)
            }
            _ => return Err(Refusal::invalid("MCP has no such method", "use POST")),
        };
        let kept = parts.headers.iter().filter(|(name, _)| is_passed_on(name));
        let mut headers: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        if matches!(verb, Verb::Post(_)) {
            // With another charset, the server might read other words than we have.
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        Ok((agent, Request { agent: hash.to_string(), headers, verb }))
    }

    /// While the medium is down, an agent that it has vouched for can still list and read. Its calls are refused.
    async fn agent(&self, hash: Digest, token: &str) -> Result<Arc<Agent>, Refusal> {
        let known = self.agents.lock().get(&hash).cloned();
        if let Some((agent, _)) = known.as_ref().filter(|(_, checked)| checked.elapsed() < CHECKED) {
            return Ok(agent.clone());
        }
        let client = self.medium.with_token(token);
        let checked = timeout(CHECK_WAIT, client.status()).await;
        match checked.map_or(Err(Code::Unavailable), |status| status.map_err(|error| error.code())) {
            Ok(_) => {}
            Err(Code::Unavailable) if known.is_some() => {}
            Err(Code::Unavailable) => {
                let detail = "Osmos can't be reached, so this token can't be checked";
                return Err(Refusal::new(Code::Unavailable, detail, "try again later"));
            }
            Err(_) => {
                self.agents.lock().remove(&hash);
                let detail = format!("this is no agent's token in the space {}", client.space());
                return Err(Refusal::new(
                    Code::Unauthenticated,
                    detail,
                    "the admin makes one with `osmos token AGENT`",
                ));
            }
        }
        let mut agents = self.agents.lock();
        let (agent, checked) =
            agents.entry(hash).or_insert_with(|| (Arc::new(Agent::new(client)), Instant::now()));
        *checked = Instant::now();
        Ok(agent.clone())
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

fn is_passed_on(name: &HeaderName) -> bool {
    let tracing = ["traceparent", "tracestate"];
    name.as_str().starts_with("mcp-")
        || [header::ACCEPT, LAST_EVENT].contains(name)
        || tracing.contains(&name.as_str())
}

fn into_response(Reply { status, headers, body }: Reply) -> Response {
    match body {
        Body::Whole(text) => (status, headers, axum::body::Body::from(text)).into_response(),
        Body::Events(events) => {
            let events = events.map(|event| Ok::<_, Infallible>(into_event(event)));
            (status, headers, Sse::new(events).keep_alive(KeepAlive::default())).into_response()
        }
    }
}

fn into_event(sse_stream::Sse { event: name, data, id, retry }: sse_stream::Sse) -> Event {
    let mut event = Event::default();
    if let Some(name) = name {
        event = event.event(name);
    }
    if let Some(id) = id.filter(|id| !id.contains('\0')) {
        event = event.id(id);
    }
    if let Some(retry_ms) = retry {
        event = event.retry(Duration::from_millis(retry_ms));
    }
    match data {
        // The event that lets a client resume has an id and empty data, which would be left out.
        Some(data) if data.is_empty() => event.data(" "),
        Some(data) => event.data(data),
        None => event,
    }
}
