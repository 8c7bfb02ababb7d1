//! The open tasks as they stand, edits included.

use osmos_model::{
    AgentName, Event, Kind, Seq,
    api::{Course, TaskReport, TaskStage, TaskStatus, Tasks},
    board::Edit,
};

use crate::{
    core::{History, Reader, Stop},
    families::{
        halts::Halts,
        reviews::Reviews,
        tasks::{self, Stage, Task},
    },
};

/// What the state alone knows of an open task. A board counts and filters these, and reads only the events that it shows.
pub struct Card {
    pub task: Seq,
    pub stage: TaskStage,
    /// Its holder, or else whom it is for.
    pub agent: Option<AgentName>,
    pub priority: u8,
    pub under: Option<Seq>,
    pub waits_for: Vec<Seq>,
}

impl Card {
    pub fn holder(&self) -> Option<&AgentName> {
        self.agent.as_ref().filter(|_| self.stage == TaskStage::Held)
    }
}

impl Reader<'_> {
    pub fn board(&self) -> Vec<Card> {
        let open = self.kernel.state.get::<tasks::Tasks>().after(Seq(0));
        let card = |(seq, task): (Seq, &Task)| Card {
            task: seq,
            stage: task.stage.shown(),
            agent: task.holder().or(task.assignee.as_ref()).cloned(),
            priority: task.priority.0,
            under: task.under,
            waits_for: blockers_of(task),
        };
        open.filter(|(_, task)| self.viewer.can_read(&task.heading())).map(card).collect()
    }

    /// A page of the open tasks.
    pub fn tasks(&self, history: &History, after: Seq, limit: usize) -> Result<Tasks, Stop> {
        let open = self.kernel.state.get::<tasks::Tasks>().after(after);
        let page = Vec::from_iter(open.filter(|(_, task)| self.viewer.can_read(&task.heading())).take(limit));
        let events =
            self.events(history, &Vec::from_iter(page.iter().map(|(seq, _)| *seq)), limit, |_| true)?;
        history.require_events(page.iter().take(events.len()).flat_map(|(_, task)| task.edits()))?;

        let next = events.last().map_or(after, |event| event.seq);
        let mut tasks = Vec::new();
        for ((_, task), mut event) in page.into_iter().zip(events) {
            self.apply_edits(history, task, &mut event)?;
            tasks.push(self.status_of(task, event));
        }
        Ok(Tasks { tasks, next })
    }

    pub fn task(&self, history: &History, seq: Seq) -> Result<TaskReport, Stop> {
        let Course { task: event, end, .. } = self.course(history, seq)?;
        let open = self.kernel.state.get::<tasks::Tasks>().get(seq);
        let (outcome, end) = end.unzip();
        Ok(TaskReport { open: open.map(|task| self.status_of(task, event.clone())), event, outcome, end })
    }

    /// Each edit passes the gate as an event of its own.
    pub(super) fn apply_edits(&self, history: &History, task: &Task, event: &mut Event) -> Result<(), Stop> {
        for seq in task.edits() {
            if let Some(edit) = history.event(seq)?.and_then(|logged| self.see(&logged)) {
                Edit::apply(&edit, event);
            }
        }
        Ok(())
    }

    fn status_of(&self, task: &Task, event: Event) -> TaskStatus {
        let state = &self.kernel.state;
        TaskStatus {
            stage: task.stage.shown(),
            holder: task.holder().cloned(),
            assignee: task.assignee.clone(),
            may_take: task.is_for(&self.viewer)
                && state.get::<Halts>().on_task(task).is_none()
                && self.viewer.can_post(&Kind::TaskTake.into()),
            phase: task.phase().cloned(),
            first_call: task.first_call,
            priority: task.priority.0,
            under: task.under,
            waits_for: blockers_of(task),
            until: self.kernel.until(event.seq),
            review: state.get::<Reviews>().status_of(event.seq),
            event,
        }
    }
}

fn blockers_of(task: &Task) -> Vec<Seq> {
    if let Stage::Blocked { on } = &task.stage { on.iter().copied().collect() } else { Vec::new() }
}
