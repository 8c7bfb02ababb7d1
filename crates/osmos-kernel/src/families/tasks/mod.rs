//! The open tasks. One that ends is forgotten, and its outcome is found in the log by key.

mod assign;
mod charge;
mod end;
mod hold;
mod offer;
mod result;

mod task;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Draft, Event, Kind, Refusal, Resource, Seq, Timestamp,
    api::Outcome,
    body::{self, Route},
    medium::{Escalation, Reopening, TaskAssigned},
    priority::Priority,
    record::{Logged, Marks},
    registry,
    spend::Spend,
    team::{Limits, Per},
};
use serde::{Deserialize, Serialize};

use self::{assign::report_overdue, hold::release_tasks_of};
use crate::{
    core::{
        ByResource, Context, Family, Heading, Index, PendingEvent, Rule, State, Table, Timer, Transaction,
        lease_has_ended, may_mean,
    },
    families::questions::Questions,
};

pub use self::result::check_result_schema;
pub use self::task::Stage;
pub(crate) use self::{
    assign::{assignment, open_to_all, report_untaken, takers_of, workers},
    end::{bar_principal, close_task},
    hold::{ended, held_task, lapse_task, lose_holder, reopen_task},
    offer::{cited_task, newest_hold, offer_task},
    task::{Owes, Task},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tasks {
    open: Table<Task>,
    ready: OrdSet<(Priority, Seq)>,
    /// Tasks that the medium is to give out by record before the request ends.
    unrouted: OrdSet<Seq>,
    deadlines: OrdSet<(Timestamp, Seq)>,
    /// Open tasks that say they are a goal.
    goals: OrdSet<Seq>,
    held: Index<AgentName>,
    delegated: Index<AgentName>,
    by_resource: ByResource,
    children: Index<Seq>,
    dependants: Index<Seq>,
    /// The open tasks of each tree, by its root.
    members: Index<Seq>,
    trees: Table<Tree>,
    /// The event with which each agent last stopped holding a task.
    freed: OrdMap<AgentName, Seq>,
    /// The newest event that made a task ready, apart from a delegation that says so itself.
    pub offered: Seq,
}

/// What a root and all the tasks ever made under it have used.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Tree {
    tasks: u32,
    spent: Spend,
}

/// What an open task and all beneath it have spent, and may.
pub struct Budget {
    pub task: Seq,
    pub spent: Spend,
    pub tokens: u64,
    pub cost: Option<f64>,
}

impl Family for Tasks {
    type Soft = ();

    const RULES: &[Rule] = &[
        Rule::of(Kind::Task, offer::offer_task),
        Rule::of(Kind::Delegate, offer::offer_task),
        Rule::of(Kind::TaskTake, hold::take),
        Rule::of(Kind::TaskDone, end::finish_task),
        Rule::of(Kind::TaskFail, end::fail_task),
        Rule::of(Kind::TaskRelease, hold::release_task),
        Rule::of(Kind::TaskNote, hold::note_task),
        Rule::of(Kind::TaskCancel, end::cancel_task),
        Rule::of(Kind::Usage, charge::charge),
    ];

    fn apply(&mut self, Logged { event, marks }: &Logged, earlier: &State) -> Result<(), Refusal> {
        if let Some(Escalation::LongHold { event: task }) = earlier.get::<Questions>().approved_by(event)
            && let Some(Task { stage: Stage::Held { since, .. }, .. }) = self.open.get_mut(*task)
        {
            *since = event.time;
        }
        if let Some((task, outcome)) = marks.closes {
            self.close(task, outcome, event.seq);
            return Ok(());
        }
        match (event.kind(), event.cites("task")) {
            (Kind::Task | Kind::Delegate, _) => self.add(event, marks)?,
            (Kind::Usage, _) if marks.root.is_some() => self.charge(&body::read(&event.body)?, marks),
            (Kind::TaskAssigned, _) => self.assign(body::read(&event.body)?, event.seq),
            (Kind::TaskOverdue, Some(task)) => self.drop_deadline(task),
            (Kind::ArtifactSubmitted, _) => {
                if let Some(task) = &marks.delivers {
                    self.set_stage(*task, Stage::InReview, event.seq);
                }
            }
            (_, Some(task)) => self.advance(task, event)?,
            _ => {}
        }
        Ok(())
    }

    fn forget_agent(&mut self, agent: &AgentName) {
        self.freed.remove(agent);
    }

