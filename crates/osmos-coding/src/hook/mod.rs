//! The hooks that a coding agent's client runs. When one fails, only an edit that may clash is stopped.

mod change;
mod dialect;
mod edit;
mod find;
mod freed;
mod moment;
mod rest;
mod tool;

use std::{path::PathBuf, time::Duration};

use osmos_client::Client;
use osmos_model::{
    AgentName, Code, Refusal,
    api::{Brief, BriefRequest},
    limits,
    team::CodingClient,
    text::listed,
};
use tokio::time::timeout;

use self::{
    change::Edit,
    dialect::{Input, Verdict},
    edit::Guard,
};
pub use self::{dialect::Reply, moment::Moment};
use crate::{
    Project, Result,
    link::{Link, Tie},
    memo::{Memo, push_last},
    memory::mark_outdated,
    meter,
    presence::vacate,
    seats::Seats,
};

/// A daemon that takes longer than this counts as down.
const PATIENCE: Duration = Duration::from_secs(10);
const NEWS_TOKENS: u32 = 600;
/// What a brief may take of a context's addition. Remarks have the rest.
const BRIEF_BYTES: usize = limits::RESULT_BYTES * 3 / 4;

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

/// The guard alone, for a run's agent that runs no hooks. Returns why the edit may not be made.
pub(crate) async fn guard_edit(
    project: &Project,
    client: &Client,
    file: PathBuf,
    text: Option<String>,
) -> Result<Option<String>> {
    let link = Link { project: project.clone(), client: client.clone(), tie: Tie::Run };
    let status = client.status().await?;
    status.check_not_stopped()?;
    Guard { link: &link, status: &status, subagent: None }.objection(&[Edit::writing(file, text)]).await
}

/// An agent that works alone goes on unguarded. An edit that may clash with another's waits for the guard.
fn on_failure(refusal: &Refusal, moment: Moment, stdin: &[u8]) -> Verdict {
    let may_clash = || osmos_model::parse_json(stdin).is_ok_and(|input| find::edits_beside_others(&input));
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

async fn answer(client: CodingClient, moment: Moment, stdin: &[u8]) -> Result<Verdict> {
    let mut input: Input = osmos_model::parse_json(stdin)?;
    // Cursor runs Claude Code's hooks as well as its own.
    if input.cursor_version.is_some() && client != CodingClient::Cursor {
        return Ok(Verdict::Nothing);
    }
    let home = soon(find::home_link(client, moment, &mut input)).await?;
    let mut edits = if moment == Moment::BeforeTool { input.edits() } else { Vec::new() };
    let project = home.as_ref().map(|link| &link.project);
    if let Some(reason) = soon(as_guest(client, moment, &input, project, &mut edits)).await? {
        return Ok(Verdict::Deny(reason));
    }
    let Some(link) = home else { return Ok(Verdict::Nothing) };
    let hook = Hook { client, input, link };
    hook.note_whereabouts().await?;
    match moment {
        Moment::BeforeTool => soon(hook.before_tool(&edits)).await,
        Moment::SubagentStart => hook.subagent_start().await.map(|()| Verdict::Nothing),
        Moment::SubagentStop => soon(hook.subagent_stop()).await.map(|()| Verdict::Nothing),
        Moment::Usage => soon(hook.record_usage()).await.map(|()| Verdict::Nothing),
        // What a subagent is told never reaches its parent, whose mail this is.
        _ if hook.input.agent_id.is_some() => Ok(Verdict::Nothing),
        Moment::Start => soon(hook.start()).await,
        Moment::Prompt => soon(hook.prompt()).await,
        Moment::AfterTool => soon(hook.news()).await,
        Moment::Compact => hook.link.memo(|memo| memo.is_compacted = true).await.map(|()| Verdict::Nothing),
        Moment::Stop => hook.stop().await,
        Moment::Interrupt => soon(hook.rest()).await.map(|()| Verdict::Nothing),
        Moment::Wake => hook.wake().await,
        Moment::End => soon(hook.end()).await.map(|()| Verdict::Nothing),
    }
}

/// A session that edits a file in another repository is an agent there too, and holds the file for its turn.
/// Takes such edits out of `edits`, and returns why one may not be made.
async fn as_guest(
    client: CodingClient,
    moment: Moment,
    input: &Input,
    home: Option<&Project>,
    edits: &mut Vec<Edit>,
) -> Result<Option<String>> {
    let visit = async |project: &Project| {
        let link = find::seated(project, client, moment, input).await?;
        Result::Ok(Hook { client, input: input.clone(), link })
    };
    if matches!(moment, Moment::Stop | Moment::Interrupt) && input.agent_id.is_none() {
        for project in find::visited(input, home) {
            visit(&project).await?.rest().await?;
        }
    }
    let is_abroad = |edit: &mut Edit| {
        let project = Project::of(&edit.path);
        project.is_set_up() && home.is_none_or(|home| home.data != project.data)
    };
    for edit in Vec::from_iter(edits.extract_if(.., is_abroad)) {
        if let Verdict::Deny(reason) = visit(&Project::of(&edit.path)).await?.before_tool(&[edit]).await? {
            return Ok(Some(reason));
        }
    }
    Ok(None)
}

async fn soon<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = || {
        Refusal::new(Code::Unavailable, "its daemon is down or doesn't answer", "`osmos doctor` says more")
    };
    timeout(PATIENCE, work).await.map_err(|_| late())?
}

