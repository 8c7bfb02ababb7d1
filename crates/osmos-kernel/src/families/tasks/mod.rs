//! The open tasks. One that ends is forgotten, and its outcome is found in the log by key.

mod assign;
mod charge;
mod end;
mod fact;
mod hold;
mod offer;
mod result;

mod task;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Draft, Event, Kind, Refusal, Resource, Seq, Timestamp,
    api::Outcome,
    body::Route,
    medium::{Escalation, Reopening},
    priority::Priority,
    spend::Spend,
    team::{Limits, Per},
};
use serde::{Deserialize, Serialize};

use self::{assign::report_overdue, hold::release_tasks_of};
use crate::{
    core::{
        BareEvent, ByResource, Context, Family, Heading, Index, Logged, PendingEvent, Rule, State, Table,
        Timer, Transaction, lease_has_ended, may_mean,
    },
    families::questions::Questions,
};

pub(crate) use self::{
    assign::{assignment, open_to_all, report_untaken, takers_of, workers},
    end::{close_task, record_attempt, record_closing, record_principal},
    fact::{Charge, Terms, Work},
    hold::{ended, held_task, lapse_task, lose_holder, reopen_task},
    offer::{Origin, cited_root, cited_task, newest_hold, offer_from, offer_task},
    task::{Owes, Task},
};
pub use self::{fact::TaskFact, result::check_result_schema, task::Stage};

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
    type Fact = TaskFact;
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

    fn overhear(&mut self, event: &BareEvent<'_>, earlier: &State) {
        if let Some(Escalation::LongHold { event: task }) = earlier.get::<Questions>().approved_by(event)
            && let Some(Task { stage: Stage::Held { since, .. }, .. }) = self.open.get_mut(*task)
        {
            *since = event.time;
        }
    }

    fn apply(&mut self, fact: &TaskFact, event: &BareEvent<'_>, _: &State) {
        let at = event.seq;
        match fact {
            TaskFact::Offered(terms) => self.add(event, terms),
            TaskFact::Taken(task) => {
                self.change(*task, |task| task.spent = Spend::default());
                self.set_stage(
                    *task,
                    Stage::Held { by: event.from.clone(), lease: at, since: event.time },
                    at,
                );
            }
            TaskFact::Released(task) => self.reopen(*task, at),
            TaskFact::Retried(task) => {
                self.change(*task, |task| task.use_retry(at));
                self.reopen(*task, at);
            }
            TaskFact::Reopened { task, cause } => {
                self.change(*task, |task| task.count_lapse(*cause));
                self.reopen(*task, at);
            }
            TaskFact::Assigned { task, agent } => self.assign(*task, agent.clone(), at),
            TaskFact::AwaitsHuman(task) => self.set_stage(*task, Stage::AwaitingHuman, at),
            TaskFact::Delivered(task) => self.set_stage(*task, Stage::InReview, at),
            TaskFact::EnteredPhase { task, phase } => {
                self.set_stage(*task, Stage::InPhase(phase.clone()), at)
            }
            TaskFact::Closed { task, outcome } => self.close(*task, *outcome, at),
            TaskFact::Noted(task) => self.change(*task, |task| task.add_note(at)),
            TaskFact::Called(task) => {
                self.change(*task, |task| task.first_call = task.first_call.or(Some(at)))
            }
            TaskFact::Volunteered(task) => {
                self.change(*task, |task| _ = task.volunteers.insert(event.from.clone()))
            }
            TaskFact::ReportedUntaken(task) => self.change(*task, |task| task.is_reported = true),
            TaskFact::ReportedOverdue(task) => self.drop_deadline(*task),
            TaskFact::Spent(charge) => self.charge(charge),
            // These are for later families.
            TaskFact::Attempted(_) | TaskFact::DoneFor(_) | TaskFact::InTree(_) => {}
        }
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
        TaskFact::root_in(&new.facts).or_else(|| Some(named.or_else(held)?.root))
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Tasks>().seqs().collect()
    }

    fn retimed_by(state: &State, fact: &TaskFact) -> Vec<Seq> {
        let mut retimed = Vec::from_iter(fact.moves());
        if let TaskFact::Closed { task, .. } = fact {
            retimed.extend(state.get::<Tasks>().dependants(*task));
        }
        if let TaskFact::ReportedUntaken(task) = fact {
            retimed.push(*task);
        }
        retimed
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

    fn add(&mut self, event: &BareEvent<'_>, terms: &Terms) {
        let seq = event.seq;
        let first = terms.after.iter().chain(&terms.parts).copied();
        let on: OrdSet<_> = first.filter(|first| self.get(*first).is_some()).collect();
        let task = Task::new(event, terms, terms.under.and_then(|under| self.get(under)));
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
        if terms.is_goal {
            self.goals.insert(seq);
        }
        self.open.insert(seq, task);
        self.set_stage(
            seq,
            if on.is_empty() { Stage::Ready { since: seq } } else { Stage::Blocked { on } },
            seq,
        );
        for part in &terms.parts {
            self.move_under(*part, Some(seq));
        }
        if let Some(broken) = terms.repairs {
            self.set_stage(broken, Stage::Blocked { on: OrdSet::unit(seq) }, seq);
            self.dependants.insert(&seq, broken);
        }
    }

    /// For what leaves a task's stage and its indexes as they are.
    fn change(&mut self, seq: Seq, change: impl FnOnce(&mut Task)) {
        if let Some(task) = self.open.get_mut(seq) {
            change(task);
        }
    }

    fn charge(&mut self, charge: &Charge) {
        let Some(root) = charge.root else { return };
        if let Some(tree) = self.trees.get_mut(root) {
            tree.spent.add(charge.spend);
        }
        if let Some(held) = charge.held {
            self.change(held, |task| task.spent.add(charge.spend));
        }
        for above in Vec::from_iter(self.line_from(charge.under)) {
            self.change(above, |task| task.spent_under.add(charge.spend));
        }
    }

    fn reopen(&mut self, seq: Seq, at: Seq) {
        let Some(task) = self.open.get_mut(seq) else { return };
        // An assignment is for one hold. A delegation is for good.
        if !task.is_delegation()
            && let Some(assignee) = task.assignee.take()
        {
            self.delegated.remove(&assignee, seq);
        }
        self.set_stage(seq, Stage::Ready { since: at }, at);
    }

    fn assign(&mut self, seq: Seq, agent: Option<AgentName>, at: Seq) {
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
            Stage::Routing
            | Stage::Blocked { .. }
            | Stage::AwaitingHuman
            | Stage::InReview
            | Stage::InPhase(_) => {}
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