    fn check_retry(state: &State, first: &Event, later: &[Draft]) -> Result<(), Refusal> {
        let task = first.cites("task");
        let stands = || task.and_then(|task| state.get::<Tasks>().lease_of(task)) == Some(first.seq);
        let ends_it = |draft: &Draft| {
            matches!(draft.r#type.kind(), Kind::TaskDone | Kind::TaskFail | Kind::TaskRelease)
                && may_mean(draft, "task", task)
        };
        if first.kind() == Kind::TaskTake && !stands() && !later.iter().any(ends_it) {
            return Err(lease_has_ended(first));
        }
        Ok(())
    }

    fn follow(tx: &mut Transaction<'_>, logged: &Logged) {
        if logged.event.kind() == Kind::SpaceRestored {
            for task in Vec::from_iter(tx.get::<Tasks>().seqs()) {
                lose_holder(tx, task, Reopening::Restored);
            }
        }
    }

    /// Only reactions and the breakers of a tree ask for it.
    fn root_of(cx: &Context<'_>, new: &PendingEvent) -> Option<Seq> {
        if cx.team().reactions.is_empty()
            && !cx.team().breakers.iter().any(|breaker| breaker.per == Per::Tree)
        {
            return None;
        }
        let is_on_task = new.r#type.starts_with("task.") || new.from == AgentName::OSMOS;
        let named = new.body.get("task").filter(|_| is_on_task);
        let named = named.and_then(|task| cx.get::<Tasks>().get(Seq::deserialize(task).ok()?));
        let held = || newest_hold(cx, &new.from).map(|(_, task)| task);
        new.marks.root.or_else(|| Some(named.or_else(held)?.root))
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Tasks>().seqs().collect()
    }

    fn retimed_by(state: &State, Logged { event, marks }: &Logged) -> Vec<Seq> {
        let freed = marks.closes.iter().flat_map(|(task, _)| state.get::<Tasks>().dependants(*task));
        event.cites("task").into_iter().chain(marks.repairs).chain(freed).collect()
    }

    fn timer(state: &State, subject: Seq, now: Timestamp) -> Option<Timer> {
        state.get::<Tasks>().get(subject)?.timer(now)
    }

    fn next_deadline(state: &State) -> Option<(Seq, Timer)> {
        let (at, task) = *state.get::<Tasks>().deadlines.get_min()?;
        Some((task, Timer::new("overdue", at, report_overdue)))
    }

    fn is_held_by(state: &State, agent: &AgentName) -> bool {
        state.get::<Tasks>().load(agent) > 0
    }

    fn held_heading<'s>(state: &'s State, agent: &AgentName, subject: Seq) -> Option<Heading<'s>> {
        state.get::<Tasks>().get(subject).filter(|task| task.holder() == Some(agent)).map(Task::heading)
    }

    fn release(tx: &mut Transaction<'_>, agent: &AgentName) {
        release_tasks_of(tx, agent);
    }
}

impl Tasks {
    pub fn get(&self, seq: Seq) -> Option<&Task> {
        self.open.get(seq)
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.after(Seq(0)).map(|(seq, _)| seq)
    }

    pub(crate) fn after(&self, seq: Seq) -> impl Iterator<Item = (Seq, &Task)> {
        self.open.after(seq)
    }

    /// By priority, then oldest first.
    pub fn ready(&self) -> impl Iterator<Item = (Seq, &Task)> {
        self.open.rows(self.ready.iter().map(|(_, seq)| *seq))
    }

