//! Deadlines. Each task, intent, request and proposal has at most one timer, and its stage says which.

use imbl::{OrdMap, OrdSet};
use osmos_model::{Event, Seq, Timestamp};

use crate::{Kernel, Stop, Turn, state::State};

/// Timers that fire in one turn, so that a backlog of them never makes one huge commit.
const TICK_TIMERS: usize = 1_000;

/// How often a timer that a halt has stopped is looked at again.
const PAUSED_S: u64 = 60;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Timer {
    /// The lease with this seq lapses.
    TaskLease(Seq),
    Untaken,
    /// A task is not taken by the agent that the medium or a lead gave it to.
    Unclaimed,
    /// The call for volunteers closes.
    Volunteers,
    /// A proposal's round with this number ends.
    Round(u32),
    /// A reservation's window opens.
    Due,
    /// A reservation's window closes.
    Window,
    IntentLease,
    NoReply,
    /// A constraint's time is up.
    Constraint,
    /// A breaker's pause or its probe is over.
    Breaker,
    /// An immune step wears off.
    Step,
    /// The trial of a patch ends.
    Trial,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Timers {
    by_subject: OrdMap<Seq, (Timer, Timestamp)>,
    by_time: OrdSet<(Timestamp, Seq)>,
}

impl Timers {
    pub(crate) fn of(kernel: &Kernel, now: Timestamp) -> Self {
        let (mut timers, state) = (Self::default(), &kernel.state);
        let subjects = state
            .tasks
            .seqs()
            .chain(state.intents.seqs())
            .chain(state.talk.requests())
            .chain(state.proposals.seqs())
            .chain(state.constraints.seqs())
            .chain(state.halts.seqs())
            .chain(state.responses.seqs())
            .chain(state.evolution.on_trial());
        subjects.for_each(|subject| timers.rearm(state, subject, now));
        timers.follow_wall_clock(state, kernel.skew_ms() - state.skew_ms);
        timers
    }

    /// Moves the timers that stand for a time of day, after the wall clock has been set back by so much.
    pub(crate) fn follow_wall_clock(&mut self, state: &State, jump_ms: i64) {
        for subject in state.intents.on_wall_clock() {
            if let Some(&(timer, at)) = self.by_subject.get(&subject) {
                self.set(subject, Some((timer, at.shifted(jump_ms))));
            }
        }
    }

    /// Keeps the timers true to the state that `event` has just changed. It has ended or freed those in `freed`.
    pub(crate) fn follow(&mut self, state: &State, event: &Event, freed: Vec<Seq>) {
        let cited = ["task", "repairs", "intent", "event", "proposal"]
            .into_iter()
            .filter_map(|field| event.cites(field));
        cited.chain([event.seq]).chain(freed).for_each(|subject| self.rearm(state, subject, state.time));
    }

    pub(crate) fn next(&self) -> Option<Timestamp> {
        self.by_time.get_min().map(|(at, _)| *at)
    }

    /// When the lease or the window of `subject` ends.
    pub(crate) fn until(&self, subject: Seq) -> Option<Timestamp> {
        let (timer, at) = self.by_subject.get(&subject)?;
        matches!(timer, Timer::TaskLease(_) | Timer::IntentLease | Timer::Window).then_some(*at)
    }

    /// Moves a timer later, and never earlier.
    pub(crate) fn postpone(&mut self, subject: Seq, to: Timestamp) {
        if let Some(&(timer, at)) = self.by_subject.get(&subject) {
            self.set(subject, Some((timer, at.max(to))));
        }
    }

    /// Gives each of `subjects` at least the whole of its time again.
    pub(crate) fn restart(&mut self, state: &State, subjects: Vec<Seq>, now: Timestamp) {
        for subject in subjects {
            let whole = state.tasks.timer(subject, now).or_else(|| {
                state
                    .intents
                    .timer(subject, now, state.skew_ms)
                    .filter(|(timer, _)| *timer == Timer::IntentLease)
            });
            whole.into_iter().for_each(|(_, at)| self.postpone(subject, at));
        }
    }

    pub(crate) fn forget(&mut self, subject: Seq) {
        self.set(subject, None);
    }

    fn rearm(&mut self, state: &State, subject: Seq, now: Timestamp) {
        let wanted = (state.tasks.timer(subject, now))
            .or_else(|| state.intents.timer(subject, now, state.skew_ms))
            .or_else(|| state.talk.timer(subject))
            .or_else(|| state.proposals.timer(subject))
            .or_else(|| state.constraints.timer(subject))
            .or_else(|| state.halts.timer(subject))
            .or_else(|| state.responses.timer(subject))
            .or_else(|| state.evolution.timer(subject));
        // A timer that is already running keeps its deadline: only a renewal extends a lease.
        if wanted.map(|(timer, _)| timer) != self.by_subject.get(&subject).map(|(timer, _)| *timer) {
            self.set(subject, wanted);
        }
    }

    fn set(&mut self, subject: Seq, timer: Option<(Timer, Timestamp)>) {
        if let Some((_, at)) = self.by_subject.remove(&subject) {
            self.by_time.remove(&(at, subject));
        }
        if let Some((timer, at)) = timer {
            self.by_subject.insert(subject, (timer, at));
            self.by_time.insert((at, subject));
        }
    }

    fn due(&self, now: Timestamp) -> Option<(Seq, Timer)> {
        let (_, subject) = self.by_time.get_min().filter(|(at, _)| *at <= now)?;
        Some((*subject, self.by_subject.get(subject)?.0))
    }
}

impl Turn<'_> {
    /// Acts on the deadlines that have passed.
    pub fn tick(&mut self) -> Result<(), Stop> {
        for done in 0..TICK_TIMERS {
            if let Some((_, task)) = self.state().tasks.next_deadline().filter(|(at, _)| *at <= self.now) {
                self.report_overdue(task);
                continue;
            }
            if let Some((_, question)) =
                self.state().questions.next_reminder().filter(|(at, _)| *at <= self.now)
            {
                self.remind(question);
                continue;
            }
            let Some((subject, timer)) = self.kernel.soft.timers.due(self.now) else { break };
            match timer {
                Timer::Breaker => self.probe(subject),
                Timer::Step => self.wear_off(subject),
                Timer::Constraint => self.end_constraint(subject),
                // An approval doesn't keep, even through a halt.
                _ if timer != Timer::Window && self.is_paused(subject) => {
                    self.kernel.soft.timers.postpone(subject, self.now.plus_s(PAUSED_S));
                }
                Timer::TaskLease(_) => self.lapse_task(subject),
                Timer::Untaken => self.report_untaken(subject),
                Timer::Unclaimed => self.open_to_all(subject, "it was not taken in time"),
                Timer::Volunteers => self.route(subject),
                // A lookup runs the whole tick again, so the work so far is committed first.
                Timer::Round(_) if done > 0 => break,
                Timer::Round(_) => self.close_round(subject)?,
                Timer::Trial => self.end_trial(subject),
                Timer::Due => self.report_due(subject),
                Timer::Window => self.close_window(subject),
                Timer::IntentLease => self.lapse_intent(subject),
                Timer::NoReply if self.pass_up(subject) => {}
                Timer::NoReply => self.report_no_reply(subject),
            }
        }
        Ok(())
    }
}