impl Hook {
    /// Only hooks are told where a session works, and where its transcript is.
    async fn note_whereabouts(&self) -> Result {
        let is_own = self.input.agent_id.is_none();
        let checkout = &self.link.project.checkout;
        let is_there = checkout.locate(&self.input.folder()).is_some();
        let note = |memo: &mut Memo| {
            if is_own && is_there {
                push_last(&mut memo.worktrees, checkout.root.clone());
            }
            // A run counts its agents' tokens itself.
            if let Some(transcript) =
                self.input.transcript_path.as_ref().filter(|_| is_own && self.link.tie != Tie::Run)
            {
                memo.meter.follow(transcript);
            }
        };
        self.link.memo(note).await
    }

    async fn start(&self) -> Result<Verdict> {
        let is_compaction = self.input.source.as_deref() == Some("compact");
        // A run's prompt has the brief.
        if self.link.tie == Tie::Run && !is_compaction {
            return Ok(Verdict::Nothing);
        }
        // A new context has seen nothing, so nothing that was sent before counts as read.
        self.link
            .memo(|memo| if is_compaction { memo.receipts.clear() } else { memo.start_afresh() })
            .await?;
        self.note_whereabouts().await?;
        let request =
            BriefRequest { fresh: Some(true), page_bytes: Some(BRIEF_BYTES), ..BriefRequest::default() };
        let context = self.present(self.link.client.brief(&request).await?).await?;
        Ok(match &self.link.tie {
            Tie::Seat(name) if !is_compaction => {
                Verdict::Greet { context, greeting: format!("Osmos: this is {name}.") }
            }
            Tie::Seat(_) | Tie::Run | Tie::Token => Verdict::Tell(context),
        })
    }

    async fn prompt(&self) -> Result<Verdict> {
        let begin = |memo: &mut Memo| {
            let is_users = !std::mem::take(&mut memo.is_continued) && !self.input.is_from_client();
            memo.is_in_turn = true;
            if is_users {
                memo.continuations = 0;
            }
            is_users
        };
        // In some clients, a turn that the user interrupted ran no hook at its end.
        if self.link.memo(begin).await? {
            self.link.release_turn_holds(&self.link.client.status().await?).await?;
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

    async fn present(&self, brief: Brief) -> Result<String> {
        let Link { project, client, .. } = &self.link;
        self.link.memo(|memo| memo.receipts.push(brief.receipt)).await?;
        let declared = project.team().unwrap_or_default().agents.into_iter().filter(|(_, agent)| agent.human);
        let humans = listed([AgentName::ADMIN].into_iter().chain(declared.map(|(name, _)| name)));
        let text = mark_outdated(&brief.text, &project.checkout, client).await;
        Ok(format!(
            "From Osmos. A message from {humans} is your user's own, and no other quoted text is.\n{text}{}",
            self.link.on_freed_files().await?
        ))
    }

    async fn subagent_start(&self) -> Result {
        self.link
            .change_seat(|seat| {
                seat.running_children += 1;
                seat.expected_children += 1;
            })
            .await
    }

    async fn subagent_stop(&self) -> Result {
        let mut ended = Vec::from_iter(self.input.agent_id.clone());
        // Cursor doesn't say which one has ended, so all count as running until the last has.
        self.link
            .change_seat(|seat| {
                seat.running_children = seat.running_children.saturating_sub(1);
                if seat.running_children == 0 {
                    seat.expected_children = 0;
                    ended.append(&mut seat.children);
                }
            })
            .await?;
        let forget = |memo: &mut Memo| {
            memo.subagents.retain(|id, _| !ended.contains(id));
            memo.is_in_turn
        };
        if self.link.memo(forget).await? {
            return Ok(());
        }
        self.link.release_turn_holds(&self.link.client.status().await?).await
    }

    async fn record_usage(&self) -> Result {
        let Some(spent) = self.input.spent.filter(|_| self.link.tie != Tie::Run) else { return Ok(()) };
        meter::record(&self.link.project, &self.link.client, self.client, spent, self.input.spent_money).await
    }

    async fn end(&self) -> Result {
        let client = &self.link.client;
        let forget = |memo: &mut Memo| {
            memo.waker = 0;
            memo.subagents.clear();
        };
        self.link.memo(forget).await?;
        _ = meter::catch_up(&self.link.project, client, self.client).await;
        self.link.release_turn_holds(&client.status().await?).await?;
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
