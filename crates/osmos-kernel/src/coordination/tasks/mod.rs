//! The open tasks. One that ends is forgotten, and its outcome is found in the log by key.

mod end;
mod hold;
mod offer;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Event, EventType, Kind, Refusal, Resource, Room, Seq, Timestamp,
    api::Outcome,
    body, limits,
    medium::{Escalation, Notice, Reopening, TaskReopened},
    priority::Priority,
    record::{Logged, Marks},
};
use serde::{Deserialize, Serialize};

use crate::{
    gate::Heading,
    table::{Index, Table},
    timer::Timer,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tasks {
    open: Table<Task>,
    ready: OrdSet<(Priority, Seq)>,
    /// Open tasks that say they are a goal.
    goals: OrdSet<Seq>,
    held: Index<AgentName>,
    delegated: Index<AgentName>,
    by_resource: Index<Resource>,
    children: Index<Seq>,
    dependants: Index<Seq>,
    /// The open tasks of each tree, by its root.
    members: Index<Seq>,
    trees: Table<Tree>,
    /// The event with which each agent last stopped holding a task.
    freed: OrdMap<AgentName, Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(crate) maker: AgentName,
    r#type: EventType,
    pub(crate) room: Room,
    /// For a delegation: the only agent that may take it.
    pub(crate) assignee: Option<AgentName>,
    pub(crate) about: Vec<Resource>,
    pub(crate) stage: Stage,
    pub(crate) lease_s: u64,
    pub(crate) priority: Priority,
    /// The task that waits for this one, and ends as it does.
    repairs: Option<Seq>,
    retries: u32,
    lapses: u32,
    repeatable: bool,
    is_reported: bool,
    /// The nearest open task above it.
    pub(crate) under: Option<Seq>,
    root: Seq,
    depth: u32,
    /// What its holder should see: its parents, notes, failures, and the outcomes that it waited for.
    pub(crate) notes: Vec<Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Blocked { on: OrdSet<Seq> },
    Ready { since: Seq },
    Held { by: AgentName, lease: Seq, since: Timestamp },
    AwaitingHuman,
}

/// What a root and all the tasks ever made under it have used.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Tree {
    tasks: u32,
    tokens: u64,
}

impl Tasks {
    pub(crate) fn get(&self, seq: Seq) -> Option<&Task> {
        self.open.get(seq)
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.after(Seq(0)).map(|(seq, _)| seq)
    }

    pub(crate) fn after(&self, seq: Seq) -> impl Iterator<Item = (Seq, &Task)> {
        self.open.after(seq)
    }

    /// By priority, then oldest first.
    pub(crate) fn ready(&self) -> impl Iterator<Item = (Seq, &Task)> {
        self.open.rows(self.ready.iter().map(|(_, seq)| *seq))
    }

    pub(crate) fn goals(&self) -> impl Iterator<Item = (Seq, &Task)> {
        self.open.rows(self.goals.iter().copied())
    }

