//! How a task ends, and what ends with it.

use std::{collections::VecDeque, sync::Arc};

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::{Outcome, word},
    body,
    medium::TaskClosed,
    record::{Logged, Rank},
};

use crate::{Stop, Turn, turn::New};

/// Tasks that end because another did: each with its outcome and the cause.
type Fallout = VecDeque<(Seq, Outcome, String)>;

impl Turn<'_> {
    pub(crate) fn finish_task(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (seq, task) = self.follow_held(&mut new)?;
        task.check_done(seq)?;
        if task.has_schema {
            self.check_result(&mut new, seq)?;
        }
        self.bar_principal(&mut new);
        new.marks.work = task.work(self.state().roster.principal(&new.from), self.now);
        let is_checked = new.body.get("checked") == Some(&true.into());
        if self.state().rules.team.guards.require_check
            && !is_checked
            && !self.state().roster.is_human(&new.from)
        {
            let hint =
                "`osmos done` runs it where the work is; if you have run it yourself, set `checked` to true";
            return Err(
                Refusal::new(Code::Denied, "the team's check must pass before a task is done", hint).into()
            );
        }
        self.end_by_draft(new, seq, Outcome::Done)
    }

    pub(crate) fn fail_task(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        body::read::<body::Fail>(&new.body)?;
        let (seq, task) = self.follow_held(&mut new)?;
        // Its own word is enough for a failure, and never for a success.
        new.marks.work = task.work(self.state().roster.principal(&new.from), self.now);
        new.marks.credit = new.marks.work.is_some().then_some(false);
        if task.retries == 0 { self.end_by_draft(new, seq, Outcome::Failed) } else { self.accept(new) }
    }

    pub(crate) fn cancel_task(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let body::Cancel { task: seq, .. } = body::read(&new.body)?;
        self.cited_task(&new.from, seq)?;
        let tasks = &self.state().tasks;
        let Some(task) = tasks.get(seq) else { return Err(self.ended(&new.from, seq, Code::Taken)?.into()) };
        let mut above = std::iter::successors(Some(task), |task| tasks.get(task.under?)).skip(1);
        let is_in_charge = above.any(|task| task.maker == new.from || task.holder() == Some(&new.from))
            || task.room.as_group().is_some_and(|group| self.commands(&new.from, group));
        let has_left = task.room.as_group().is_some() && !self.reader(&new.from)?.viewer.is_in(&task.room);
        if (task.maker != new.from || has_left) && !is_in_charge && !self.state().roster.is_human(&new.from) {
            let hint = "ask its maker or a human; a holder gives up with task.fail or task.release";
            return Err(Refusal::new(Code::Denied, format!("{seq} is {}'s task", task.maker), hint).into());
        }
        new.body.insert("task".into(), seq.into());
        new.follow(seq, &task.room);
        self.end_by_draft(new, seq, Outcome::Cancelled)
    }

    fn end_by_draft(&mut self, mut new: New, seq: Seq, outcome: Outcome) -> Result<Arc<Logged>, Stop> {
        let task =
            self.state().tasks.get(seq).ok_or_else(|| Refusal::invalid("no such task", "check its seq"))?;
        let (maker, room) = (task.maker.clone(), task.room.clone());
        let worker = task.holder().or(task.assignee.as_ref()).filter(|worker| **worker != new.from).cloned();
        self.check_addressees(&new, Some(&maker))?;
        new.marks.closes = Some((seq, outcome));
        new.return_to(&maker);
        if outcome == Outcome::Failed || room.as_group().is_some() {
            new.mail(self.overseers(task), Rank::Addressed);
        }

        let fallout = self.fallout(seq, outcome);
        let ending = self.accept_checked(new)?;
        // The medium tells the worker itself, so that no gate can hide a cancellation.
        if let Some(worker) = worker {
            let text = format!(
                "The task {seq} was cancelled by {}, in {}. Stop working on it.",
                ending.event.from, ending.event.seq
            );
            let mut closed =
                New::by_medium(Kind::TaskClosed, &TaskClosed { task: seq, outcome }).saying(text);
            closed.follow(seq, &room);
            self.emit(closed.telling([worker], Rank::Urgent));
        }
        self.close_all(fallout);
        Ok(ending)
    }

    /// Ends a task in the medium's name. `cause` completes "It has ended, because".
    pub(crate) fn close_task(&mut self, seq: Seq, outcome: Outcome, cause: &str) {
        self.close_all(Fallout::from([(seq, outcome, cause.to_owned())]));
    }

    /// A queue and not recursion, because a chain of dependants may be thousands long.
    fn close_all(&mut self, mut fallout: Fallout) {
        while let Some((seq, outcome, cause)) = fallout.pop_front() {
            let Some(task) = self.state().tasks.get(seq) else { continue };
            let mut new = New::by_medium(Kind::TaskClosed, &TaskClosed { task: seq, outcome })
                .saying(format!("The task {seq} has ended as {}: {cause}.", word(&outcome)))
                .telling(task.holder().or(task.assignee.as_ref()).cloned(), Rank::Urgent);
            new.return_to(&task.maker);
            new.follow(seq, &task.room);
            new.marks.closes = Some((seq, outcome));
            fallout.extend(self.fallout(seq, outcome));
            self.emit(new);
        }
    }

    fn fallout(&self, seq: Seq, outcome: Outcome) -> Fallout {
        let tasks = &self.state().tasks;
        let Some(task) = tasks.get(seq) else { return Fallout::new() };
        let repaired = task.repairs.map(|broken| (broken, outcome, format!("so did its repair {seq}")));
        let mut fallout = Fallout::from_iter(repaired);
        if outcome != Outcome::Done {
            let cause = |link: &str| format!("it {link} {seq}, which ended undone");
            let later = tasks.dependants.get(&seq).filter(|next| Some(*next) != task.under);
            fallout.extend(
                tasks.children.get(&seq).map(|child| (child, Outcome::Cancelled, cause("is part of"))),
            );
            fallout.extend(later.map(|next| (next, Outcome::Failed, cause("comes after"))));
            let judged = task
                .version
                .and_then(|version| self.state().artifacts.get(version))
                .filter(|artifact| artifact.job == Some(seq));
            let waiting = judged.into_iter().flat_map(|artifact| &artifact.deliveries);
            fallout.extend(waiting.map(|next| (*next, Outcome::Failed, cause("waits for"))));
        }
        // A goal would otherwise go on to its next phase with this work missing.
        let goal = task.under.filter(|goal| tasks.get(*goal).is_some_and(|goal| goal.phase().is_some()));
        if outcome == Outcome::Failed && task.maker == AgentName::OSMOS {
            fallout.extend(goal.map(|goal| (goal, outcome, format!("its part {seq} has failed"))));
        }
        fallout
    }
}
