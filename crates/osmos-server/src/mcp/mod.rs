//! MCP on streamable HTTP. It keeps no session, so a client goes on across a restart.

mod call;
mod medium;
mod post;
mod tools;

use std::sync::Arc;

use axum::{
    body::Body,
    extract::Request,
    http::request::Parts,
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use osmos_model::{
    limits,
    mcp::{WITH_TOOLS_ALONE, instructions},
};
use osmos_node::Caller;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};

use crate::{
    body::Bytes,
    wire::{Bearer, Problem},
};

pub(crate) const PATH: &str = "/v1/spaces/{space}/mcp";

struct Door(Caller);

pub(crate) fn only_reads(tool: &str) -> bool {
    tools::find(tool).is_ok_and(osmos_tools::Tool::only_reads)
}

pub(crate) async fn serve(Bearer(caller): Bearer, parts: Parts, Bytes(mut body): Bytes) -> Response {
    if let Err(refusal) = caller.refuse_if_for_metrics() {
        return Problem::from(refusal).into_response();
    }
    let mut request = Request::from_parts(parts, Body::from(body.take()));
    // Every reply is JSON, so a client that leaves streams out of `Accept` is served too.
    request
        .headers_mut()
        .insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    // As on every route, a body is JSON whatever its type says.
    request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    // Any name may lead to this server, but only a page from the same machine may call it.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(limits::REQUEST_BYTES)
        .disable_allowed_hosts()
        .with_allowed_origins(["http://localhost:*", "http://127.0.0.1:*", "http://[::1]:*"]);
    let door = move || Ok(Door(caller.clone()));
    let service = StreamableHttpService::new(door, Arc::new(NeverSessionManager::default()), config);
    service.handle(request).await.map(Body::new)
}

impl ServerHandler for Door {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("osmos", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions(WITH_TOOLS_ALONE))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let types = self.0.types().map_err(|refusal| ErrorData::invalid_request(refusal.to_text(), None))?;
        let mut list = ListToolsResult::with_all_items(tools::offered(&types));
        list.ttl_ms = Some(60_000);
        list.cache_scope = Some(CacheScope::Private);
        Ok(list)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = tools::find(&request.name)
            .map_err(|refusal| ErrorData::invalid_params(refusal.to_text(), None))?;
        let outcome = context.ct.run_until_cancelled(call::answer(
            &self.0,
            tool,
            request.arguments.unwrap_or_default(),
        ));
        let result = serde_json::from_value::<CallToolResult>(outcome.await.unwrap_or_default().to_result());
        result.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}