    pub(crate) fn held_by<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Task)> {
        self.open.rows(self.held.get(agent))
    }

    pub(crate) fn delegated_to<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Task)> {
        self.open.rows(self.delegated.get(agent))
    }

    pub(crate) fn holders_about(&self, reach: &[Resource]) -> impl Iterator<Item = &AgentName> {
        self.open.rows(self.by_resource.overlapping(reach)).filter_map(|(_, task)| task.holder())
    }

    pub(crate) fn freed_at(&self, agent: &AgentName) -> Seq {
        self.freed.get(agent).copied().unwrap_or_default()
    }

    /// The event that made a task ready, or 0 if it is not.
    pub(crate) fn ready_since(&self, seq: Seq) -> Seq {
        if let Some(Task { stage: Stage::Ready { since }, .. }) = self.get(seq) { *since } else { Seq(0) }
    }

    pub(crate) fn lease_of(&self, seq: Seq) -> Option<Seq> {
        self.get(seq)?.lease()
    }

    pub(crate) fn held_since(&self, seq: Seq) -> Option<Timestamp> {
        if let Stage::Held { since, .. } = self.get(seq)?.stage { Some(since) } else { None }
    }

    pub(crate) fn restart_hold(&mut self, seq: Seq, now: Timestamp) {
        if let Some(Task { stage: Stage::Held { since, .. }, .. }) = self.open.get_mut(seq) {
            *since = now;
        }
    }

    pub(crate) fn forget_holder(&mut self, agent: &AgentName) {
        self.freed.remove(agent);
    }

    pub(crate) fn timer(&self, seq: Seq, now: Timestamp) -> Option<(Timer, Timestamp)> {
        let task = self.get(seq)?;
        match task.stage {
            Stage::Held { lease, .. } => Some((Timer::TaskLease(lease), now.plus_s(task.lease_s))),
            Stage::AwaitingHuman => None,
            _ => (task.assignee.is_some() && !task.is_reported)
                .then(|| (Timer::Untaken, now.plus_s(limits::DEADLINE_S))),
        }
    }

    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged) -> Result<(), Refusal> {
        if let Some((task, outcome)) = marks.closes {
            self.close(task, outcome, event.seq);
            return Ok(());
        }
        match (event.kind(), event.cites("task")) {
            (Kind::Task | Kind::Delegate, _) => self.add(event, marks)?,
            (Kind::Usage, _) => {
                if let Some(tree) = marks.root.and_then(|root| self.trees.get_mut(root)) {
                    tree.tokens =
                        tree.tokens.saturating_add(body::read::<body::Usage>(&event.body)?.total_tokens());
                }
            }
            (_, Some(task)) if self.get(task).is_some() => self.advance(task, event)?,
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, event: &Event, marks: &Marks) -> Result<(), Refusal> {
        let (seq, offer) = (event.seq, body::read::<body::Task>(&event.body)?);
        let first = offer.after.into_iter().flatten().chain(marks.parts.iter().copied());
        let on: OrdSet<_> = first.filter(|first| self.get(*first).is_some()).collect();
        let task = Task {
            maker: event.from.clone(),
            r#type: event.r#type.clone(),
            room: event.room.clone(),
            assignee: event.to.first().filter(|_| event.kind() == Kind::Delegate).cloned(),
            about: event.about.clone(),
            stage: Stage::AwaitingHuman,
            lease_s: marks.span_s.unwrap_or_default(),
            priority: marks.priority.unwrap_or_default(),
            repairs: marks.repairs,
            retries: offer.retries.unwrap_or(0),
            lapses: 0,
            repeatable: offer.repeatable.unwrap_or(true),
            is_reported: false,
            under: marks.under,
            root: marks.root.unwrap_or(seq),
            depth: marks.under.and_then(|under| self.get(under)).map_or(0, |under| under.depth + 1),
            notes: event.parents.iter().copied().take(limits::NOTES).collect(),
        };
        on.iter().for_each(|first| self.dependants.insert(first, seq));
        task.under.iter().for_each(|under| self.children.insert(under, seq));
        task.assignee.iter().for_each(|assignee| self.delegated.insert(assignee, seq));
        self.by_resource.insert_all(&task.about, seq);
        self.members.insert(&task.root, seq);
        match self.trees.get_mut(task.root) {
            Some(tree) => tree.tasks += 1,
            None => self.trees.insert(task.root, Tree::default()),
        }
        if offer.class.as_deref() == Some("goal") {
            self.goals.insert(seq);
        }
        self.open.insert(seq, task);
        self.set_stage(
            seq,
            if on.is_empty() { Stage::Ready { since: seq } } else { Stage::Blocked { on } },
            seq,
        );
        marks.parts.iter().for_each(|part| self.move_under(*part, Some(seq)));
        if let Some(broken) = marks.repairs {
            self.set_stage(broken, Stage::Blocked { on: OrdSet::unit(seq) }, seq);
            self.dependants.insert(&seq, broken);
        }
        Ok(())
    }

    /// Applies an event that names an open task and leaves it open.
    fn advance(&mut self, seq: Seq, event: &Event) -> Result<(), Refusal> {
        let Some(task) = self.open.get_mut(seq) else { return Ok(()) };
        let ready = Stage::Ready { since: event.seq };
        let stage = match event.kind() {
            Kind::TaskTake => Stage::Held { by: event.from.clone(), lease: event.seq, since: event.time },
            Kind::TaskRelease => ready,
            Kind::TaskFail => {
                task.retries = task.retries.saturating_sub(1);
                task.add_note(event.seq);
                ready
            }
            Kind::TaskReopened => {
                task.lapses = match body::read::<TaskReopened>(&event.body)?.cause {
                    Reopening::Lapsed => task.lapses + 1,
                    Reopening::Approved => 0,
                    _ => task.lapses,
                };
                ready
            }
            Kind::Escalation => match body::read(&event.body)? {
                Escalation::OutcomeUnknown { .. } | Escalation::KeepsLapsing { .. } => Stage::AwaitingHuman,
                _ => return Ok(()),
            },
            kind => {
                match kind {
                    Kind::TaskNote => task.add_note(event.seq),
                    Kind::Notice => {
                        task.is_reported |= matches!(body::read(&event.body)?, Notice::Untaken { .. });
                    }
                    _ => {}
                }
                return Ok(());
            }
        };
        self.set_stage(seq, stage, event.seq);
        Ok(())
    }

    /// The one place where a stage changes, which keeps the indexes true.
    fn set_stage(&mut self, seq: Seq, stage: Stage, at: Seq) {
        let Some(task) = self.open.get_mut(seq) else { return };
        match std::mem::replace(&mut task.stage, stage) {
            Stage::Ready { .. } => _ = self.ready.remove(&(task.priority, seq)),
            Stage::Held { by, .. } => {
                self.held.remove(&by, seq);
                self.freed.insert(by, at);
            }
            Stage::Blocked { on } => on.iter().for_each(|first| self.dependants.remove(first, seq)),
            Stage::AwaitingHuman => {}
        }
        match &task.stage {
            Stage::Ready { .. } => _ = self.ready.insert((task.priority, seq)),
            Stage::Held { by, .. } => self.held.insert(by, seq),
            _ => {}
        }
    }

    fn close(&mut self, seq: Seq, outcome: Outcome, at: Seq) {
        self.set_stage(seq, Stage::AwaitingHuman, at);
        let Some(task) = self.open.remove(seq) else { return };
        self.goals.remove(&seq);
        self.by_resource.remove_all(&task.about, seq);
        task.assignee.iter().for_each(|assignee| self.delegated.remove(assignee, seq));
        self.members.remove(&task.root, seq);
        if self.members.count(&task.root) == 0 {
            self.trees.remove(task.root);
        }
        if let Some(under) = task.under {
            self.children.remove(&under, seq);
            self.open.get_mut(under).into_iter().for_each(|parent| parent.add_note(at));
        }
        // Its open children move up, so that cancelling a task above still reaches them.
        for child in self.children.get(&seq).collect::<Vec<_>>() {
            self.move_under(child, task.under);
        }
        // A whole waits for each of its parts to end, however that is.
        let freed =
            self.dependants.get(&seq).filter(|next| outcome == Outcome::Done || Some(*next) == task.under);
        freed.collect::<Vec<_>>().into_iter().for_each(|next| self.unblock(next, seq, at));
    }

    fn move_under(&mut self, seq: Seq, under: Option<Seq>) {
        let Some(task) = self.open.get_mut(seq) else { return };
        std::mem::replace(&mut task.under, under).iter().for_each(|old| self.children.remove(old, seq));
        under.iter().for_each(|under| self.children.insert(under, seq));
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

impl Task {
    pub(crate) fn heading(&self) -> Heading<'_> {
        Heading::new(&self.maker, &self.r#type, &self.room)
    }

    pub(crate) fn holder(&self) -> Option<&AgentName> {
        if let Stage::Held { by, .. } = &self.stage { Some(by) } else { None }
    }

    pub(crate) fn lease(&self) -> Option<Seq> {
        if let Stage::Held { lease, .. } = self.stage { Some(lease) } else { None }
    }

    pub(crate) fn is_for(&self, agent: &AgentName) -> bool {
        self.assignee.as_ref().is_none_or(|assignee| assignee == agent)
    }

    fn add_note(&mut self, seq: Seq) {
        self.notes.extend((self.notes.last() != Some(&seq)).then_some(seq));
        self.notes.drain(..self.notes.len().saturating_sub(limits::NOTES));
    }
}
