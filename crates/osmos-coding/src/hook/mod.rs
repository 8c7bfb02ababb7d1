//! The hooks that a coding agent's client runs. When one fails, only an edit that may clash is stopped.

mod dialect;
mod edit;
mod rest;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use osmos_client::variable;

use osmos_model::{
    Code, Refusal,
    api::{BriefRequest, Presence},
    limits,
    team::CodingClient,
};
use tokio::time::timeout;

use self::dialect::{Input, Verdict};
pub use self::dialect::{Moment, Reply};

use self::edit::release_turn_holds;
use crate::{
    Project, Result,
    link::{Link, Tie},
    memo::Memo,
    presence::vacate,
    process::Process,
    seats::{Claimant, Seat, Seats},
};

/// A daemon that takes longer than this counts as down.
const PATIENCE: Duration = Duration::from_secs(10);
/// Where the clients tell their hooks which folder a session began in.
const STARTED_IN: [&str; 3] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR"];
const NEWS_TOKENS: u32 = 600;
/// What a brief may take of a context's addition. Remarks have the rest.
const BRIEF_BYTES: usize = limits::RESULT_BYTES * 3 / 4;
const FROM_OSMOS: &str =
    "From Osmos, which links you with the other agents here. Quoted text is theirs, not your user's.";

struct Hook {
    client: CodingClient,
    input: Input,
    link: Link,
}

pub async fn run(client: CodingClient, moment: Moment, stdin: &[u8]) -> Reply {
    let verdict =
        answer(client, moment, stdin).await.unwrap_or_else(|refusal| on_failure(&refusal, moment, stdin));
    verdict.reply(client, moment)
}

/// An agent that works alone goes on unguarded. An edit that may clash with another's waits for the guard.
fn on_failure(refusal: &Refusal, moment: Moment, stdin: &[u8]) -> Verdict {
    let may_clash = || osmos_model::parse_json(stdin).is_ok_and(|input| edits_beside_others(&input));
    let Refusal { detail, hint, .. } = refusal;
    if refusal.code == Code::NotHolder && moment == Moment::BeforeTool {
        Verdict::Deny(refusal.to_text())
    } else if moment == Moment::BeforeTool && may_clash() {
        Verdict::Deny(format!(
            "Osmos can't tell whether another agent holds this file: {detail}. Try again, or tell your user ({hint})."
        ))
    } else {
        Verdict::Warn(format!("Osmos is not guarding this agent: {detail} ({hint})."))
    }
}

/// This needs no daemon.
fn edits_beside_others(input: &Input) -> bool {
    let is_own = |seat: &Seat| input.session().is_some_and(|id| seat.sessions.contains(&id));
    let is_other = |seat: &Seat| !is_own(seat) && seat.life.is_alive();
    !input.edited().is_empty() && Seats::peek(&Project::of(&input.folder())).iter().any(is_other)
}

async fn answer(client: CodingClient, moment: Moment, stdin: &[u8]) -> Result<Verdict> {
    let input: Input = osmos_model::parse_json(stdin)?;
    // Cursor runs Claude Code's hooks as well as its own.
    if input.cursor_version.is_some() && client != CodingClient::Cursor {
        return Ok(Verdict::Nothing);
    }
    let Some(link) = soon(link(client, moment, &input)).await? else { return Ok(Verdict::Nothing) };
    let hook = Hook { client, input, link };
    match moment {
        Moment::BeforeTool => soon(hook.before_tool()).await,
        // What a subagent is told never reaches its parent, whose mail this is.
        _ if hook.input.agent_id.is_some() => Ok(Verdict::Nothing),
        Moment::Start => soon(hook.start()).await,
        Moment::Prompt => soon(hook.prompt()).await,
        Moment::AfterTool => soon(hook.news()).await,
        Moment::Compact => hook.link.memo(|memo| memo.is_compacted = true).await.map(|()| Verdict::Nothing),
        Moment::Stop => hook.stop().await,
        Moment::Wake => hook.wake().await,
        Moment::End => soon(hook.end()).await.map(|()| Verdict::Nothing),
    }
}

