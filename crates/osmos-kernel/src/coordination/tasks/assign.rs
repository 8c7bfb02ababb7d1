//! Who may take a task and on what terms, and what the medium says when that changes.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    body::{self, Guard},
    limits,
    medium::{Notice, TaskAssigned},
    record::Rank,
    suggest,
    team::Who,
    text::quoted,
};
use serde_json::json;

use super::{Owes, Stage, Task};
use crate::{Stop, Turn, gate::Viewer, medium::span_s, turn::New};

impl Turn<'_> {
    /// Checks the terms of a new task, and settles the names in them.
    pub(super) fn check_terms(&self, new: &mut New, offer: &body::Task) -> Result<(), Stop> {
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
            new.marks.has_schema = true;
        }
        if let Some(takers) = &offer.takers {
            new.set("takers", self.resolve_who(takers)?);
        }
        Ok(())
    }

    /// `who`, with each name and role in its one spelling.
    pub(crate) fn resolve_who(&self, who: &Who) -> Result<Who, Refusal> {
        if who.0.len() > limits::LINKS {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("{} agents are named", who.0.len()),
                format!("name at most {}, or a role", limits::LINKS),
            ));
        }
        let (roster, team) = (&self.state().roster, &self.state().rules.team);
        let roles =
            || team.agents.values().flat_map(|agent| &agent.roles).chain(&team.join).map(AsRef::as_ref);
        let resolve = |typed: &String| match typed.to_lowercase().strip_prefix("role:") {
            _ if typed == "*" => Ok(typed.clone()),
            Some(role) if roles().any(|known: &str| known == role) => Ok(format!("role:{role}")),
            Some(role) => Err(Refusal::new(
                Code::UnknownAgent,
                format!("no role is called {}", quoted(role)),
                suggest::hint(role, "roles", roles()),
            )),
            None => roster.resolve(typed).map(ToString::to_string),
        };
        who.0.iter().map(resolve).collect::<Result<_, _>>().map(Who)
    }

    /// The agents that could take a task if it were assigned to none.
    pub(crate) fn takers_of<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = Viewer<'a>> {
        self.kernel.workers(self.now).filter(|viewer| {
            task.is_open_to(viewer) && viewer.can_read(&task.heading()) && *viewer.name != task.maker
        })
    }

    /// Gives a task to `agent`, or with none to all its takers. Its holder, if it has one, loses it.
    pub(crate) fn assignment(&self, seq: Seq, agent: Option<&AgentName>, text: String) -> New {
        let mut new = New::by_medium(Kind::TaskAssigned, &TaskAssigned { task: seq, agent: agent.cloned() })
            .saying(text)
            .telling(agent.cloned(), Rank::Addressed);
        if let Some(task) = self.state().tasks.get(seq) {
            task.holder().into_iter().for_each(|holder| new.tell(holder.clone(), Rank::Urgent));
            new.follow(seq, &task.room);
        }
        new
    }

    pub(crate) fn open_to_all(&mut self, seq: Seq, cause: &str) {
        self.emit(self.assignment(
            seq,
            None,
            format!("The task {seq} is open to all who may take it: {cause}."),
        ));
    }

    pub(crate) fn report_overdue(&mut self, seq: Seq) {
        let Some(task) = self.state().tasks.get(seq) else { return };
        let mut new = New::by_medium(Kind::TaskOverdue, &json!({"task": seq}))
            .saying(format!("The task {seq} has passed its deadline."))
            .telling(task.holder().or(task.assignee.as_ref()).cloned(), Rank::Urgent)
            .telling(self.overseers(task), Rank::Addressed);
        new.follow(seq, &task.room);
        self.emit(new);
    }

    pub(crate) fn report_untaken(&mut self, seq: Seq) {
        let Some(task) = self.state().tasks.get(seq) else { return };
        let (told, text) = match (&task.stage, task.version) {
            (Stage::Blocked { .. }, _) => {
                return self.kernel.soft.timers.postpone(seq, self.now.plus_s(limits::DEADLINE_S));
            }
            (_, Some(version)) => (
                self.state().roster.humans().collect(),
                format!(
                    "No agent has taken the review {seq}, or may. Judge {version} yourself, or reassign it."
                ),
            ),
            (_, None) => (
                vec![task.maker.clone()],
                format!("Your delegation {seq} has not been taken. Wait on, or cancel it."),
            ),
        };
        self.notify(told, Rank::Addressed, &Notice::Untaken { task: seq }, text);
    }

    /// Who answers for a task: its group's lead and its maker, or if the medium made it alone, the humans.
    pub(super) fn overseers(&self, task: &Task) -> Vec<AgentName> {
        let lead = task
            .room
            .as_group()
            .and_then(|group| self.state().groups.get(group))
            .map(|group| group.lead.clone());
        let maker = (task.maker != AgentName::OSMOS).then(|| task.maker.clone());
        let named: Vec<_> = lead.into_iter().chain(maker).collect();
        if named.is_empty() { self.state().roster.humans().collect() } else { named }
    }

    /// Refuses an intent that would act, with no human's leave, on what a step needs leave for.
    pub(crate) fn check_asks_leave(&self, intent: &New) -> Result<(), Refusal> {
        let state = self.state();
        let needs_leave = |(_, task): &(Seq, &Task)| {
            task.guard == Some(Guard::Approval)
                && !task.has_passed_guard
                && state.rules.overlap(&task.about, &intent.about)
        };
        match state
            .tasks
            .held_by(&intent.from)
            .find(needs_leave)
            .filter(|_| !intent.needs_human && intent.marks.approval.is_none())
        {
            Some((seq, _)) => Err(Refusal::new(
                Code::Denied,
                format!("your task {seq} needs a human's approval before anyone acts on its resources"),
                "post this intent with `needs_human`, and begin it after a yes",
            )),
            None => Ok(()),
        }
    }
}

impl Task {
    /// Refuses a `task.done` that would stand in for what the task asks for.
    pub(super) fn check_done(&self, seq: Seq) -> Result<(), Refusal> {
        let (detail, hint) = match self.owes {
            Owes::Artifact(_) => {
                ("is done when its `artifact` is approved", "post artifact.submitted instead")
            }
            Owes::Verdict => ("is a review", "post artifact.approved or artifact.rejected instead"),
            Owes::Result => return self.check_guard(seq),
        };
        Err(Refusal::new(Code::Denied, format!("the task {seq} {detail}"), hint))
    }

    pub(crate) fn check_guard(&self, seq: Seq) -> Result<(), Refusal> {
        let (detail, hint) = match self.guard.filter(|_| !self.has_passed_guard) {
            Some(Guard::Intent) => (
                "is done under an intent, and you have held none since you took it",
                "post an intent about all its resources, then act",
            ),
            Some(Guard::Approval) => (
                "is done under an approved intent, and you have begun none since you took it",
                "post an intent about all its resources with `needs_human`, and begin it after a yes",
            ),
            None => return Ok(()),
        };
        Err(Refusal::new(Code::Denied, format!("the task {seq} {detail}"), hint))
    }
}
