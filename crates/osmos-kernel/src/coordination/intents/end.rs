//! How an intent ends: by its holder, by a human, or with time.

use std::sync::Arc;

use osmos_model::{
    AgentName, Event, Kind, Resource, Seq,
    api::IntentStage,
    body::Mode,
    limits,
    medium::{Ending, IntentEnded, Notice},
    record::{Logged, Rank},
};
use serde_json::json;

use super::Intent;
use crate::{Stop, Turn, turn::New};

impl Turn<'_> {
    pub(crate) fn release_intent(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (seq, intent) = self.follow_own_intent(&mut new)?;
        let intent = intent.clone();
        if intent.stage == IntentStage::Held && intent.mode == Mode::Exclusive && intent.holder == new.from {
            new.marks.ends = self.unknown_outcomes_settled_by(seq, &intent);
        }
        let release = self.accept(new)?;
        if release.event.from == intent.holder {
            self.free_waiters(seq, &intent);
        } else {
            self.announce_end(seq, &intent, Ending::Denied);
        }
        Ok(release)
    }

    /// The medium's claims of an unknown outcome that were there before this hold, on nothing but what it held.
    fn unknown_outcomes_settled_by(&self, seq: Seq, intent: &Intent) -> Vec<Seq> {
        let is_held = |resource: &Resource| intent.about.iter().any(|held| held.covers(resource));
        let claims = self.state().claims.about(&intent.about, self.now);
        let settled = claims.filter(|(at, claim)| {
            *at < seq && claim.from == AgentName::OSMOS && claim.about.iter().all(is_held)
        });
        settled.map(|(at, _)| at).collect()
    }

    pub(crate) fn end_intent(&mut self, seq: Seq, cause: Ending) {
        if let Some(mut intent) = self.state().intents.get(seq).cloned() {
            let question = self.state().questions.get(seq).filter(|_| cause == Ending::Overruled);
            intent.waiters.extend(question.into_iter().flat_map(|question| question.waiters.iter().cloned()));
            self.announce_end(seq, &intent, cause);
        }
    }

    fn announce_end(&mut self, seq: Seq, intent: &Intent, cause: Ending) {
        let why = match cause {
            Ending::Lapsed => "its lease lapsed",
            Ending::Expired => "its window passed before it began",
            Ending::Denied => "a human said no",
            Ending::Overruled => "a human approved an intent that contested it",
            Ending::RulesChanged => "the team's rules changed after it was approved",
            Ending::HolderRemoved => "its holder was removed",
            Ending::TaskEnded => "its task is no longer held",
        };
        let mut ended = New::by_medium(Kind::IntentEnded, &IntentEnded { intent: seq, cause })
            .saying(format!("The intent {seq} of {} has ended: {why}. Don't act on it.", intent.holder))
            // Whatever took the task away has told the holder already.
            .telling((cause != Ending::TaskEnded).then(|| intent.holder.clone()), Rank::Urgent);
        ended.follow(seq, &intent.room);
        self.emit(ended);

        if intent.stage == IntentStage::Held && matches!(cause, Ending::Lapsed | Ending::HolderRemoved) {
            let text =
                format!("{} never released its hold {seq} on this resource: outcome unknown.", intent.holder);
            let mut claim =
                New::by_medium(Kind::Claim, &json!({"outcome": "unknown", "intent": seq})).saying(text);
            claim.about.clone_from(&intent.about);
            // It stands until the next holder has been at the resource, however late that comes.
            claim.marks.span_s = Some(limits::DURATION_S);
            claim.derive_from(seq);
            _ = self.wake_holders(&mut claim);
            self.emit(claim);
        }
        self.free_waiters(seq, intent);
    }

    fn free_waiters(&mut self, seq: Seq, intent: &Intent) {
        let text = format!("The intent {seq} of {} has ended. You may try again.", intent.holder);
        self.notify(
            intent.waiters.iter().cloned().collect(),
            Rank::Addressed,
            &Notice::Freed { event: seq },
            text,
        );
    }

    pub(crate) fn lapse_intent(&mut self, seq: Seq) {
        self.end_intent(seq, Ending::Lapsed);
    }

    /// Ends the intents that were for a hold on `task`, if `cause` has ended that. A holder that has gone
    /// silent may have been in the middle of an act, so those that had begun lapse with its task.
    pub(crate) fn end_intents_during(&mut self, task: Seq, cause: &Event) {
        let has_lapsed = cause.kind() == Kind::Escalation
            || (cause.kind() == Kind::TaskReopened && cause.text("cause") == Some("lapsed"));
        let (state, holder) = (self.state(), self.state().tasks.get(task).and_then(|task| task.holder()));
        let tied = state.intents.open.rows(state.intents.by_task.get(&task));
        let ended: Vec<_> = tied
            .filter(|(_, intent)| Some(&intent.holder) != holder)
            .map(|(seq, intent)| (seq, intent.stage))
            .collect();
        for (seq, stage) in ended {
            if has_lapsed && stage == IntentStage::Held {
                self.lapse_intent(seq);
            } else {
                self.end_intent(seq, Ending::TaskEnded);
            }
        }
    }

    pub(crate) fn end_intents_of(&mut self, agent: &AgentName) {
        let own: Vec<_> = self.state().intents.of(agent).map(|(seq, _)| seq).collect();
        own.into_iter().for_each(|seq| self.end_intent(seq, Ending::HolderRemoved));
    }

    pub(crate) fn overrule_contested(&mut self, approved: Seq) {
        // The answer may have come after the window that it was for.
        if self.kernel.until(approved).is_some_and(|end| end <= self.wall_now()) {
            return self.end_intent(approved, Ending::Expired);
        }
        for (rival, _) in self.kernel.contested_by(approved, self.now) {
            self.end_intent(rival, Ending::Overruled);
        }
    }

    /// An approval was given under the old rules, so one that has not been used is void.
    pub(crate) fn void_approvals(&mut self) {
        let is_unused = |intent: &Intent| intent.is_approved && intent.stage == IntentStage::Reserved;
        let unused: Vec<_> =
            self.state().intents.iter().filter(|(_, it)| is_unused(it)).map(|(seq, _)| seq).collect();
        unused.into_iter().for_each(|seq| self.end_intent(seq, Ending::RulesChanged));
    }

    pub(crate) fn report_due(&mut self, seq: Seq) {
        let Some(intent) = self.state().intents.get(seq) else { return };
        let text = format!("The window of your intent {seq} is open. Post intent.begin before you act.");
        self.notify(vec![intent.holder.clone()], Rank::Addressed, &Notice::Due { intent: seq }, text);
    }

    /// A reservation that a question keeps from beginning waits for the answer. An approval doesn't keep.
    pub(crate) fn close_window(&mut self, seq: Seq) {
        let state = self.state();
        let Some(intent) = state.intents.get(seq) else { return };
        let is_blocked =
            state.questions.blocking(&intent.holder, &state.rules.reach(&intent.about)).next().is_some();
        if is_blocked && !intent.is_approved && state.rules.team.guards.look_before_acting {
            let later = self.now.plus_s(intent.ttl_s);
            self.kernel.soft.timers.postpone(seq, later);
        } else {
            self.end_intent(seq, Ending::Expired);
        }
    }

    /// Gives the reservations that an answer has unblocked a whole window in which to begin.
    pub(crate) fn reopen_windows(&mut self, about: &[Resource]) {
        let state = self.state();
        let is_waiting =
            |intent: &Intent| intent.stage == IntentStage::Reserved && intent.is_due && !intent.is_approved;
        let waiting = state.intents.about(&state.rules.reach(about)).filter(|(_, intent)| is_waiting(intent));
        let ends: Vec<_> = waiting.map(|(seq, intent)| (seq, self.now.plus_s(intent.ttl_s))).collect();
        ends.into_iter().for_each(|(seq, end)| self.kernel.soft.timers.postpone(seq, end));
    }
}
