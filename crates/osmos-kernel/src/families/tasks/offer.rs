//! Making a task or a delegation, within the caps of its tree.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::Outcome,
    body, limits,
    priority::Priority,
    record::{Key, Logged},
    text::grouped,
};

use super::{Tasks, assign::check_terms, end::close_task, hold::held_task, task::Task};
use crate::core::{Context, Effects, Lookup, PendingEvent, Stop, span_s};

pub(crate) fn offer_task(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let offer: body::Task = body::read(&new.body)?;
    new.marks.span_s = Some(span_s(Some(&new.body), "lease_s", offer.lease_s, limits::LEASE_S)?);
    if offer.retries.is_some_and(|retries| retries > limits::TASK_RETRIES) {
        let hint = format!("use at most {}", limits::TASK_RETRIES);
        return Err(Refusal::invalid("`retries` is out of range", hint).into());
    }
    if new.r#type.kind() == Kind::Delegate {
        check_assignee(cx, &new)?;
    }
    check_terms(cx, &mut new, &offer)?;
    if cx.get::<Tasks>().open.len() >= limits::OPEN_TASKS {
        let detail = format!("the space has {} open tasks", grouped(limits::OPEN_TASKS as u64));
        return Err(Refusal::new(Code::Throttled, detail, "finish or cancel some first").into());
    }
    new.marks.priority = offer.priority.as_ref().map(Priority::read).transpose()?;
    let maker = new.from.clone();
    let under = match offer.repairs.or(offer.under) {
        Some(under) => Some(held_task(cx, &new.from, Some(under), None)?),
        // The medium's own tasks name the root that they join, which may have ended.
        None if maker == AgentName::OSMOS => cx.get::<Tasks>().open.rows(new.marks.root.take()).next(),
        None => newest_hold(cx, &maker),
    };
    if let Some((seq, parent)) = under {
        // An artifact has one review or repair at a time, and a cap of its own on those.
        if new.marks.version.is_none() {
            check_tree(cx, seq, parent)?;
        }
        new.marks.under = Some(seq);
        new.marks.root = Some(parent.root);
        if maker != AgentName::OSMOS {
            new.derive_from(seq);
        }
        if offer.repairs.is_some() {
            // It ends the task that it repairs, so it must not stand in for what that one asks for.
            parent.check_done(seq)?;
            if parent.has_schema {
                let detail = format!("{seq} has a `result_schema`, so no repair can end it");
                return Err(Refusal::invalid(detail, "finish it yourself, or post task.fail").into());
            }
            new.marks.repairs = Some(seq);
            new.body.insert("repairs".into(), seq.into());
            new.marks.priority = new.marks.priority.or(Some(Priority(0)));
            new.follow(seq, &parent.room);
        }
    }
    let after = offer.after.unwrap_or_default();
    let parts = offer.parts.unwrap_or_default();
    if offer.repairs.is_some() && !(after.is_empty() && parts.is_empty()) {
        let hint = "leave out `after` and `parts`, which could make it wait for itself";
        return Err(Refusal::invalid("a repair can't wait for other tasks", hint).into());
    }
    let failed = follow_dependencies(cx, &mut new, &after)?;
    gather_parts(cx, &mut new, &parts)?;

    Ok(Effects::accept(new).then(move |tx, task| {
        if let Some(first) = failed {
            close_task(
                tx,
                task.event.seq,
                Outcome::Failed,
                &format!("it comes after {first}, which ended undone"),
            );
        }
        Ok(())
    }))
}

fn gather_parts(cx: &Context<'_>, new: &mut PendingEvent, parts: &[Seq]) -> Result<(), Stop> {
    follow_dependencies(cx, new, parts)?;
    for (seq, part) in cx.get::<Tasks>().open.rows(parts.iter().copied()) {
        if part.under != new.marks.under || (part.maker != new.from && !cx.roster().is_human(&new.from)) {
            let detail = format!("{seq} is not yours, or is a part of another task");
            return Err(Refusal::invalid(detail, "name it in `after` instead").into());
        }
        new.marks.parts.push(seq);
    }
    Ok(())
}