    /// Those of root tasks and of tasks with a budget of their own, if they have spent anything.
    pub(crate) fn budgets<'a>(&'a self, caps: &'a Limits) -> impl Iterator<Item = (&'a Task, Budget)> {
        let budget = move |(seq, task): (Seq, &'a Task)| {
            let spent = self
                .trees
                .get(seq)
                .map(|tree| tree.spent)
                .or((task.budget != (None, None)).then_some(task.spent_under))?;
            let tokens = task.budget.0.unwrap_or(u64::MAX).min(caps.tree_tokens);
            let cost = task.budget.1.into_iter().chain(caps.tree_cost).reduce(f64::min);
            (spent.tokens > 0 || spent.cost > 0.0)
                .then_some((task, Budget { task: seq, spent, tokens, cost }))
        };
        self.open.iter().filter_map(budget)
    }

    pub fn goals(&self) -> impl Iterator<Item = (Seq, &Task)> {
        self.open.rows(self.goals.iter().copied())
    }

    pub fn held_by<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Task)> {
        self.open.rows(self.held.get(agent))
    }

    pub fn delegated_to<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Task)> {
        self.open.rows(self.delegated.get(agent))
    }

    pub(crate) fn holders_about(&self, reach: &[Resource]) -> impl Iterator<Item = &AgentName> {
        self.open.rows(self.by_resource.overlapping(reach)).filter_map(|(_, task)| task.holder())
    }

    pub fn freed_at(&self, agent: &AgentName) -> Seq {
        self.freed.get(agent).copied().unwrap_or_default()
    }

    /// The event that made a task ready, or 0 if it is not.
    pub fn ready_since(&self, seq: Seq) -> Seq {
        if let Some(Task { stage: Stage::Ready { since }, .. }) = self.get(seq) { *since } else { Seq(0) }
    }

    pub(crate) fn lease_of(&self, seq: Seq) -> Option<Seq> {
        self.get(seq)?.lease()
    }

    pub(crate) fn held_since(&self, seq: Seq) -> Option<Timestamp> {
        if let Stage::Held { since, .. } = self.get(seq)?.stage { Some(since) } else { None }
    }

    pub(crate) fn next_unrouted(&self) -> Option<Seq> {
        self.unrouted.get_min().copied()
    }

    pub(crate) fn dependants(&self, seq: Seq) -> impl Iterator<Item = Seq> + use<'_> {
        self.dependants.get(&seq)
    }

    /// An open task, and those above it.
    fn line_from(&self, seq: Option<Seq>) -> impl Iterator<Item = Seq> + use<'_> {
        std::iter::successors(seq, |seq| self.get(*seq)?.under)
    }

    /// An open task, and those beneath it.
    pub(crate) fn with_parts(&self, seq: Seq) -> impl Iterator<Item = (Seq, &Task)> {
        let mut next = vec![seq];
        let seqs = std::iter::from_fn(move || next.pop().inspect(|seq| next.extend(self.children.get(seq))));
        self.open.rows(seqs)
    }

    pub(crate) fn has_parts(&self, seq: Seq) -> bool {
        self.children.count(&seq) > 0
    }

    /// How many tasks `agent` holds, or has been given.
    pub(crate) fn load(&self, agent: &AgentName) -> usize {
        self.delegated.count(agent) + self.held_by(agent).filter(|(_, task)| task.assignee.is_none()).count()
    }

    fn add(&mut self, event: &Event, marks: &Marks) -> Result<(), Refusal> {
        let seq = event.seq;
        let offer = body::read::<body::Task>(&event.body)?;
        let first = offer.after.iter().flatten().chain(&marks.parts).copied();
        let on: OrdSet<_> = first.filter(|first| self.get(*first).is_some()).collect();
        let is_goal = offer.class.as_deref().is_some_and(|class| registry::class(class) == "goal");
        let task = Task::new(event, marks, offer, marks.under.and_then(|under| self.get(under)));
        self.deadlines.extend(task.due.map(|due| (due, seq)));
        for first in on.iter() {
            self.dependants.insert(first, seq);
        }
        if let Some(under) = &task.under {
            self.children.insert(under, seq);
        }
        if let Some(assignee) = &task.assignee {
            self.delegated.insert(assignee, seq);
        }
        self.by_resource.insert_all(&task.about, seq);
        self.members.insert(&task.root, seq);
        match self.trees.get_mut(task.root) {
            Some(tree) => tree.tasks += 1,
            None => self.trees.insert(task.root, Tree::default()),
        }
        if is_goal {
            self.goals.insert(seq);
        }
        self.open.insert(seq, task);
        self.set_stage(
            seq,
            if on.is_empty() { Stage::Ready { since: seq } } else { Stage::Blocked { on } },
            seq,
        );
        for part in &marks.parts {
            self.move_under(*part, Some(seq));
        }
        if let Some(broken) = marks.repairs {
            self.set_stage(broken, Stage::Blocked { on: OrdSet::unit(seq) }, seq);
            self.dependants.insert(&seq, broken);
        }
        Ok(())
    }

    fn charge(&mut self, usage: &body::Usage, marks: &Marks) {
        if let Some(tree) = marks.root.and_then(|root| self.trees.get_mut(root)) {
            tree.spent.add(usage);
        }
        if let Some(task) = marks.charged.and_then(|task| self.open.get_mut(task)) {
            task.spent.add(usage);
        }
        for seq in self.line_from(marks.under).collect::<Vec<_>>() {
            if let Some(task) = self.open.get_mut(seq) {
                task.spent_under.add(usage);
            }
        }
    }

    /// Applies an event that names an open task and leaves it open.
    fn advance(&mut self, seq: Seq, event: &Event) -> Result<(), Refusal> {
        let Some(task) = self.open.get_mut(seq) else { return Ok(()) };
        let Some(stage) = task.advance(event)? else { return Ok(()) };
        // An assignment is for one hold. A delegation is for good.
        if matches!(stage, Stage::Ready { .. }) && !task.is_delegation() {
            for assignee in task.assignee.take().iter() {
                self.delegated.remove(assignee, seq);
            }
        }
        self.set_stage(seq, stage, event.seq);
        Ok(())
    }

    fn assign(&mut self, TaskAssigned { task: seq, agent }: TaskAssigned, at: Seq) {
        let Some(task) = self.open.get_mut(seq) else { return };
        if let Some(old) = &task.assignee {
            self.delegated.remove(old, seq);
        }
        for agent in agent.iter() {
            self.delegated.insert(agent, seq);
        }
        task.assignee = agent;
        task.is_routed = true;
        if matches!(task.stage, Stage::Routing | Stage::Ready { .. } | Stage::Held { .. }) {
            self.set_stage(seq, Stage::Ready { since: at }, at);
        }
    }

    fn drop_deadline(&mut self, seq: Seq) {
        if let Some(due) = self.get(seq).and_then(|task| task.due) {
            self.deadlines.remove(&(due, seq));
        }
    }

    /// The one place where a stage changes, which keeps the indexes true.
    fn set_stage(&mut self, seq: Seq, stage: Stage, at: Seq) {
        let Some(task) = self.open.get_mut(seq) else { return };
        let is_unrouted = matches!(stage, Stage::Ready { .. }) && task.route.is_some() && !task.is_routed;
        match std::mem::replace(&mut task.stage, if is_unrouted { Stage::Routing } else { stage }) {
            Stage::Routing => _ = self.unrouted.remove(&seq),
            Stage::Ready { .. } => _ = self.ready.remove(&(task.priority, seq)),
            Stage::Held { by, .. } => {
                self.held.remove(&by, seq);
                self.freed.insert(by, at);
            }
            Stage::Blocked { on } => on.iter().for_each(|first| self.dependants.remove(first, seq)),
            Stage::AwaitingHuman | Stage::InReview | Stage::InPhase(_) => {}
        }
        match &task.stage {
            Stage::Routing if task.route == Some(Route::Record) => _ = self.unrouted.insert(seq),
            Stage::Ready { .. } => {
                self.ready.insert((task.priority, seq));
                if at != seq || !task.is_delegation() {
                    self.offered = at;
                }
            }
            Stage::Held { by, .. } => self.held.insert(by, seq),
            _ => {}
        }
    }

    fn close(&mut self, seq: Seq, outcome: Outcome, at: Seq) {
        self.set_stage(seq, Stage::AwaitingHuman, at);
        self.drop_deadline(seq);
        let Some(task) = self.open.remove(seq) else { return };
        self.goals.remove(&seq);
        self.by_resource.remove_all(&task.about, seq);
        if let Some(assignee) = &task.assignee {
            self.delegated.remove(assignee, seq);
        }
        self.members.remove(&task.root, seq);
        if self.members.count(&task.root) == 0 {
            self.trees.remove(task.root);
        }
        if let Some(under) = task.under {
            self.children.remove(&under, seq);
            if let Some(parent) = self.open.get_mut(under) {
                parent.add_note(at);
            }
        }
        // Its open children move up, so that cancelling a task above still reaches them.
        for child in self.children.get(&seq).collect::<Vec<_>>() {
            self.move_under(child, task.under);
        }
        // A whole waits for each of its parts to end, however that is.
        let freed =
            self.dependants.get(&seq).filter(|next| outcome == Outcome::Done || Some(*next) == task.under);
        for next in freed.collect::<Vec<_>>() {
            self.unblock(next, seq, at);
        }
    }

    fn move_under(&mut self, seq: Seq, under: Option<Seq>) {
        let Some(task) = self.open.get_mut(seq) else { return };
        for old in std::mem::replace(&mut task.under, under).iter() {
            self.children.remove(old, seq);
        }
        for under in under.iter() {
            self.children.insert(under, seq);
        }
    }

    fn unblock(&mut self, seq: Seq, done: Seq, at: Seq) {
        self.dependants.remove(&done, seq);
        let Some(task) = self.open.get_mut(seq) else { return };
        task.add_note(at);
        if let Stage::Blocked { on } = &mut task.stage {
            on.remove(&done);
            if on.is_empty() {
                self.set_stage(seq, Stage::Ready { since: at }, at);
            }
        }
    }
}
