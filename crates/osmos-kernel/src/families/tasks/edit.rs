//! Keeping the board: editing a task, and closing one whose work was done elsewhere.

use std::collections::BTreeSet;

use osmos_model::{Code, Refusal, Seq, api::Outcome, board, body, priority::Priority, record::Rank};

use super::{
    Stage, Task, TaskFact, Tasks,
    end::close_task,
    fact::Edit,
    hold::ended,
    offer::{cited_task, follow_dependencies},
};
use crate::core::{Context, Effects, PendingEvent, Stop};

pub(super) fn edit_task(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let board::Edit { task: seq, title, priority, after, .. } = body::read(&new.body)?;
    let task = follow_open(cx, &mut new, seq)?;
    if task.maker != new.from && !cx.roster().is_human(&new.from) {
        let detail = format!("{seq} is {}'s task", task.maker);
        return Err(Refusal::new(Code::Denied, detail, "ask its maker or a human").into());
    }
    let is_given = |field: &&str| new.body.get(*field).is_some_and(|value| !value.is_null());
    let fields = Vec::from_iter(board::Edit::FIELDS.into_iter().filter(is_given).map(str::to_owned));
    if fields.is_empty() {
        let hint = "give `title`, `text`, `priority` or `after`";
        return Err(Refusal::invalid("this edit changes nothing", hint).into());
    }
    if title.is_some_and(|title| title.trim().is_empty()) {
        return Err(Refusal::invalid("`title` is empty", "leave it out, to keep the title").into());
    }
    let priority = priority.as_ref().map(Priority::read).transpose()?;
    let after = after.map(|after| open_blockers(cx, &mut new, seq, task, &after)).transpose()?;

    new.mail(task.holder().cloned(), Rank::Urgent);
    Ok(Effects::accept(new.stating(TaskFact::Edited(Box::new(Edit { task: seq, fields, priority, after })))))
}

pub(super) fn close_by_hand(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let board::Close { task: seq, .. } = body::read(&new.body)?;
    if matches!(follow_open(cx, &mut new, seq)?.stage, Stage::InReview | Stage::Accepted) {
        let detail = format!("{seq} has work that was handed in, which closing it would leave out");
        let hint = "have that accepted and merged, or send it back first";
        return Err(Refusal::new(Code::Conflict, detail, hint).into());
    }
    Ok(Effects::accept(new).then(move |tx, close| {
        let cause = format!("{} closed it, in {}", close.event.from, close.event.seq);
        close_task(tx, seq, Outcome::Done, &cause);
        Ok(())
    }))
}

/// The open task that a draft names, which it then follows.
fn follow_open<'a>(cx: &'a Context<'_>, new: &mut PendingEvent, seq: Seq) -> Result<&'a Task, Stop> {
    cited_task(cx, &new.from, seq)?;
    let Some(task) = cx.get::<Tasks>().get(seq) else {
        return Err(ended(cx, &new.from, seq, Code::Taken)?.into());
    };
    new.set("task", seq);
    new.follow(seq, &task.room);
    Ok(task)
}

/// Those of `after` that are still open, if `task` can wait for them.
fn open_blockers(
    cx: &Context<'_>,
    new: &mut PendingEvent,
    seq: Seq,
    task: &Task,
    after: &[Seq],
) -> Result<Vec<Seq>, Stop> {
    if !matches!(task.stage, Stage::Blocked { .. } | Stage::Ready { .. }) || task.repairs.is_some() {
        let detail = format!("work on {seq} has begun, so what it comes after can't change");
        return Err(Refusal::new(Code::Conflict, detail, "reopen it first, with task.reassign").into());
    }
    if let Some(failed) = follow_dependencies(cx, new, after)? {
        let detail = format!("{failed} has ended undone");
        return Err(Refusal::invalid(detail, "retry it first, or leave it out of `after`").into());
    }
    let tasks = cx.get::<Tasks>();
    let later = waiting_for(tasks, seq);
    if let Some(first) = after.iter().find(|first| later.contains(first)) {
        let detail = format!("{seq} would wait for itself, through {first}");
        return Err(Refusal::invalid(detail, "leave that out of `after`").into());
    }
    Ok(after.iter().copied().filter(|first| tasks.get(*first).is_some()).collect())
}

/// The task at `seq`, and all that can't end before it does.
fn waiting_for(tasks: &Tasks, seq: Seq) -> BTreeSet<Seq> {
    let mut reached = BTreeSet::new();
    let mut next = vec![seq];
    while let Some(seq) = next.pop() {
        if reached.insert(seq) {
            next.extend(tasks.dependants(seq));
            next.extend(tasks.get(seq).and_then(|task| task.under));
        }
    }
    reached
}
