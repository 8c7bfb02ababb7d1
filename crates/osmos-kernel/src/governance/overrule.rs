//! A human takes work away, or strikes it down.

use std::sync::Arc;

use osmos_model::{
    Code, Kind, Refusal, Seq,
    api::Outcome,
    body,
    governance::{Reassign, Veto},
    medium::{Ending, Notice},
    record::{Logged, Rank},
};

use crate::{Stop, Turn, coordination::Stage, turn::New};

impl Turn<'_> {
    pub(crate) fn reassign(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Reassign { task: seq, agent } = body::read(&new.body)?;
        self.cited_task(&new.from, seq)?;
        let Some(task) = self.state().tasks.get(seq) else {
            return Err(self.ended(&new.from, seq, Code::Taken)?.into());
        };
        if matches!(task.stage, Stage::AwaitingHuman | Stage::InReview | Stage::InPhase(_)) {
            return Err(Refusal::new(
                Code::Conflict,
                format!("{seq} waits for an answer, a review or a phase"),
                "answer that, or veto the task",
            )
            .into());
        }
        let agent = agent.map(|typed| self.state().roster.resolve(&typed).cloned()).transpose()?;
        if let Some(agent) = &agent {
            let viewer = self.reader(agent)?.viewer;
            if !(viewer.can_post(&Kind::TaskTake.into()) && viewer.can_read(&task.heading())) {
                let hint = "choose one that reads it and may post task.take; or veto it, and post it anew";
                return Err(
                    Refusal::new(Code::Unreachable, format!("{agent} could not take {seq}"), hint).into()
                );
            }
        }
        let (to, stop) = (
            agent.as_deref().unwrap_or("anyone who may take it"),
            task.holder().map(|holder| format!(" {holder} no longer holds it.")),
        );
        let assignment = self.assignment(
            seq,
            agent.as_ref(),
            format!("{} has given the task {seq} to {to}.{}", new.from, stop.unwrap_or_default()),
        );
        new.set("task", seq);
        new.follow(seq, &task.room);
        let reassigned = self.accept(new)?;
        self.emit(assignment);
        Ok(reassigned)
    }

    pub(crate) fn veto(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Veto { event: seq, .. } = body::read(&new.body)?;
        let (cited, state) = (self.cited(&new.from, seq)?, self.state());
        new.set("event", seq);
        new.follow(seq, &cited.event.room);
        let stands = match cited.event.kind() {
            Kind::Claim | Kind::Constraint => return self.withdraw(new, &cited.event),
            Kind::Task | Kind::Delegate => state.tasks.get(seq).is_some(),
            Kind::Intent => state.intents.get(seq).is_some(),
            Kind::ProtocolPropose if state.questions.get(seq).is_some() => {
                return Err(
                    Refusal::invalid(format!("{seq} waits for an answer"), "answer it with a no").into()
                );
            }
            Kind::Proposal | Kind::ProtocolPropose => state.proposals.get(seq).is_some(),
            Kind::Decision => true,
            _ => {
                return Err(Refusal::invalid(
                    format!("{seq} is a {}", cited.event.r#type),
                    "veto a task, an intent, a claim, a constraint, a proposal or a decision",
                )
                .into());
            }
        };
        if !stands {
            return Err(Refusal::new(
                Code::Conflict,
                format!("{seq} has ended"),
                "there is nothing left to veto",
            )
            .into());
        }
        // A decision's consequences are the tasks that cite it.
        let is_struck = |task: &Seq| {
            *task == seq
                || (cited.event.kind() == Kind::Decision
                    && state.tasks.get(*task).is_some_and(|it| it.notes.contains(&seq)))
        };
        let tasks: Vec<_> = state.tasks.seqs().filter(is_struck).collect();

        let veto = self.accept(new)?;
        let cause = format!("{} vetoed {seq}, in {}", veto.event.from, veto.event.seq);
        tasks.into_iter().for_each(|task| self.close_task(task, Outcome::Cancelled, &cause));
        self.end_intent(seq, Ending::Denied);
        self.strike_proposal(&cited, veto.event.seq);
        if cited.event.kind() == Kind::Decision {
            self.notify(
                cited.event.to.clone(),
                Rank::Urgent,
                &Notice::Vetoed { event: seq },
                format!("{cause}. Don't act on it."),
            );
        }
        Ok(veto)
    }
}
