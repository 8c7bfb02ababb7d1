//! One turn of a coding agent that speaks the Agent Client Protocol. The runner is the client, as an editor would be.

mod permission;
mod session;

use std::{collections::VecDeque, time::Duration};

use agent_client_protocol::{
    Agent, ByteStreams, Client, Error, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::{
        ConnectionTo,
        schema::{
            ClientCapabilities, ContentBlock, FileSystemCapabilities, InitializeRequest, McpServer,
            McpServerStdio, NewSessionRequest, PromptRequest, RequestPermissionRequest, SessionId,
            SessionNotification, SetSessionConfigOptionRequest, StopReason, TextContent,
            WriteTextFileRequest,
        },
    },
};
use osmos_model::limits;
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    time::timeout,
};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use self::session::{Incoming, Session};
use crate::{
    desk::Desk,
    headless::Report,
    turn::{ATTEMPTS, Ending, Turn},
};

/// Starts the agent, gives it `prompt`, and serves it until it ends its turn.
pub(crate) async fn converse(turn: &Turn<'_>, desk: &Desk, prompt: &str) -> Result<Report, Ending> {
    let (mut child, group) = turn.start()?;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped")
    };

    // A handler must not hold up the connection, so each only passes its message on.
    let (updates, mut incoming) = unbounded_channel();
    let permissions = updates.clone();
    let writes = updates.clone();
    let mut session = Session::new(turn, desk);
    let connected = Client
        .v1()
        .name("osmos")
        .on_receive_notification(
            async move |notification: SessionNotification, _| {
                _ = updates.send(Incoming::Update(notification.update));
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: RequestPermissionRequest, responder, _| {
                _ = permissions.send(Incoming::Permission(request, responder));
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: WriteTextFileRequest, responder, _| {
                _ = writes.send(Incoming::Write(request, responder));
                Ok(())
            },
            on_receive_request!(),
        )
        .connect_with(
            ByteStreams::new(stdin.compat_write(), stdout.compat()),
            async |agent: ConnectionTo<Agent>| {
                let id = open(&agent, turn, desk).await?;
                work(&agent, &id, prompt, &mut session, &mut incoming).await
            },
        );

    let limit_s = turn.member.agent.timeout_s.unwrap_or(limits::DURATION_S);
    let mut complaint = VecDeque::new();
    let until_it_exits = async {
        turn.relay(stderr, &mut complaint).await;
        child.wait().await
    };
    let failure = tokio::select! {
        biased;
        ended = timeout(Duration::from_secs(limit_s), Box::pin(connected)) => {
            let ended = ended.map_err(|_| Ending::Crashed(format!("was cut off by its `timeout_s` of {limit_s}")))?;
            ended.err().map(|error| error.to_string())
        }
        _ = until_it_exits => Some("it exited in the middle of its turn".to_owned()),
    };
    drop(group);
    let last_words = Vec::from_iter(complaint.iter().map(|line| line.trim())).join(" ");
    let error = failure.map(|failure| turn.redact(format!("{failure} {last_words}")));
    Ok(Report { error, ..session.end() })
}

async fn open(agent: &ConnectionTo<Agent>, turn: &Turn<'_>, desk: &Desk) -> Result<SessionId, Error> {
    let capabilities = ClientCapabilities::new().fs(FileSystemCapabilities::new().write_text_file(true));
    agent
        .send_request(InitializeRequest::new(ProtocolVersion::V1).client_capabilities(capabilities))
        .block_task()
        .await?;

    let folder = desk.worktree.path();
    let osmos = std::env::current_exe().unwrap_or("osmos".into());
    let args = vec!["mcp".into(), "--dir".into(), folder.to_string_lossy().into_owned()];
    let tools = McpServer::Stdio(McpServerStdio::new("osmos", osmos).args(args));
    let id = agent
        .send_request(NewSessionRequest::new(folder).mcp_servers(vec![tools]))
        .block_task()
        .await?
        .session_id;
    if let Some(model) = &turn.member.agent.model {
        agent
            .send_request(SetSessionConfigOptionRequest::new(id.clone(), "model", model.as_str()))
            .block_task()
            .await?;
    }
    Ok(id)
}

/// The protocol gives no reason with a refused permission, and an agent may end its turn at one. So a further prompt says why.
async fn work(
    agent: &ConnectionTo<Agent>,
    id: &SessionId,
    first_prompt: &str,
    session: &mut Session<'_>,
    incoming: &mut UnboundedReceiver<Incoming>,
) -> Result<(), Error> {
    let mut prompt = first_prompt.to_owned();
    for _ in 0..ATTEMPTS {
        let request = PromptRequest::new(id.clone(), vec![ContentBlock::Text(TextContent::new(prompt))]);
        let mut reply = Box::pin(agent.send_request(request).block_task());
        let reply = loop {
            tokio::select! {
                biased;
                Some(message) = incoming.recv() => session.serve(message).await?,
                reply = &mut reply => break reply?,
            }
        };
        while let Ok(message) = incoming.try_recv() {
            session.serve(message).await?;
        }
        session.count(reply.usage);
        let cap = match reply.stop_reason {
            StopReason::EndTurn => None,
            StopReason::MaxTokens => Some("its cap on output tokens"),
            StopReason::MaxTurnRequests => Some("its cap on turns"),
            _ => Some("a refusal or a cancellation"),
        };
        session.report.cut_off = cap.map(str::to_owned);
        prompt = std::mem::take(&mut session.refusals).join("\n");
        if cap.is_some() || prompt.is_empty() {
            return Ok(());
        }
    }
    session.report.cut_off = Some("the cap on refused permissions".into());
    Ok(())
}
