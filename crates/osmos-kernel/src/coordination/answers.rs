//! Asking a human, and what a human's answer does.

use std::{collections::BTreeSet, sync::Arc};

use osmos_model::{
    AgentName, Kind, Refusal, Room, Seq,
    api::Outcome,
    body, limits,
    medium::{Ending, Escalation, Notice, Reopening},
    record::{Logged, Rank},
    suggest,
    text::quoted,
};
use serde_json::Value;

use super::questions::{Subject, subject_of};
use crate::{Stop, Turn, turn::New};

impl Turn<'_> {
    /// Puts a question about a task or an intent to every human, and tells `also`.
    pub(crate) fn escalate(&mut self, escalation: &Escalation, text: String, also: Option<Vec<AgentName>>) {
        let Some(subject) = subject_of(escalation) else { return };
        // A lapse has to be recorded, so it replaces an open question. The others wait their turn.
        if also.is_none() && self.state().questions.escalation_of(subject).is_some() {
            return;
        }
        let told = self.state().roster.humans().chain(also.into_iter().flatten());
        let mut new =
            New::by_medium(Kind::Escalation, escalation).saying(text).telling(told, Rank::Addressed);
        new.to.retain(|agent| self.state().roster.get(agent).is_some());
        new.needs_human = true;
        // Timers follow the `task` and `event` fields, which every such escalation has.
        new.derive_from(subject);
        self.emit(new);
    }

    /// Silence never answers a question. It only takes it to the team's next step of escalation.
    pub(crate) fn remind(&mut self, seq: Seq) {
        let (state, level) =
            (self.state(), self.state().questions.get(seq).map_or(0, |question| question.reminded));
        let to = state.rules.team.reminder(level).map(|step| step.to).unwrap_or_default();
        let is_meant = |human: &AgentName| {
            state.roster.get(human).is_some_and(|(name, agent)| to.admits(name, &agent.roles))
        };
        let told = state.roster.humans().filter(is_meant).chain([AgentName::ADMIN]).collect();
        let notice = Notice::Reminder { event: seq, level: level + 1 };
        self.notify(told, Rank::Urgent, &notice, format!("{seq} still waits for a human's answer."));
    }

    pub(crate) fn answer(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let body::Answer { event: seq, approve, text, option } = body::read(&new.body)?;
        let cited = self.cited(&new.from, seq)?;
        let (asker, subject) = match (self.state().questions.get(seq), self.state().talk.request(seq)) {
            (Some(question), _) => (question.asker.clone(), question.subject.clone()),
            (None, Some(request)) => (request.from.clone(), Subject::Other),
            (None, None) => {
                let hint = "it may have been answered already; `osmos inbox` lists those that wait";
                return Err(Refusal::invalid(format!("{seq} is not waiting for an answer"), hint).into());
            }
        };
        let is_yes_or_no = matches!(subject, Subject::Intent | Subject::Escalation(_));
        if approve.is_none() && (is_yes_or_no || (text.is_none() && option.is_none())) {
            let hint = if is_yes_or_no {
                "set `approve` to true or false, or give `osmos answer` --yes or --no"
            } else {
                "give `approve`, `text` or `option`"
            };
            return Err(Refusal::invalid(format!("this doesn't answer {seq}"), hint).into());
        }
        if let Some(option) = option {
            let option = self.check_option(&new.from, seq, option)?;
            new.body.insert("option".into(), option.into());
        }
        new.body.insert("event".into(), seq.into());
        let room = match &subject {
            Subject::Escalation(escalation) => {
                self.room_of(escalation).unwrap_or(Room::pair(&new.from, &asker))
            }
            _ => cited.event.room.clone(),
        };
        new.follow(seq, &room);
        if let Subject::Claim(_) = subject {
            new.about.clone_from(&cited.event.about);
            new.marks.answers_claim = true;
            // A no is a warning to whoever comes next, so it stands until it is retracted.
            new.marks.span_s =
                Some(if approve == Some(false) { limits::DURATION_S } else { limits::CLAIM_TTL_S });
            self.wake_holders(&mut new)?;
        }
        self.check_addressees(&new, Some(&asker))?;
        if self.state().roster.get(&asker).is_some() {
            new.return_to(&asker);
        }

        let settled = self.state().questions.with_copies(seq);
        let waiters: BTreeSet<_> = settled.flat_map(|(_, question)| &question.waiters).cloned().collect();
        let answer = self.accept_checked(new)?;
        self.act_on_answer(seq, &subject, approve == Some(true))?;
        self.reopen_windows(&cited.event.about);
        let text = format!("A human has answered {seq}. You may try again.");
        let waiters = waiters.into_iter().filter(|agent| *agent != asker).collect();
        self.notify(waiters, Rank::Addressed, &Notice::Freed { event: seq }, text);
        Ok(answer)
    }

    /// An escalation is in no room of its own, so its answer goes to that of the task or intent.
    fn room_of(&self, escalation: &Escalation) -> Option<Room> {
        let (state, subject) = (self.state(), subject_of(escalation)?);
        state
            .tasks
            .get(subject)
            .map(|task| &task.room)
            .or(state.intents.get(subject).map(|intent| &intent.room))
            .or(state.artifacts.get(subject).map(|artifact| &artifact.room))
            .cloned()
    }

    /// The one of its `options` that `typed` means, as `agent` sees the question.
    pub(crate) fn check_option(
        &self,
        agent: &AgentName,
        question: Seq,
        typed: String,
    ) -> Result<String, Stop> {
        let reader = self.reader(agent)?;
        let seen = self.event(question)?.and_then(|question| reader.see(&question));
        let Some(Value::Array(options)) = seen.as_ref().and_then(|seen| seen.body.get("options")) else {
            return Ok(typed);
        };
        let options: Vec<_> = options.iter().filter_map(Value::as_str).collect();
        if options.contains(&typed.as_str()) {
            return Ok(typed);
        }
        suggest::only_match(&typed, options.iter().copied()).map(str::to_owned).ok_or_else(|| {
            let shown: Vec<_> = options.iter().map(|option| quoted(option)).collect();
            let hint = format!("choose one of {}", shown[..shown.len().min(12)].join(", "));
            Refusal::invalid(format!("{} is not an option", quoted(&typed)), hint).into()
        })
    }

    fn act_on_answer(&mut self, seq: Seq, subject: &Subject, approve: bool) -> Result<(), Stop> {
        use Escalation::*;
        match (subject, approve) {
            (Subject::Intent, true) => self.overrule_contested(seq),
            (Subject::Intent, false) => self.end_intent(seq, Ending::Denied),
            (Subject::Escalation(OutcomeUnknown { task } | KeepsLapsing { task }), true) => {
                self.reopen_task(*task, Reopening::Approved);
            }
            (Subject::Escalation(OutcomeUnknown { task } | KeepsLapsing { task }), false) => {
                self.close_task(*task, Outcome::Failed, "a human chose not to try it again");
            }
            (Subject::Escalation(LongHold { event } | Deadlock { event }), false) => {
                self.lose_holder(*event, Reopening::Denied);
                self.end_intent(*event, Ending::Denied);
            }
            (Subject::Escalation(Approval { agent, .. }), true) => self.tell_approved(seq, agent)?,
            (Subject::Escalation(KeepsFailing { event }), true) => self.offer_repair(*event)?,
            (Subject::Escalation(KeepsFailing { event }), false) => {
                self.end_deliveries(*event, Outcome::Failed, "a human chose to have no more repairs");
            }
            _ => {}
        }
        Ok(())
    }
}
