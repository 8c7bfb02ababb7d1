//! Who may take a task and on what terms, and what the medium says when that changes.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq, Timestamp, body, limits,
    medium::{Notice, TaskAssigned},
    record::Rank,
};
use serde_json::json;

use super::{
    TaskFact, Tasks,
    task::{Owes, Stage, Task},
};
use crate::core::{Context, Kernel, PendingEvent, Stop, Transaction, Viewer, span_s};

/// Checks the terms of a new task, and settles the names in them.
pub(super) fn check_terms(
    cx: &Context<'_>,
    new: &mut PendingEvent,
    offer: &mut body::Task,
) -> Result<(), Stop> {
    offer.deadline_s.map(|seconds| span_s(None, "deadline_s", Some(seconds), 0)).transpose()?;
    if offer.max_cost.is_some_and(|cost| cost < 0.0) {
        return Err(Refusal::invalid("`max_cost` is negative", "give what the work may spend").into());
    }
    if new.r#type.kind() == Kind::Delegate && (offer.takers.is_some() || offer.route.is_some()) {
        let hint = "leave out `takers` and `route`, or post a `task`";
        return Err(Refusal::invalid("a delegation is for the one agent in `to`", hint).into());
    }
    if offer.guard.is_some() && new.about.is_empty() {
        return Err(Refusal::invalid(
            "a `guard` is on resources, and this task names none",
            "give it `about`",
        )
        .into());
    }
    if let Some(schema) = &offer.result_schema {
        super::check_result_schema(schema)?;
    }
    if let Some(takers) = &mut offer.takers {
        *takers = cx.resolve_who(takers)?;
        new.set("takers", takers);
    }
    Ok(())
}

/// The agents that could take a task if it were assigned to none.
pub(crate) fn takers_of<'a>(cx: &'a Context<'_>, task: &'a Task) -> impl Iterator<Item = Viewer<'a>> {
    workers(cx.kernel(), cx.now).filter(|viewer| {
        task.is_open_to(viewer) && viewer.can_read(&task.heading()) && *viewer.name != task.maker
    })
}

/// Gives a task to `agent`, or with none to all its takers. Its holder, if it has one, loses it.
pub(crate) fn assignment(
    cx: &Context<'_>,
    seq: Seq,
    agent: Option<&AgentName>,
    text: String,
) -> PendingEvent {
    let mut new =
        PendingEvent::by_medium(Kind::TaskAssigned, &TaskAssigned { task: seq, agent: agent.cloned() })
            .saying(text)
            .telling(agent.cloned(), Rank::Addressed)
            .stating(TaskFact::Assigned { task: seq, agent: agent.cloned() });
    if let Some(task) = cx.get::<Tasks>().get(seq) {
        if let Some(holder) = task.holder() {
            new.tell(holder.clone(), Rank::Urgent);
        }
        new.follow(seq, &task.room);
    }
    new
}

pub(crate) fn open_to_all(tx: &mut Transaction<'_>, seq: Seq, cause: &str) {
    tx.emit(assignment(tx, seq, None, format!("The task {seq} is open to all who may take it: {cause}.")));
}

pub(super) fn report_overdue(tx: &mut Transaction<'_>, seq: Seq) {
    let Some(task) = tx.get::<Tasks>().get(seq) else { return };
    let mut new = PendingEvent::by_medium(Kind::TaskOverdue, &json!({"task": seq}))
        .saying(format!("The task {seq} has passed its deadline."))
        .telling(task.holder().or(task.assignee.as_ref()).cloned(), Rank::Urgent)
        .telling(overseers(tx, task), Rank::Addressed)
        .stating(TaskFact::ReportedOverdue(seq));
    new.follow(seq, &task.room);
    tx.emit(new);
}

pub(crate) fn report_untaken(tx: &mut Transaction<'_>, seq: Seq) {
    let Some(task) = tx.get::<Tasks>().get(seq) else { return };
    let (told, text) = match (&task.stage, task.version) {
        (Stage::Blocked { .. }, _) => {
            return tx.postpone(seq, tx.now.plus_s(limits::DEADLINE_S));
        }
        (_, Some(version)) => (
            tx.roster().humans().collect(),
            format!("No agent has taken the review {seq}, or may. Judge {version} yourself, or reassign it."),
        ),
        (_, None) if matches!(task.owes, Owes::Review(_)) => (
            tx.roster().humans().collect(),
            format!("No agent has taken the review {seq}. Judge the work yourself, with `osmos review`."),
        ),
        (_, None) => (
            vec![task.maker.clone()],
            format!("Your delegation {seq} has not been taken. Wait on, or cancel it."),
        ),
    };
    let notice = PendingEvent::notice(&Notice::Untaken { task: seq }, text);
    tx.emit(notice.telling(told, Rank::Addressed).stating(TaskFact::ReportedUntaken(seq)));
}

/// Who answers for a task: its group's lead and its maker, or if the medium made it alone, the humans.
pub(super) fn overseers(cx: &Context<'_>, task: &Task) -> Vec<AgentName> {
    let lead = cx.state().leads_of(&task.room).into_iter().next();
    let maker = (task.maker != AgentName::OSMOS).then(|| task.maker.clone());
    let named: Vec<_> = lead.into_iter().chain(maker).collect();
    if named.is_empty() { cx.roster().humans().collect() } else { named }
}

impl Task {
    /// Refuses a `task.done` that would stand in for what the task asks for.
    pub(crate) fn check_done(&self, seq: Seq) -> Result<(), Refusal> {
        let (detail, hint) = match self.owes {
            Owes::Artifact(_) => {
                ("is done when its `artifact` is approved", "post artifact.submitted instead")
            }
            Owes::Verdict => ("is a review", "post artifact.approved or artifact.rejected instead"),
            Owes::Review(_) => ("is a review", "post task.review, with `accept` and your remarks in `text`"),
            Owes::Result => return Ok(()),
        };
        Err(Refusal::new(Code::Denied, format!("the task {seq} {detail}"), hint))
    }
}

/// The agents that the medium may give work to.
pub(crate) fn workers(kernel: &Kernel, now: Timestamp) -> impl Iterator<Item = Viewer<'_>> {
    Viewer::all(&kernel.state).filter(move |viewer| {
        !viewer.agent.human
            && viewer.agent.parent.is_none()
            && viewer.can_post(&Kind::TaskTake.into())
            && !kernel.has_left(viewer.name, now)
    })
}
