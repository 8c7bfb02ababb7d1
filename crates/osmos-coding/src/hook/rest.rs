//! The end of a turn. An agent doesn't stop while mail waits, and is woken by what comes later.

use std::time::Duration;

use osmos_model::{
    Seq,
    api::{BriefRequest, Presence},
    limits, line,
    team::CodingClient,
    text::clip,
};
use tokio::time::{Instant, sleep};

use super::{BRIEF_BYTES, Hook, Verdict, release_turn_holds, soon};
use crate::{Result, link::Tie, memo::Memo, process::Process};

/// Short, so that a hook soon notices that it is no longer wanted.
const POLL_S: f64 = 5.0;

impl Hook {
    pub(super) async fn stop(&self) -> Result<Verdict> {
        let client = &self.link.client;
        let (ack, continuations) = self.link.memo(|memo| (memo.take_ack(), memo.continuations)).await?;
        // Claude Code ignores what the hook of a failed turn prints, so no mail may be shown in that.
        let is_aborted = self.input.status.as_ref().is_some_and(|status| status != "completed")
            || self.input.hook_event_name.as_deref() == Some("StopFailure");
        let may_go_on = continuations < limits::CONTINUATIONS && !is_aborted;
        let brief = soon(async { Ok(client.brief(&BriefRequest { ack, ..mail(0.0) }).await?) }).await?;
        if may_go_on && brief.wakes {
            return self.go_on(self.present(brief).await?).await;
        }
        if may_go_on && let Some(reminder) = self.reminder().await? {
            return self.go_on(reminder).await;
        }

        let status = client.status().await?;
        release_turn_holds(client, &status).await?;
        // Claude Code is woken by another hook, and a run's agents by the runner.
        let can_be_woken =
            (self.client == CodingClient::Claude && !is_printing()) || self.link.tie == Tie::Run;
        if may_go_on && !can_be_woken && !(status.waits_for.is_empty() && status.awaiting.is_empty()) {
            self.link.report(Presence::Waiting).await?;
            let deadline = Instant::now() + Duration::from_secs(limits::STOP_WAIT_S);
            let host = Process::host();
            while Instant::now() < deadline && host.is_alive() {
                if let Some(news) = self.listen(mail(POLL_S)).await? {
                    return self.go_on(news).await;
                }
            }
        }
        self.link.memo(|memo| (memo.is_in_turn, memo.is_continued) = (false, false)).await?;
        self.link.report(Presence::Idle).await.map(|()| Verdict::Nothing)
    }

    /// Listens while the agent is idle, until mail comes, its client ends or a newer hook listens.
    pub(super) async fn wake(&self) -> Result<Verdict> {
        if is_printing() {
            return Ok(Verdict::Nothing);
        }
        let me = std::process::id();
        let host = Process::host();
        let may_wake = |memo: &mut Memo| !memo.is_in_turn && memo.continuations < limits::CONTINUATIONS;
        self.link.memo(|memo| memo.waker = me).await?;
        while self.link.tie != Tie::Run && host.is_alive() && self.link.project.checkout.root.exists() {
            let (is_mine, may) = self.link.memo(|memo| (memo.waker == me, may_wake(memo))).await?;
            if !is_mine {
                break;
            }
            // A daemon that is restarting comes back at the same address.
            let brief = if may { self.link.client.brief(&mail(POLL_S)).await.ok() } else { None };
            match brief {
                Some(brief)
                    if brief.wakes && self.link.memo(|memo| memo.waker == me && may_wake(memo)).await? =>
                {
                    return self.go_on(self.present(brief).await?).await;
                }
                Some(_) => {}
                None => sleep(Duration::from_millis(500)).await,
            }
        }
        Ok(Verdict::Nothing)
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
                memo.is_in_turn = true;
            })
            .await?;
        self.link.report(Presence::Busy).await.map(|()| Verdict::GoOn(text))
    }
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
