//! How a task ends, and what ends with it.

use std::collections::VecDeque;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::{Outcome, word},
    body,
    medium::TaskClosed,
    record::Rank,
};

use super::{
    Task, TaskFact, Tasks,
    assign::overseers,
    hold::{ended, follow_held},
    offer::cited_task,
    result::check_result_of,
};
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Transaction},
    families::questions,
};

/// Tasks that end because another did: each with its outcome and the cause.
type Fallout = VecDeque<(Seq, Outcome, String)>;

pub(super) fn finish_task(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, task) = follow_held(cx, &mut new)?;
    task.check_done(seq)?;
    check_result_of(cx, &mut new, seq, task)?;
    record_principal(cx, &mut new);
    // The holder of an accepted task only merges it. The attempt was its author's.
    if !task.is_accepted {
        record_attempt(cx, &mut new, task);
    }
    let is_checked = new.body.get("checked") == Some(&true.into());
    if cx.team().guards.require_check && !is_checked && !cx.roster().is_human(&new.from) {
        let hint =
            "`osmos done` runs it where the work is; if you have run it yourself, set `checked` to true";
        return Err(
            Refusal::new(Code::Denied, "the team's check must pass before a task is done", hint).into()
        );
    }
    end_by_draft(cx, new, seq, Outcome::Done)
}

pub(super) fn fail_task(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    body::read::<body::Fail>(&new.body)?;
    let (seq, task) = follow_held(cx, &mut new)?;
    record_attempt(cx, &mut new, task);
    if task.retries == 0 {
        return end_by_draft(cx, new, seq, Outcome::Failed);
    }
    questions::drop_escalation_of(cx, seq, &mut new);
    Ok(Effects::accept(new.stating(TaskFact::Retried(seq))))
}

/// If a subagent did the work, notes whose subagent that is.
pub(crate) fn record_principal(cx: &Context<'_>, work: &mut PendingEvent) {
    let principal = cx.roster().principal(&work.from);
    if *principal != work.from {
        work.facts.add(TaskFact::DoneFor(principal.clone()));
    }
}

pub(crate) fn record_attempt(cx: &Context<'_>, new: &mut PendingEvent, task: &Task) {
    if let Some(work) = task.work(cx.roster().principal(&new.from), cx.now) {
        new.facts.add(TaskFact::Attempted(work));
    }
}

pub(super) fn cancel_task(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Cancel { task: seq, .. } = body::read(&new.body)?;
    cited_task(cx, &new.from, seq)?;
    let tasks = cx.get::<Tasks>();
    let Some(task) = tasks.get(seq) else { return Err(ended(cx, &new.from, seq, Code::Taken)?.into()) };
    let mut above = std::iter::successors(Some(task), |task| tasks.get(task.under?)).skip(1);
    let is_in_charge = above.any(|task| task.maker == new.from || task.holder() == Some(&new.from))
        || cx.state().commands(&new.from, &task.room);
    let has_left = task.room.as_group().is_some() && !cx.reader(&new.from)?.viewer.is_in(&task.room);
    if (task.maker != new.from || has_left) && !is_in_charge {
        let hint = "ask its maker or a human; a holder gives up with task.fail or task.release";
        return Err(Refusal::new(Code::Denied, format!("{seq} is {}'s task", task.maker), hint).into());
    }
    new.body.insert("task".into(), seq.into());
    new.follow(seq, &task.room);
    end_by_draft(cx, new, seq, Outcome::Cancelled)
}

