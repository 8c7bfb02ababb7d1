//! What the server says of its tools. A client need not list them before it calls one, so the guard asks for itself.

use std::{
    sync::{Arc, Once},
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, HeaderName};
use osmos_model::{body, suggest, team::Tool, text::quoted};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    exchange::{Request, header_value},
    message::Message,
    upstream::Upstream,
};

/// A server may be replaced by one whose tools do more.
const FRESH: Duration = Duration::from_secs(60);
const PAGES: usize = 1_000;

pub(crate) struct Catalog {
    listed: Mutex<Option<(Instant, Arc<Vec<Value>>)>>,
    warned: Once,
}

impl Catalog {
    pub(crate) fn new() -> Self {
        Self { listed: Mutex::default(), warned: Once::new() }
    }

    /// The description of the tool that `call` names. It is null if the server gives none.
    pub(crate) async fn describe(
        &self,
        upstream: &Upstream,
        settings: &Tool,
        request: &Request,
        call: &Message,
    ) -> Value {
        let find = |tools: &[Value]| tools.iter().find(|tool| tool["name"] == call.params()["name"]).cloned();
        let kept = self.listed.lock().clone().filter(|(at, _)| at.elapsed() < FRESH);
        if let Some(tool) = kept.and_then(|(_, tools)| find(&tools)) {
            return tool;
        }
        let Ok(tools) = list_tools(upstream, request, call).await else { return Value::Null };
        self.warned.call_once(|| {
            if let Some(slip) = misnamed(settings, &tools) {
                tracing::warn!("{slip}");
            }
        });
        let tool = find(&tools);
        *self.listed.lock() = Some((Instant::now(), Arc::new(tools)));
        tool.unwrap_or_default()
    }

    pub(crate) fn forget(&self) {
        *self.listed.lock() = None;
    }
}

/// Asks in the session of `request`, and in the version of `like`.
pub(crate) async fn list_tools(
    upstream: &Upstream,
    request: &Request,
    like: &Message,
) -> Result<Vec<Value>, String> {
    let mut tools = Vec::new();
    let mut params = json!({});
    for _ in 0..PAGES {
        let page = upstream.ask(request.with(like.aside("tools/list", params))).await?;
        tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
        match page["nextCursor"].as_str() {
            Some(cursor) if !cursor.is_empty() => params = json!({"cursor": cursor}),
            _ => break,
        }
    }
    Ok(tools)
}

/// Says so if the team file names a tool that the server lacks.
pub(crate) fn misnamed(settings: &Tool, tools: &[Value]) -> Option<String> {
    let names = || tools.iter().filter_map(|tool| tool["name"].as_str());
    let missing = settings.named().find(|named| names().all(|name| name != *named))?;
    let hint = suggest::hint(missing, "tools", names());
    Some(format!("the team file names the tool {}, and the server has none; {hint}", quoted(missing)))
}

pub(crate) fn is_marked_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

/// Over HTTP, a stateless call repeats in its headers the arguments that its tool's schema marks.
pub(crate) fn add_argument_headers(schema: &Value, arguments: &Value, headers: &mut HeaderMap) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let value = &arguments[name];
        let header = property["x-mcp-header"].as_str().filter(|_| !value.is_null());
        if let Some(Ok(header)) = header.map(|header| HeaderName::try_from(format!("mcp-param-{header}"))) {
            headers.insert(header, header_value(&body::text_of(value)));
        }
        add_argument_headers(property, value, headers);
    }
}
