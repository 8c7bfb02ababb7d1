//! The relay as an MCP server.

use std::{collections::VecDeque, sync::Arc};

use osmos_model::{
    Code, Refusal,
    mcp::{self, Outcome},
};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam,
        Implementation, ListToolsResult, PaginatedRequestParams, RequestId, ServerCapabilities, ServerConfig,
    },
    service::{NotificationContext, RequestContext},
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Call, Options, Relay};
use crate::{
    Result,
    link::{Link, Tie, name_for_thread},
};

/// Results that a client may yet say it has given up on.
const RECENT: usize = 16;

/// How an agent takes part, where its hooks brief it and hold its files.
const WITH_HOOKS: &str = "\
- You are briefed as you work, and the files that you edit are held for you. If an edit is stopped, never work around that.
- When you are asked to work on the team's tasks: `take_task`, do it, commit, `finish_task`, and go on until none is left. Split work with `add_task`.
- To wait for a reply or a file, end your turn: you get another when it comes.";
/// The same, where the run's prompt says the rest.
const IN_A_RUN: &str = "- Your task is taken for you. If an edit is stopped, never work around that.";

/// These clients give their models a structured result as JSON, with each quote and line break in it escaped again.
const TEXT_ONLY: [&str; 4] = ["claude-code", "codex", "gemini", "opencode"];

struct Server {
    relay: Arc<Relay>,
    /// `None` where Osmos is not in use.
    instructions: Option<String>,
    sent: Mutex<VecDeque<(RequestId, Link, Vec<String>)>>,
}

/// Serves stdin until it closes.
pub async fn serve(options: Options) -> Result {
    let relay = Relay::new(options).await?;
    let given = Link::given(&relay.project).await;
    let is_in_use = relay.project.is_set_up() || !matches!(given, Ok(None));
    let way = match given {
        Ok(Some(Link { tie: Tie::Run, .. })) => IN_A_RUN,
        Ok(_) | Err(_) if relay.who.client.is_some() => WITH_HOOKS,
        Ok(_) | Err(_) => mcp::WITH_TOOLS_ALONE,
    };
    let instructions = is_in_use.then(|| mcp::instructions(way));
    let _pin = if relay.project.is_set_up() { Some(crate::daemon::pin(&relay.project).await?) } else { None };
    let server = Server { relay: relay.clone(), instructions, sent: Mutex::default() };
    let serving = async {
        let hint = "this command is for an MCP client to start; `osmos setup` tells yours to";
        match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => Ok(_ = running.waiting().await),
            Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(Refusal::invalid(format!("no MCP session began: {error}"), hint)),
        }
    };
    tokio::select! {
        served = serving => served,
        () = relay.keep_alive() => Ok(()),
        () = relay.merge_when_accepted() => Ok(()),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("osmos", env!("CARGO_PKG_VERSION")));
        match &self.instructions {
            Some(instructions) => info.with_instructions(instructions),
            None => info,
        }
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        let tools =
            self.relay.tools().await.map_err(|refusal| ErrorData::internal_error(refusal.to_text(), None))?;
        let mut list = ListToolsResult::with_all_items(typed(tools.into())?);
        list.ttl_ms = Some(60_000);
        list.cache_scope = Some(CacheScope::Private);
        Ok(list)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        let meta = serde_json::to_value(&context.meta).unwrap_or_default();
        let session = meta["sessionId"].as_str();
        let thread = meta["threadId"].as_str();
        let mut call = Call {
            tool: request.name.into(),
            args: request.arguments.unwrap_or_default(),
            session: session.map(str::to_owned),
            id: meta["claudecode/toolUseId"].as_str().map(str::to_owned),
        };
        if let Some(thread) =
            thread.filter(|_| session.is_some() && thread != session && call.subagent().is_empty())
        {
            call.args.insert("as".into(), name_for_thread(thread).into());
        }

        let named = meta["io.modelcontextprotocol/clientInfo"]["name"].as_str().map(str::to_owned);
        let named =
            named.or_else(|| Some(context.peer.peer_info()?.client_info.name.clone())).unwrap_or_default();

        let outcome = match context.ct.run_until_cancelled(self.relay.call(&mut call)).await {
            Some(Ok((link, mut outcome))) => {
                let receipts = self.relay.keep_receipts(&link, &call, &mut outcome).await.unwrap_or_default();
                let mut sent = self.sent.lock();
                sent.push_front((context.id, link, receipts));
                sent.truncate(RECENT);
                outcome
            }
            Some(Err(refusal)) if refusal.code == Code::NotFound => {
                return Err(ErrorData::invalid_params(refusal.detail, None));
            }
            Some(Err(refusal)) => refusal.into(),
            None => Outcome::default(),
        };
        let mut result: CallToolResult = typed(outcome.to_result())?;
        if TEXT_ONLY.iter().any(|client| named.starts_with(client)) {
            result.structured_content = None;
            // Gemini CLI puts an error in JSON too, and Claude Code has its model correct the call.
            if named.starts_with("gemini") || outcome.code == Some(Code::NothingReady) {
                result.is_error = Some(false);
            }
        }
        Ok(result.into())
    }

    async fn on_cancelled(&self, cancelled: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        let lost =
            self.sent.lock().iter().find(|(id, ..)| Some(id) == cancelled.request_id.as_ref()).cloned();
        if let Some((_, link, receipts)) = lost {
            self.relay.drop_receipts(&link, &receipts).await;
        }
    }
}

fn typed<T: DeserializeOwned>(json: Value) -> std::result::Result<T, ErrorData> {
    serde_json::from_value(json).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}
