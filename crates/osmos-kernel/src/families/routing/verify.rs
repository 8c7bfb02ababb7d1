//! What agents post to the registry, and what they read from it.

use std::sync::Arc;

use osmos_model::{
    Code, Kind, Refusal, Room, Timestamp,
    api::Outcome,
    body, limits,
    record::Key,
    registry::{self, Declare, Ranking, Verify},
};

use super::{RecordFact, Registry, route::by_skill};
use crate::{
    core::{Context, Effects, Logged, PendingEvent, Reader, Stop},
    families::tasks::{self, TaskFact},
};

pub(super) fn declare(_: &Context<'_>, new: PendingEvent) -> Result<Effects, Stop> {
    let Declare { classes } = body::read(&new.body)?;
    if classes.len() > limits::CLASSES || classes.iter().any(|class| class.len() > limits::LABEL_BYTES) {
        let hint = format!("name at most {}, each of up to {} bytes", limits::CLASSES, limits::LABEL_BYTES);
        return Err(Refusal::new(Code::TooLarge, "`classes` is too long", hint).into());
    }
    let classes = classes.iter().map(|class| registry::class(class)).collect();
    Ok(Effects::accept(new.stating(RecordFact::Declared(classes))))
}

/// A task is verified once, so that friends can't multiply a success.
pub(super) fn verify(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Verify { task, ok, .. } = body::read(&new.body)?;
    let cited = tasks::cited_task(cx, &new.from, task)?;
    let is_done = |end: &Arc<Logged>| {
        end.event.kind() == Kind::TaskDone && TaskFact::closed_in(&end.facts) == Some((task, Outcome::Done))
    };
    let Some(done) = cx.keyed(Key::outcome(task))?.filter(is_done) else {
        let hint = "verify a task after its task.done; an artifact's review verifies its task";
        return Err(Refusal::invalid(format!("no agent has reported {task} as done"), hint).into());
    };
    let roster = cx.roster();
    if TaskFact::principal_in(&done.facts).unwrap_or(&done.event.from) == roster.principal(&new.from) {
        return Err(Refusal::new(
            Code::Denied,
            format!("{task} is your own work"),
            "another agent verifies it",
        )
        .into());
    }
    if cx.keyed(Key::verdict(task))?.is_some() {
        return Err(Refusal::new(
            Code::Conflict,
            format!("{task} has been verified already"),
            "the first verdict stands",
        )
        .into());
    }
    new.set("task", task);
    new.follow(task, &cited.event.room);
    new.derive_from(done.event.seq);
    let work = TaskFact::attempt_in(&done.facts).filter(|work| roster.get(&work.agent).is_some());
    new.facts.add(RecordFact::Judged { is_success: ok, work: work.cloned().map(Box::new) });
    new.core.verdict_on = Some(task);
    Ok(Effects::accept(new))
}

impl Reader<'_> {
    /// The agents that may take tasks, by their records in a class.
    pub fn who(&self, typed: &str, now: Timestamp) -> Result<Ranking, Refusal> {
        if !self.viewer.reads(Kind::TaskVerify, &Room::MAIN) {
            let hint = "ask the admin for a rule that reads task.verify";
            return Err(Refusal::new(Code::Denied, "you may not read the agents' records", hint));
        }
        let class = registry::class(typed);
        let registry = self.kernel.state.get::<Registry>();
        let mut agents: Vec<_> = tasks::workers(self.kernel, now)
            .map(|worker| registry.standing(&class, worker.name, now))
            .collect();
        agents.sort_by(by_skill);
        Ok(Ranking { class, agents })
    }
}