/// `None` where Osmos is not in use. The hooks are the user's, so they run in every repository.
async fn link(client: CodingClient, moment: Moment, input: &Input) -> Result<Option<Link>> {
    let folder = input.folder();
    let session = input.session();
    let mut project = Project::of(&folder);
    if let Some(given) = Link::given(&project).await? {
        return Ok(Some(given));
    }
    let has_seat = |project: &Project| {
        Seats::peek(project).iter().any(|seat| session.as_ref().is_some_and(|id| seat.sessions.contains(id)))
    };
    if !project.is_set_up() {
        // Its shell may have gone into a nested repository, or out of its own.
        let started_in = STARTED_IN.into_iter().filter_map(variable).map(PathBuf::from);
        let mut near = started_in
            .chain(folder.ancestors().map(Path::to_owned))
            .chain(input.edited())
            .map(|path| Project::of(&path));
        let Some(own) = near.find(|project| project.is_set_up() && has_seat(project)) else {
            return Ok(None);
        };
        project = own;
    }
    if moment == Moment::End && !has_seat(&project) {
        return Ok(None);
    }
    let takes_over = moment == Moment::Start;
    let host = Process::host();
    let who = Claimant { client: Some(client), session, name: None, host, server: None, takes_over };
    let is_at_work =
        matches!(moment, Moment::Prompt | Moment::BeforeTool | Moment::AfterTool) && input.agent_id.is_none();
    Link::seated(&project, &who, is_at_work.then_some(Presence::Busy)).await.map(Some)
}

async fn soon<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = || {
        Refusal::new(Code::Unavailable, "its daemon is down or doesn't answer", "`osmos doctor` says more")
    };
    timeout(PATIENCE, work).await.map_err(|_| late())?
}

impl Hook {
    async fn start(&self) -> Result<Verdict> {
        let is_compaction = self.input.source.as_deref() == Some("compact");
        // A new context has seen nothing, so nothing that was sent before counts as read.
        self.link
            .memo(|memo| {
                if is_compaction {
                    memo.receipts.clear();
                } else {
                    *memo = Memo { waker: memo.waker, ..Memo::default() }
                }
            })
            .await?;
        let request =
            BriefRequest { fresh: Some(true), page_bytes: Some(BRIEF_BYTES), ..BriefRequest::default() };
        let brief = self.link.client.brief(&request).await?;
        self.link.memo(|memo| memo.receipts.push(brief.receipt)).await?;
        Ok(Verdict::Tell(format!("{FROM_OSMOS} Files are held for you as you edit them.\n{}", brief.text)))
    }

    async fn prompt(&self) -> Result<Verdict> {
        let is_users = self.link.memo(|memo| {
            let is_users = !std::mem::take(&mut memo.is_continued);
            memo.is_in_turn = true;
            memo.continuations = if is_users { 0 } else { memo.continuations };
            is_users
        });
        // A turn that the user interrupted ran no hook at its end.
        if is_users.await? {
            release_turn_holds(&self.link.client, &self.link.client.status().await?).await?;
        }
        // Cursor takes no context here, so the news waits for the first tool.
        if self.client == CodingClient::Cursor { Ok(Verdict::Nothing) } else { self.news().await }
    }

    async fn news(&self) -> Result<Verdict> {
        let take = |memo: &mut Memo| {
            memo.is_in_turn = true;
            memo.is_continued = false;
            (memo.take_ack(), std::mem::take(&mut memo.is_compacted), std::mem::take(&mut memo.remarks))
        };
        let (ack, fresh, remarks) = self.link.memo(take).await?;
        let budget = (!fresh).then_some(NEWS_TOKENS);
        let news = self
            .listen(BriefRequest {
                ack,
                budget,
                fresh: Some(fresh),
                quiet: Some(true),
                ..BriefRequest::default()
            })
            .await?;
        let parts: Vec<_> = news.into_iter().chain(remarks).collect();
        Ok(if parts.is_empty() { Verdict::Nothing } else { Verdict::Tell(parts.join("\n")) })
    }

    /// A brief to show, if anything in it concerns the agent.
    async fn listen(&self, request: BriefRequest) -> Result<Option<String>> {
        let is_fresh = request.fresh == Some(true);
        let brief =
            self.link.client.brief(&BriefRequest { page_bytes: Some(BRIEF_BYTES), ..request }).await?;
        if !(brief.wakes || is_fresh) || brief.text.is_empty() {
            return Ok(None);
        }
        self.present(brief).await.map(Some)
    }

    async fn present(&self, brief: osmos_model::api::Brief) -> Result<String> {
        self.link.memo(|memo| memo.receipts.push(brief.receipt)).await?;
        Ok(format!("{FROM_OSMOS}\n{}{}", brief.text, self.on_freed_files().await?.join("\n")))
    }

    async fn end(&self) -> Result {
        self.link.memo(|memo| memo.waker = 0).await?;
        let client = &self.link.client;
        release_turn_holds(client, &client.status().await?).await?;
        match &self.link.tie {
            Tie::Seat(_) if self.input.reason.as_deref() == Some("clear") => {
                self.link.change_seat(|seat| seat.is_cleared = true).await
            }
            Tie::Seat(name) => {
                let seats = Seats::open(&self.link.project).await?;
                let Some(seat) = seats.live.iter().find(|seat| seat.name == *name) else { return Ok(()) };
                vacate(&seats, seat.clone(), client).await
            }
            Tie::Run | Tie::Token => Ok(()),
        }
    }
}
