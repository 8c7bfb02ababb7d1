//! An MCP server, on stdio or on streamable HTTP.

use std::{
    process::Stdio,
    sync::{Arc, PoisonError},
    time::Duration,
};

use osmos_client::{cause, http_client, variable};
use osmos_model::{
    Body, Refusal,
    call::CallOutcome,
    suggest,
    team::Tool,
    text::{clip, one_line, quoted},
};
use osmos_repo::{Job, ProcessGroup};
use rmcp::{
    RoleClient,
    model::{CallToolRequestParams, ProtocolVersion},
    service::{ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError},
    transport::{StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig},
};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr},
    sync::Mutex,
    time::timeout,
};

use super::content::output_of;
use crate::{member::Member, output::Output};

/// A server may have to fetch itself before it starts.
const START: Duration = Duration::from_secs(120);
const CAUSE_CHARS: usize = 400;

pub(super) struct Server(Mutex<Link>);

pub(super) struct Listing {
    pub(super) server: Arc<Server>,
    pub(super) tools: Vec<rmcp::model::Tool>,
    pub(super) instructions: Option<String>,
}

struct Link {
    service: RunningService<RoleClient, ()>,
    /// Dropping this ends a server that we started.
    _process: Option<(ProcessGroup, Child)>,
}

impl Server {
    pub(super) async fn start(member: &Member, name: &str, settings: &Tool) -> Result<Listing, Refusal> {
        let failed = |cause: String| {
            let detail =
                format!("the MCP server {name} can't be used: {}", one_line(&clip(&cause, CAUSE_CHARS)));
            Refusal::invalid(detail, "check it, and its entry under [tools]")
        };
        let link = Link::open(member, settings).await.map_err(failed)?;
        let listed = timeout(START, link.service.list_all_tools()).await;
        let listed = listed.map_err(|_| failed("it doesn't list its tools".into()))?;
        let mut tools = listed.map_err(|error| failed(cause(&error)))?;

        if let Some(missing) = settings.named().find(|named| !tools.iter().any(|tool| tool.name == **named)) {
            let hint = suggest::hint(missing, "tools", tools.iter().map(|tool| &*tool.name));
            return Err(failed(format!("it has no tool {}; {hint}", quoted(missing))));
        }
        tools.retain(|tool| settings.offers(&tool.name));
        // The same order at every start keeps the prompt in the provider's cache.
        tools.sort_by(|one, other| one.name.cmp(&other.name));
        let instructions = link.service.peer_info().and_then(|info| info.instructions.clone());
        Ok(Listing { server: Arc::new(Self(Mutex::new(link))), tools, instructions })
    }

    pub(super) async fn revive(&self, member: &Member, settings: &Tool) -> Result<(), Refusal> {
        let mut link = self.0.lock().await;
        if link.service.is_transport_closed() {
            *link = Link::open(member, settings).await.map_err(|cause| {
                let cause = one_line(&clip(&cause, CAUSE_CHARS));
                Refusal::invalid(format!("its server has ended, and won't start: {cause}"), "do without it")
            })?;
        }
        Ok(())
    }

    pub(super) async fn call(&self, name: &str, args: &Body, limit_s: u64) -> Output {
        let request = CallToolRequestParams::new(name.to_owned()).with_arguments(args.clone());
        match timeout(Duration::from_secs(limit_s), self.0.lock().await.service.call_tool(request)).await {
            Ok(Ok(result)) => output_of(&json!(result)),
            Ok(Err(ServiceError::McpError(error))) => {
                let data = error.data.map(|data| format!(" {data}")).unwrap_or_default();
                Output::new(CallOutcome::Failed, format!("It failed: {}{data}", error.message))
            }
            Ok(Err(error)) => Output::unknown(&format!("its server gave no answer ({})", cause(&error))),
            Err(_) => Output::unknown(&format!("it gave no answer in {limit_s} s")),
        }
    }
}

impl Link {
    /// Tries the newest handshake first. Some older servers end at a first request that is not `initialize`, so that
    /// one is tried on a new connection.
    async fn open(member: &Member, settings: &Tool) -> Result<Self, String> {
        let newest = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::V_2025_11_25),
        };
        let either = async {
            match Self::connect(member, settings, newest).await {
                Err(_) => Self::connect(member, settings, ClientLifecycleMode::Initialize).await,
                connected => connected,
            }
        };
        let connected = timeout(START, either).await.unwrap_or(Err("it doesn't answer".into()));
        connected.map_err(|cause| member.secrets().blank(cause))
    }

    async fn connect(
        member: &Member,
        settings: &Tool,
        handshake: ClientLifecycleMode,
    ) -> Result<Self, String> {
        let Some(words) = &settings.mcp else {
            let url = settings.url.as_deref().unwrap_or_default();
            let mut config = StreamableHttpClientTransportConfig::with_uri(url);
            if let Some(name) = &settings.key_env {
                config.auth_header = Some(variable(name).ok_or(format!("{name} is not set"))?);
            }
            let http = http_client(url).map_err(|error| cause(&error))?;
            let transport = StreamableHttpClientTransport::with_client(http, config);
            let service = ().serve_with_lifecycle(transport, handshake).await.map_err(|error| cause(&error))?;
            return Ok(Self { service, _process: None });
        };

        let home = &member.run.plan.folder;
        let secrets = &member.run.plan.workshop.secrets;
        let job = Job {
            words,
            home,
            folder: home,
            limit_s: START.as_secs(),
            secrets,
            given: &settings.secrets,
            variables: &[],
        };
        let spawned =
            job.command().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| job.unstartable(&error).detail)?;
        let group = ProcessGroup::of(&child);
        let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("it has no pipes")?;
        let last_words = Arc::default();
        let listener = tokio::spawn(keep_last_line(child.stderr.take(), Arc::clone(&last_words)));
        match ().serve_with_lifecycle(pipes, handshake).await {
            Ok(service) => Ok(Self { service, _process: Some((group, child)) }),
            Err(error) => {
                _ = timeout(Duration::from_secs(1), listener).await;
                let said = last_words.lock().unwrap_or_else(PoisonError::into_inner);
                Err(if said.is_empty() { cause(&error) } else { format!("it says: {said}") })
            }
        }
    }
}

/// A server that can't start says why on stderr. The pipe is read to its end, or the server would block on it.
async fn keep_last_line(stderr: Option<ChildStderr>, last: Arc<std::sync::Mutex<String>>) {
    let Some(mut stderr) = stderr.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while let Ok(1..) = (&mut stderr).take(64 << 10).read_until(b'\n', &mut line).await {
        if !line.trim_ascii().is_empty() {
            *last.lock().unwrap_or_else(PoisonError::into_inner) =
                String::from_utf8_lossy(line.trim_ascii()).into();
        }
        line.clear();
    }
}
