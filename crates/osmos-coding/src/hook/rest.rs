//! The end of a turn. An agent doesn't stop while mail waits, and is woken by what comes later.

use std::time::Duration;

use osmos_model::{
    Event, Kind, Seq,
    api::{Brief, BriefRequest, Presence, Status},
    body, limits, line,
    medium::Notice,
    team::CodingClient,
    text::clip,
};
use tokio::time::{Instant, sleep};

use super::{BRIEF_BYTES, Hook, Verdict, soon};
use crate::{Result, link::Tie, memo::Memo, presence::is_for_turn, process::Process};

/// Short, so that a hook soon notices that it is no longer wanted.
const POLL_S: f64 = 5.0;
const PAUSE: Duration = Duration::from_millis(500);

impl Hook {
    pub(super) async fn stop(&self) -> Result<Verdict> {
        let client = &self.link.client;
        let ack = self.link.memo(|memo| self.note_end_of_turn(memo)).await?;
        // Claude Code ignores what the hook of a failed turn prints, so no mail may be shown in that.
        let is_aborted = self.input.status.as_ref().is_some_and(|status| status != "completed")
            || self.input.hook_event_name.as_deref() == Some("StopFailure");
        let brief = soon(async { Ok(client.brief(&BriefRequest { ack, ..mail(0.0) }).await?) }).await?;
        if !is_aborted && self.is_worth_a_turn(&brief).await? {
            return self.go_on(self.present(brief).await?).await;
        }
        let status = client.status().await?;
        let has_turns_left = self.link.memo(|memo| memo.continuations < limits::CONTINUATIONS).await?;
        let may_go_on = has_turns_left && !is_aborted && !status.is_stopped();
        if may_go_on && let Some(reminder) = self.reminder().await? {
            return self.go_on(reminder).await;
        }

        if may_go_on && !self.can_be_woken() && !(status.waits_for.is_empty() && status.awaiting.is_empty()) {
            self.link.release_turn_holds(&status).await?;
            self.link.report(Presence::Waiting).await?;
            let deadline = Instant::now() + Duration::from_secs(limits::STOP_WAIT_S);
            let host = Process::host();
            while Instant::now() < deadline && host.is_alive() {
                if let Some(brief) = self.await_mail().await {
                    return self.go_on(self.present(brief).await?).await;
                }
            }
        }
        self.rest().await.map(|()| Verdict::Nothing)
    }

    /// The turn is over, by its own end or by an interrupt.
    pub(super) async fn rest(&self) -> Result {
        self.link.release_turn_holds(&self.link.client.status().await?).await?;
        let end_turn = |memo: &mut Memo| {
            memo.is_in_turn = false;
            memo.is_continued = false;
        };
        self.link.memo(end_turn).await?;
        self.link.report(Presence::Idle).await
    }

    /// Returns the `ack` for what the turn was shown.
    fn note_end_of_turn(&self, memo: &mut Memo) -> Option<String> {
        if let Some(running) = &self.input.background_tasks {
            memo.subagents.retain(|id, _| running.iter().any(|task| task["id"] == **id));
        }
        memo.take_ack()
    }

    /// Another hook wakes Claude Code and OpenCode, and the runner wakes its own agents.
    fn can_be_woken(&self) -> bool {
        let has_waker =
            matches!(self.client, CodingClient::Claude | CodingClient::Opencode) && !is_printing();
        has_waker || self.link.tie == Tie::Run
    }

    /// Listens while the agent is idle, until mail comes, its client ends or a newer hook listens.
    pub(super) async fn wake(&self) -> Result<Verdict> {
        if is_printing() || self.link.tie == Tie::Run {
            return Ok(Verdict::Nothing);
        }
        let me = std::process::id();
        let host = Process::host();
        let begin = |memo: &mut Memo| {
            memo.waker = me;
            memo.is_in_turn |= self.input.hook_event_name.as_deref() == Some("UserPromptSubmit");
        };
        self.link.memo(begin).await?;
        let state = || self.link.memo(|memo| (memo.waker == me, memo.is_in_turn));
        while host.is_alive() && self.link.project.data.exists() {
            match state().await? {
                (false, _) => break,
                (true, true) => sleep(PAUSE).await,
                (true, false) => {
                    if let Some(brief) = self.await_mail().await
                        && state().await? == (true, false)
                    {
                        return self.go_on(self.present(brief).await?).await;
                    }
                }
            }
        }
        Ok(Verdict::Nothing)
    }

