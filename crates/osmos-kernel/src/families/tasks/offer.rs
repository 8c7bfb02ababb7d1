//! Making a task or a delegation, within the caps of its tree.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq, api::Outcome, body, limits, priority::Priority, record::Key,
    registry, text::grouped,
};

use super::{TaskFact, Tasks, Terms, assign::check_terms, end::close_task, hold::held_task, task::Task};
use crate::{
    core::{Context, Effects, Logged, Lookup, PendingEvent, Stop, span_s},
    families::questions,
};

/// Where a task of the medium's own comes from. No draft can say this.
#[derive(Default)]
pub(crate) struct Origin {
    /// The root that it joins, which may have ended.
    pub(crate) root: Option<Seq>,
    /// The version of an artifact that it reviews or repairs.
    pub(crate) version: Option<Seq>,
    /// For a review: the author, who may not take it.
    pub(crate) barred: Option<AgentName>,
    /// The task whose commit it reviews.
    pub(crate) reviews: Option<Seq>,
}

pub(crate) fn offer_task(cx: &Context<'_>, new: PendingEvent) -> Result<Effects, Stop> {
    offer_from(cx, new, Origin::default())
}

pub(crate) fn offer_from(cx: &Context<'_>, mut new: PendingEvent, origin: Origin) -> Result<Effects, Stop> {
    let mut offer: body::Task = body::read(&new.body)?;
    let lease_s = span_s(Some(&new.body), "lease_s", offer.lease_s, limits::LEASE_S)?;
    if offer.retries.is_some_and(|retries| retries > limits::TASK_RETRIES) {
        let hint = format!("use at most {}", limits::TASK_RETRIES);
        return Err(Refusal::invalid("`retries` is out of range", hint).into());
    }
    if new.r#type.kind() == Kind::Delegate {
        check_assignee(cx, &new)?;
    }
    check_terms(cx, &mut new, &mut offer)?;
    if cx.get::<Tasks>().open.len() >= limits::OPEN_TASKS {
        let detail = format!("the space has {} open tasks", grouped(limits::OPEN_TASKS as u64));
        return Err(Refusal::new(Code::Throttled, detail, "finish or cancel some first").into());
    }
    let mut priority = offer.priority.as_ref().map(Priority::read).transpose()?;
    let mut terms = Terms {
        lease_s,
        version: origin.version,
        barred: origin.barred,
        reviews: origin.reviews,
        ..Terms::stated_in(&offer)
    };

    let maker = new.from.clone();
    let under = match offer.repairs.or(offer.under) {
        Some(under) => Some(held_task(cx, &maker, Some(under), None)?),
        None if maker == AgentName::OSMOS => cx.get::<Tasks>().open.rows(origin.root).next(),
        None => newest_hold(cx, &maker),
    };
    if let Some((seq, parent)) = under {
        // An artifact has one review or repair at a time, and a cap of its own on those.
        if terms.version.is_none() {
            check_tree(cx, seq, parent)?;
        }
        terms.under = Some(seq);
        terms.root = Some(parent.root);
        if maker != AgentName::OSMOS {
            new.derive_from(seq);
        }
        if offer.repairs.is_some() {
            follow_repaired(cx, &mut new, seq, parent)?;
            terms.repairs = Some(seq);
            priority = priority.or(Some(Priority(0)));
        }
    }
    terms.priority = priority.unwrap_or_default();

    let parts = offer.parts.unwrap_or_default();
    if offer.repairs.is_some() && !(terms.after.is_empty() && parts.is_empty()) {
        let hint = "leave out `after` and `parts`, which could make it wait for itself";
        return Err(Refusal::invalid("a repair can't wait for other tasks", hint).into());
    }
    let failed = follow_dependencies(cx, &mut new, &terms.after)?;
    terms.parts = gather_parts(cx, &mut new, &parts, terms.under)?;
    new.facts.add(TaskFact::Offered(Box::new(terms)));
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

impl Terms {
    /// Those that the body alone settles.
    pub(crate) fn stated_in(offer: &body::Task) -> Self {
        let class = offer.class.as_deref();
        Self {
            class: class.filter(|class| class.len() <= limits::LABEL_BYTES).map(registry::class),
            is_goal: class.is_some_and(|class| registry::class(class) == "goal"),
            deadline_s: offer.deadline_s,
            takers: offer.takers.clone().unwrap_or_default(),
            route: offer.route,
            artifact: offer.artifact.clone(),
            has_schema: offer.result_schema.is_some(),
            guard: offer.guard,
            retries: offer.retries.unwrap_or(0),
            is_unsafe_to_repeat: offer.repeatable == Some(false),
            max_tokens: offer.max_tokens,
            max_cost: offer.max_cost,
            after: offer.after.clone().unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// A repair ends the task that it repairs, so it must not stand in for what that one asks for.
fn follow_repaired(
    cx: &Context<'_>,
    repair: &mut PendingEvent,
    seq: Seq,
    broken: &Task,
) -> Result<(), Refusal> {
    broken.check_done(seq)?;
    if broken.has_schema {
        let detail = format!("{seq} has a `result_schema`, so no repair can end it");
        return Err(Refusal::invalid(detail, "finish it yourself, or post task.fail"));
    }
    repair.set("repairs", seq);
    repair.follow(seq, &broken.room);
    questions::drop_escalation_of(cx, seq, repair);
    Ok(())
}

/// Returns those of `parts` that are still open.
fn gather_parts(
    cx: &Context<'_>,
    new: &mut PendingEvent,
    parts: &[Seq],
    under: Option<Seq>,
) -> Result<Vec<Seq>, Stop> {
    follow_dependencies(cx, new, parts)?;
    let mut open = Vec::new();
    for (seq, part) in cx.get::<Tasks>().open.rows(parts.iter().copied()) {
        if part.under != under || (part.maker != new.from && !cx.roster().is_human(&new.from)) {
            let detail = format!("{seq} is not yours, or is a part of another task");
            return Err(Refusal::invalid(detail, "name it in `after` instead").into());
        }
        open.push(seq);
    }
    Ok(open)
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
pub(super) fn follow_dependencies(
    cx: &Context<'_>,
    new: &mut PendingEvent,
    after: &[Seq],
) -> Result<Option<Seq>, Stop> {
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

/// The root of the tree of a task, which may have ended.
pub(crate) fn cited_root(cx: &Context<'_>, sender: &AgentName, seq: Seq) -> Result<Seq, Stop> {
    Ok(TaskFact::root_in(&cited_task(cx, sender, seq)?.facts).unwrap_or(seq))
}

/// The event that ended a task, and how.
fn outcome_of(cx: &Context<'_>, task: Seq) -> Result<Option<(Seq, Outcome)>, Stop> {
    if cx.get::<Tasks>().get(task).is_some() {
        return Ok(None);
    }
    Ok(cx
        .keyed(Key::outcome(task))?
        .and_then(|end| Some((end.event.seq, TaskFact::closed_in(&end.facts)?.1))))
}
