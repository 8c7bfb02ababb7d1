//! Taking a task, and the ways in which a hold on one ends with the task still open.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::Outcome,
    body, limits,
    medium::{Escalation, Reopening, TaskReopened},
    record::{Key, Logged, Rank},
    text::listed,
};

use super::{Owes, Stage, Task};
use crate::{Stop, Turn, gate::Heading, turn::New};

impl Turn<'_> {
    /// Leases a ready task to the sender. One writer decides, so one taker wins.
    pub(crate) fn take(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (seq, task) = match body::read::<body::Take>(&new.body)?.task {
            Some(seq) => (seq, self.takeable(&new.from, seq)?),
            None => self.first_ready(&new.from)?,
        };
        new.body.insert("task".into(), seq.into());
        new.follow(seq, &task.room);
        self.accept(new)
    }

    fn takeable(&self, agent: &AgentName, seq: Seq) -> Result<&Task, Stop> {
        self.cited_task(agent, seq)?;
        let refuse =
            |code, detail: String| Refusal::new(code, detail, "leave out `task` to get one that is ready");
        let Some(task) = self.state().tasks.get(seq) else {
            return Err(self.ended(agent, seq, Code::Taken)?.into());
        };
        let refusal = match &task.stage {
            _ if !task.is_for(&self.reader(agent)?.viewer) => refuse(
                Code::Denied,
                match &task.assignee {
                    Some(_) if task.is_delegation() => format!("{seq} is delegated to another agent"),
                    Some(assignee) => format!("{seq} is assigned to {assignee}"),
                    None if task.owes == Owes::Verdict => {
                        format!("{seq} is for a reviewer other than the author")
                    }
                    None => format!("{seq} is for {}", listed(task.takers.0.iter().take(8))),
                },
            ),
            Stage::Routing => {
                Refusal::new(Code::NothingReady, format!("{seq} calls for volunteers"), "post task.volunteer")
            }
            Stage::InReview => refuse(Code::Taken, format!("{seq} waits for the review of its artifact")),
            Stage::InPhase(_) => refuse(Code::NothingReady, format!("{seq} goes through the team's phases")),
            Stage::Ready { .. } => return Ok(task),
            Stage::Held { by, .. } => {
                let until = self.kernel.until(seq).unwrap_or(self.wall_now());
                refuse(Code::Taken, format!("{by} holds {seq}, until {}", until.to_second()))
                    .held_by(by, until)
            }
            Stage::Blocked { on } => {
                refuse(Code::NothingReady, format!("{seq} waits for {}", listed(on.iter().take(8))))
            }
            Stage::AwaitingHuman => {
                refuse(Code::AwaitingHuman, format!("a human decides whether {seq} is tried again"))
            }
        };
        Err(refusal.into())
    }

    fn first_ready(&self, agent: &AgentName) -> Result<(Seq, &Task), Stop> {
        let viewer = self.reader(agent)?.viewer;
        let mut ready = self.state().tasks.ready();
        ready
            .find(|(_, task)| {
                task.is_for(&viewer)
                    && viewer.can_read(&task.heading())
                    && self.state().halts.on_task(task).is_none()
            })
            .ok_or_else(|| {
                let hint = "ask for a brief with `wait_s`: it returns when one is";
                Refusal::new(Code::NothingReady, "no task is ready for you", hint).into()
            })
    }

    pub(crate) fn ended(&self, agent: &AgentName, seq: Seq, code: Code) -> Result<Refusal, Stop> {
        let end = self.keyed(Key::outcome(seq))?.filter(|end| self.can_read(agent, &Heading::of(end)));
        // An end within this array is about to be rolled back, so its seq would mislead.
        let end = end.filter(|end| end.event.seq <= self.base_head());
        let place = end.map(|end| format!(", in {}", end.event.seq)).unwrap_or_default();
        Ok(Refusal::new(code, format!("the task {seq} has ended{place}"), "go on to another"))
    }

    /// The task that `agent` holds: the one named, or else its only one. `lease` fences an older process.
    pub(crate) fn held_task(
        &self,
        agent: &AgentName,
        named: Option<Seq>,
        lease: Option<Seq>,
    ) -> Result<(Seq, &Task), Stop> {
        let not_holder = |detail: String, hint: &str| Stop::from(Refusal::new(Code::NotHolder, detail, hint));
        let tasks = &self.state().tasks;
        let mut held = tasks
            .held_by(agent)
            .filter(|(_, task)| lease.is_none() || task.lease() == lease)
            .map(|(seq, _)| seq);
        let seq = match (named, held.next(), held.next()) {
            (Some(seq), ..) | (None, Some(seq), None) => seq,
            (None, None, _) => {
                return Err(not_holder("you hold no such task".into(), "take one first, with task.take"));
            }
            (None, ..) => return Err(Refusal::invalid("you hold several tasks", "name one in `task`").into()),
        };
        match tasks.get(seq) {
            Some(task) if task.holder() == Some(agent) && (lease.is_none() || task.lease() == lease) => {
                Ok((seq, task))
            }
            task => {
                self.cited_task(agent, seq)?;
                Err(match task.map(Task::holder) {
                    None => self.ended(agent, seq, Code::NotHolder)?.into(),
                    Some(None) if task.is_some_and(|task| matches!(task.stage, Stage::InReview)) => {
                        not_holder(
                            format!("{seq} waits for the review of its artifact"),
                            "there is no more to do: an approval ends it",
                        )
                    }
                    Some(None) => {
                        not_holder(format!("you don't hold {seq}"), "take it first, with task.take")
                    }
                    Some(Some(by)) if by == agent => not_holder(
                        format!("that lease on {seq} has ended, and a newer one is yours"),
                        "stop: leave it to that process",
                    ),
                    Some(Some(by)) => not_holder(format!("{by} holds {seq}"), "stop working on it"),
                })
            }
        }
    }

    /// As [`Self::held_task`], for a draft that then follows that task.
    pub(super) fn follow_held(&self, new: &mut New) -> Result<(Seq, &Task), Stop> {
        let body::Held { task, lease } = body::read(&new.body)?;
        let (seq, task) = self.held_task(&new.from, task, lease)?;
        new.body.insert("task".into(), seq.into());
        new.follow(seq, &task.room);
        Ok((seq, task))
    }

    pub(crate) fn release_task(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        self.follow_held(&mut new)?;
        self.accept(new)
    }

    pub(crate) fn note_task(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let body::TaskNote { task: named, .. } = body::read(&new.body)?;
        let made = named.and_then(|seq| Some((seq, self.state().tasks.get(seq)?)));
        match made.filter(|(_, task)| task.maker == new.from || self.state().roster.is_human(&new.from)) {
            Some((seq, task)) => {
                self.cited_task(&new.from, seq)?;
                new.body.insert("task".into(), seq.into());
                new.follow(seq, &task.room);
                task.holder().into_iter().for_each(|holder| new.tell(holder.clone(), Rank::Addressed));
            }
            None => _ = self.follow_held(&mut new)?,
        }
        self.accept(new)
    }

    pub(crate) fn lapse_task(&mut self, seq: Seq) {
        self.lose_holder(seq, Reopening::Lapsed);
    }

    /// Reopens what `agent` holds, and fails what only it could have taken.
    pub(crate) fn release_tasks_of(&mut self, agent: &AgentName) {
        let is_private =
            |task: &Task| task.room.as_pair().is_some_and(|(one, other)| [one, other].contains(&&**agent));
        let is_stranded = |task: &Task| {
            (task.is_delegation()
                && task.assignee.as_ref() == Some(agent)
                && !matches!(task.stage, Stage::InReview))
                || (is_private(task) && task.maker != *agent)
        };
        let open = self.state().tasks.after(Seq(0));
        for seq in open.filter(|(_, task)| is_stranded(task)).map(|(seq, _)| seq).collect::<Vec<_>>() {
            self.close_task(seq, Outcome::Failed, &format!("{agent} was removed"));
        }
        let held: Vec<_> = self.state().tasks.held_by(agent).map(|(seq, _)| seq).collect();
        held.into_iter().for_each(|seq| self.lose_holder(seq, Reopening::HolderRemoved));
        let given: Vec<_> = self
            .state()
            .tasks
            .delegated_to(agent)
            .filter(|(_, task)| !task.is_delegation())
            .map(|(seq, _)| seq)
            .collect();
        given.into_iter().for_each(|seq| self.open_to_all(seq, &format!("{agent} was removed")));
    }

    pub(crate) fn lose_holder(&mut self, seq: Seq, cause: Reopening) {
        let Some(task) = self.state().tasks.get(seq) else { return };
        let Some(holder) = task.holder() else { return };
        let (escalation, text) = match () {
            () if !task.repeatable => (
                Escalation::OutcomeUnknown { task: seq },
                format!("{holder} stopped while it held {seq}, which is unsafe to repeat: outcome unknown."),
            ),
            () if task.lapses + 1 >= limits::TASK_LAPSES => (
                Escalation::KeepsLapsing { task: seq },
                format!("The lease on {seq} has lapsed {} times.", limits::TASK_LAPSES),
            ),
            () => return self.reopen_task(seq, cause),
        };
        let also = vec![task.maker.clone(), holder.clone()];
        self.escalate(&escalation, format!("{text} May it be tried again?"), Some(also));
    }

    pub(crate) fn reopen_task(&mut self, seq: Seq, cause: Reopening) {
        let Some(task) = self.state().tasks.get(seq) else { return };
        let holder = task.holder().map_or("", |holder| holder);
        let why = match cause {
            Reopening::Lapsed => format!("the lease of {holder} lapsed"),
            Reopening::HolderRemoved => format!("{holder} was removed"),
            Reopening::Approved => "a human let it be tried again".to_owned(),
            Reopening::Restored => "the space was restored from a backup".to_owned(),
            Reopening::Quarantined => format!("{holder} is in quarantine"),
            Reopening::Denied => format!("a human ended the hold of {holder}"),
        };
        let mut new = New::by_medium(Kind::TaskReopened, &TaskReopened { task: seq, cause })
            .saying(format!("The task {seq} is open again: {why}."))
            .telling(task.holder().cloned(), Rank::Urgent)
            .telling([task.maker.clone()], Rank::Addressed);
        new.follow(seq, &task.room);
        self.emit(new);
    }
}
