//! Deadlines. A subject, such as a task, has at most one timer, and its family says which by the subject's stage.

use imbl::{OrdMap, OrdSet};
use osmos_model::{Seq, Timestamp};

use super::{Kernel, State, Stop, Transaction};

/// Timers that fire in one request, so that a backlog of them never makes one huge commit.
const TICK_TIMERS: usize = 1_000;

/// How often a timer that is paused is looked at again.
const PAUSED_S: u64 = 60;

#[derive(Clone, Copy)]
pub(crate) struct Timer {
    /// A timer that is running keeps its deadline for as long as its family wants one of the same purpose.
    purpose: (&'static str, u64),
    /// In steady time.
    pub(super) at: Timestamp,
    action: Action,
    is_shown: bool,
    can_pause: bool,
    is_time_of_day: bool,
}

/// It must end the timer: by an event that changes the subject's stage, or by postponing or forgetting it.
#[derive(Clone, Copy)]
enum Action {
    Direct(fn(&mut Transaction<'_>, Seq)),
    /// It reads the log, and does all of that before it emits.
    Reading(fn(&mut Transaction<'_>, Seq) -> Result<(), Stop>),
}

impl Timer {
    pub(crate) fn new(purpose: &'static str, at: Timestamp, act: fn(&mut Transaction<'_>, Seq)) -> Self {
        Self::of(purpose, at, Action::Direct(act))
    }

    /// For an action that has to look events up first.
    pub(crate) fn reading(
        purpose: &'static str,
        at: Timestamp,
        act: fn(&mut Transaction<'_>, Seq) -> Result<(), Stop>,
    ) -> Self {
        Self::of(purpose, at, Action::Reading(act))
    }

    /// Tells it from an earlier one of its purpose, such as that of the last round.
    pub(crate) fn numbered(self, number: u64) -> Self {
        Self { purpose: (self.purpose.0, number), ..self }
    }

    /// Agents are told when it ends, as `until`.
    pub(crate) fn shown(self) -> Self {
        Self { is_shown: true, ..self }
    }

    /// It fires even while its subject is paused.
    pub(crate) fn unpausable(self) -> Self {
        Self { can_pause: false, ..self }
    }

    /// It stands for a time of day and not for a duration, so it moves when the wall clock jumps.
    pub(crate) fn at_time_of_day(self) -> Self {
        Self { is_time_of_day: true, ..self }
    }

    fn of(purpose: &'static str, at: Timestamp, action: Action) -> Self {
        Self { purpose: (purpose, 0), at, action, is_shown: false, can_pause: true, is_time_of_day: false }
    }
}

impl PartialEq for Timer {
    fn eq(&self, other: &Self) -> bool {
        self.purpose == other.purpose && self.at == other.at
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Timers {
    by_subject: OrdMap<Seq, Timer>,
    by_time: OrdSet<(Timestamp, Seq)>,
}

impl Timers {
    /// Every timer, started afresh at `now`.
    pub(super) fn of(kernel: &Kernel, now: Timestamp) -> Self {
        let state = &kernel.state;
        let mut timers = Self::default();
        timers.rearm(state, state.families.iter().flat_map(|family| (family.timed)(state)).collect(), now);
        timers.follow_wall_clock(kernel.skew_ms() - state.skew_ms);
        timers
    }

    /// Moves the timers that stand for a time of day, after the wall clock has been set back by so much.
    pub(super) fn follow_wall_clock(&mut self, jump_ms: i64) {
        for (subject, timer) in self.by_subject.clone().iter().filter(|(_, timer)| timer.is_time_of_day) {
            self.set(*subject, Some(Timer { at: timer.at.shifted(jump_ms), ..*timer }));
        }
    }

    /// Keeps the timers of `subjects` true to the state.
    pub(super) fn rearm(&mut self, state: &State, mut subjects: Vec<Seq>, now: Timestamp) {
        subjects.sort_unstable();
        subjects.dedup();
        for subject in subjects {
            let wanted = wanted_for(state, subject, now);
            if wanted.map(|timer| timer.purpose) != self.by_subject.get(&subject).map(|timer| timer.purpose) {
                self.set(subject, wanted);
            }
        }
    }

    pub(super) fn next(&self) -> Option<Timestamp> {
        self.by_time.get_min().map(|(at, _)| *at)
    }

    /// When the lease or the window of `subject` ends.
    pub(super) fn until(&self, subject: Seq) -> Option<Timestamp> {
        self.by_subject.get(&subject).filter(|timer| timer.is_shown).map(|timer| timer.at)
    }

    fn set(&mut self, subject: Seq, timer: Option<Timer>) {
        if let Some(old) = self.by_subject.remove(&subject) {
            self.by_time.remove(&(old.at, subject));
        }
        if let Some(timer) = timer {
            self.by_subject.insert(subject, timer);
            self.by_time.insert((timer.at, subject));
        }
    }

    fn first(&self) -> Option<(Seq, Timer)> {
        let (_, subject) = self.by_time.get_min()?;
        Some((*subject, *self.by_subject.get(subject)?))
    }
}

fn wanted_for(state: &State, subject: Seq, now: Timestamp) -> Option<Timer> {
    state.families.iter().find_map(|family| (family.timer)(state, subject, now))
}

impl Kernel {
    /// The first of the deadlines that families keep in their own state.
    pub(super) fn next_deadline(&self) -> Option<(Seq, Timer)> {
        let deadlines = self.state.families.iter().filter_map(|family| (family.next_deadline)(&self.state));
        deadlines.min_by_key(|(_, timer)| timer.at)
    }
}

impl Transaction<'_> {
    /// Acts on the deadlines that have passed.
    pub fn tick(&mut self) -> Result<(), Stop> {
        for fired in 0..TICK_TIMERS {
            let has_passed = |(_, timer): &(Seq, Timer)| timer.at <= self.now;
            let deadline = self.kernel.next_deadline().filter(has_passed);
            let Some((subject, timer)) = deadline.or(self.kernel.soft.timers.first().filter(has_passed))
            else {
                break;
            };
            if deadline.is_none() && timer.can_pause && self.state().is_paused(subject) {
                self.postpone(subject, self.now.plus_s(PAUSED_S));
                continue;
            }
            match timer.action {
                Action::Direct(act) => act(self, subject),
                // A lookup runs the whole tick again, so the work so far is committed first.
                Action::Reading(_) if fired > 0 => break,
                Action::Reading(act) => act(self, subject)?,
            }
        }
        Ok(())
    }

    /// Moves the timer of `subject` later, and never earlier.
    pub(crate) fn postpone(&mut self, subject: Seq, to: Timestamp) {
        let timers = &mut self.0.kernel.soft.timers;
        if let Some(&timer) = timers.by_subject.get(&subject) {
            timers.set(subject, Some(Timer { at: timer.at.max(to), ..timer }));
        }
    }

    /// Gives a subject that was paused at least the whole of its time again.
    pub(crate) fn restart_timer(&mut self, subject: Seq) {
        let whole = wanted_for(self.state(), subject, self.now);
        if let Some(timer) = whole.filter(|timer| timer.can_pause && !timer.is_time_of_day) {
            self.postpone(subject, timer.at);
        }
    }

    pub(crate) fn forget_timer(&mut self, subject: Seq) {
        self.0.kernel.soft.timers.set(subject, None);
    }
}