fn end_by_draft(
    cx: &Context<'_>,
    mut new: PendingEvent,
    seq: Seq,
    outcome: Outcome,
) -> Result<Effects, Stop> {
    let task = cx.get::<Tasks>().get(seq).ok_or_else(|| Refusal::invalid("no such task", "check its seq"))?;
    let maker = task.maker.clone();
    let room = task.room.clone();
    let worker = task.holder().or(task.assignee.as_ref()).filter(|worker| **worker != new.from).cloned();
    cx.check_addressees(&new, Some(&maker))?;
    record_closing(cx, &mut new, seq, outcome);
    new.return_to(&maker);
    if outcome == Outcome::Failed || room.as_group().is_some() {
        new.mail(overseers(cx, task), Rank::Addressed);
    }

    let fallout = fallout_of(cx, seq, outcome);
    Ok(Effects::accept_checked(new).then(move |tx, ending| {
        // The medium tells the worker itself, so that no gate can hide a cancellation.
        if let Some(worker) = worker {
            let text = format!(
                "The task {seq} was cancelled by {}, in {}. Stop working on it.",
                ending.event.from, ending.event.seq
            );
            let mut closed =
                PendingEvent::by_medium(Kind::TaskClosed, &TaskClosed { task: seq, outcome }).saying(text);
            closed.follow(seq, &room);
            tx.emit(closed.telling([worker], Rank::Urgent));
        }
        close_all(tx, fallout);
        Ok(())
    }))
}

/// Ends a task in the medium's name. `cause` completes "It has ended, because".
pub(crate) fn close_task(tx: &mut Transaction<'_>, seq: Seq, outcome: Outcome, cause: &str) {
    close_all(tx, Fallout::from([(seq, outcome, cause.to_owned())]));
}

/// A queue and not recursion, because a chain of dependants may be thousands long.
fn close_all(tx: &mut Transaction<'_>, mut fallout: Fallout) {
    while let Some((seq, outcome, cause)) = fallout.pop_front() {
        let Some(task) = tx.get::<Tasks>().get(seq) else { continue };
        let mut text = format!("The task {seq} has ended as {}: {cause}.", word(&outcome));
        if let Some(holder) = task.holder().filter(|_| outcome != Outcome::Done) {
            text += &format!(" {holder} must stop working on it.");
        }
        let mut new = PendingEvent::by_medium(Kind::TaskClosed, &TaskClosed { task: seq, outcome })
            .saying(text)
            .telling(task.holder().or(task.assignee.as_ref()).cloned(), Rank::Urgent);
        new.return_to(&task.maker);
        new.follow(seq, &task.room);
        record_closing(tx, &mut new, seq, outcome);
        fallout.extend(fallout_of(tx, seq, outcome));
        tx.emit(new);
    }
}

fn fallout_of(cx: &Context<'_>, seq: Seq, outcome: Outcome) -> Fallout {
    let tasks = cx.get::<Tasks>();
    let Some(task) = tasks.get(seq) else { return Fallout::new() };
    let repaired = task.repairs.map(|broken| (broken, outcome, format!("so did its repair {seq}")));
    let mut fallout = Fallout::from_iter(repaired);
    if outcome != Outcome::Done {
        let cause = |link: &str| format!("it {link} {seq}, which ended undone");
        let later = tasks.dependants.get(&seq).filter(|next| Some(*next) != task.under);
        fallout
            .extend(tasks.children.get(&seq).map(|child| (child, Outcome::Cancelled, cause("is part of"))));
        fallout.extend(later.map(|next| (next, Outcome::Failed, cause("comes after"))));
    }
    // A goal would otherwise go on to its next phase with this work missing.
    let goal = task.under.filter(|goal| tasks.get(*goal).is_some_and(|goal| goal.phase().is_some()));
    if outcome == Outcome::Failed && task.maker == AgentName::OSMOS {
        fallout.extend(goal.map(|goal| (goal, outcome, format!("its part {seq} has failed"))));
    }
    fallout
}

/// Makes `new` the event that ends a task for good.
pub(crate) fn record_closing(cx: &Context<'_>, new: &mut PendingEvent, task: Seq, outcome: Outcome) {
    questions::drop_escalation_of(cx, task, new);
    new.core.outcome_of = Some(task);
    new.facts.add(TaskFact::Closed { task, outcome });
}