fn check_assignee(cx: &Context<'_>, new: &PendingEvent) -> Result<(), Stop> {
    let [assignee] = new.to.as_slice() else {
        let hint = "put one agent in `to`, or post a `task` for anyone to take";
        return Err(Refusal::invalid("a delegation goes to exactly one agent", hint).into());
    };
    if new.room.as_group().is_some() && !cx.state().commands(&new.from, &new.room) {
        let hint = "ask the lead, or post a `task` for any member to take";
        return Err(
            Refusal::new(Code::Denied, "in a group, only the lead gives work to a member", hint).into()
        );
    }
    if !cx.reader(assignee)?.viewer.can_post(&Kind::TaskTake.into()) {
        let hint = "choose another agent, or ask the admin to let it post `task*`";
        return Err(Refusal::new(Code::Unreachable, format!("{assignee} may not take tasks"), hint).into());
    }
    Ok(())
}

pub(crate) fn newest_hold<'a>(cx: &'a Context<'_>, agent: &'a AgentName) -> Option<(Seq, &'a Task)> {
    cx.get::<Tasks>().held_by(agent).max_by_key(|(_, task)| task.lease())
}

fn check_tree(cx: &Context<'_>, seq: Seq, parent: &Task) -> Result<(), Refusal> {
    let tasks = cx.get::<Tasks>();
    let caps = &cx.team().limits;
    let made = tasks.trees.get(parent.root).map_or(0, |tree| tree.tasks);
    let (detail, cap) = match () {
        () if parent.depth >= caps.depth => (format!("{seq} is {} levels deep", caps.depth), "depth"),
        () if tasks.children.count(&seq) >= caps.fan_out as usize => {
            (format!("{seq} has {} open tasks under it", caps.fan_out), "fan_out")
        }
        () if made >= caps.tree_tasks => {
            (format!("{made} tasks were made under {}", parent.root), "tree_tasks")
        }
        () => return Ok(()),
    };
    Err(Refusal::new(
        Code::Throttled,
        detail,
        format!("do this part yourself; the cap is `{cap}` in [limits]"),
    ))
}

/// Adds each task in `after`, or its outcome, to the parents. Returns one that has ended undone.
fn follow_dependencies(cx: &Context<'_>, new: &mut PendingEvent, after: &[Seq]) -> Result<Option<Seq>, Stop> {
    if after.len() > limits::LINKS {
        let hint = format!("use at most {}", limits::LINKS);
        return Err(
            Refusal::new(Code::TooLarge, format!("the task waits for {} others", after.len()), hint).into()
        );
    }
    let closed = after.iter().filter(|seq| cx.get::<Tasks>().get(**seq).is_none());
    let envelopes = after.iter().copied().filter(|seq| *seq <= cx.base_head()).collect();
    cx.history.require(Lookup {
        seqs: Vec::new(),
        envelopes,
        keys: closed.map(|seq| Key::outcome(*seq)).collect(),
    })?;

    let mut failed = None;
    for &first in after {
        cited_task(cx, &new.from, first)?;
        new.derive_from(first);
        if let Some((at, outcome)) = outcome_of(cx, first)? {
            new.derive_from(at);
            failed = failed.or((outcome != Outcome::Done).then_some(first));
        }
    }
    Ok(failed)
}

pub(crate) fn cited_task(cx: &Context<'_>, sender: &AgentName, seq: Seq) -> Result<Arc<Logged>, Stop> {
    let cited = cx.cited(sender, seq)?;
    if !matches!(cited.event.kind(), Kind::Task | Kind::Delegate) {
        let hint = "a task's number is the seq of its `task` or `delegate` event";
        return Err(Refusal::invalid(format!("{seq} is a {}, not a task", cited.event.r#type), hint).into());
    }
    Ok(cited)
}

/// The event that ended a task, and how.
fn outcome_of(cx: &Context<'_>, task: Seq) -> Result<Option<(Seq, Outcome)>, Stop> {
    if cx.get::<Tasks>().get(task).is_some() {
        return Ok(None);
    }
    Ok(cx.keyed(Key::outcome(task))?.and_then(|end| Some((end.event.seq, end.marks.closes?.1))))
}