    /// Waits a few seconds for mail that is worth a turn. A daemon that is restarting comes back at the same address.
    async fn await_mail(&self) -> Option<Brief> {
        let brief = self.link.client.brief(&mail(POLL_S)).await.ok();
        match brief {
            Some(brief) if self.is_worth_a_turn(&brief).await == Ok(true) => return Some(brief),
            Some(brief) if !brief.wakes => {}
            Some(_) | None => sleep(PAUSE).await,
        }
        None
    }

    /// A human's word always is. Other mail is not while the agent is halted, or has been made to go on too often.
    /// A halt and its end are nothing to an agent that had no work.
    async fn is_worth_a_turn(&self, brief: &Brief) -> Result<bool> {
        if !brief.wakes {
            return Ok(false);
        }
        let client = &self.link.client;
        let status = client.status().await?;
        let mut has_news = brief.events.is_empty();
        let mut has_resume = false;
        for seq in &brief.events {
            let event = client.event(*seq).await?;
            has_resume |= event.kind() == Kind::Resume;
            if matches!(event.kind(), Kind::Halt | Kind::Resume) || is_met_by_resting(&event, &status) {
                continue;
            }
            if status.is_human(&event.from) {
                return Ok(true);
            }
            has_news = true;
        }
        let (continuations, was_halted) =
            self.link.memo(|memo| (memo.continuations, memo.was_halted)).await?;
        if status.is_stopped() || continuations >= limits::CONTINUATIONS {
            return Ok(false);
        }
        let is_worth_it = has_news || (was_halted && has_resume);
        if !is_worth_it {
            client.brief(&BriefRequest { ack: Some(brief.receipt.clone()), ..mail(0.0) }).await?;
        }
        Ok(is_worth_it)
    }

    /// The oldest request that the agent has not answered, and has not been reminded of.
    async fn reminder(&self) -> Result<Option<String>> {
        let owed = self.link.client.inbox().await?;
        let remind = |memo: &mut Memo| {
            let request = owed.iter().find(|request| request.seq > memo.reminded)?;
            memo.reminded = request.seq;
            let Seq(seq) = request.seq;
            let request = clip(&line::whole(request), 600);
            Some(format!(
                "Before you stop: you owe a reply, through Osmos's `send` with reply_to={seq}.\n{request}"
            ))
        };
        self.link.memo(remind).await
    }

    async fn go_on(&self, text: String) -> Result<Verdict> {
        self.link
            .memo(|memo| {
                memo.continuations += 1;
                memo.is_continued = true;
                memo.was_halted = false;
                // What it says next answers this hook, and must not replace the result of its work.
                if self.link.tie == Tie::Run && memo.turn.first_result.is_none() {
                    memo.turn.first_result.clone_from(&self.input.last_assistant_message);
                }
                memo.is_in_turn = true;
            })
            .await?;
        self.link.report(Presence::Busy).await.map(|()| Verdict::GoOn(text))
    }
}

/// Whether `event` only asks for a hold that ends with the turn, or has ended.
fn is_met_by_resting(event: &Event, status: &Status) -> bool {
    let Ok(Notice::Conflict { intent, .. }) = body::read(&event.body) else { return false };
    event.kind() == Kind::Notice && status.own_intents().all(|own| own.seq != intent || is_for_turn(own))
}

fn mail(wait_s: f64) -> BriefRequest {
    BriefRequest {
        only_mail: Some(true),
        wait_s: Some(wait_s),
        page_bytes: Some(BRIEF_BYTES),
        ..BriefRequest::default()
    }
}

/// With `--print`, Claude Code waits for every hook, and ends in place of being idle.
fn is_printing() -> bool {
    osmos_client::variable("CLAUDE_CODE_ENTRYPOINT").as_deref() == Some("sdk-cli")
}
