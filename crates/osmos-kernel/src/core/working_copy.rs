//! The kernel on which requests are decided, and how a request is undone.
//!
//! A request changes the state in place, because a copy for each would cost more than most requests do. Nearly every
//! refusal comes before the first event, and has nothing to undo. For the others there is a checkpoint, with the events
//! that have been accepted since:
//!
//! ```text
//! checkpoint ── #8 ── #9 ──┬── #10 ── refused
//!                          └── undoing replays #8 and #9 on the checkpoint, which then stands here
//! ```
//!
//! So no event is replayed twice, however many requests are undone.

use std::{
    ops::Deref,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use osmos_model::{Refusal, Timestamp};

use super::{Entry, History, Kernel, Logged, Lookup, Reading, State, Stop, Transaction, care, kernel::Soft};

/// It is meant for one commit, since it keeps every event that it accepts.
pub struct WorkingCopy {
    kernel: Kernel,
    undo: Undo,
}

/// A reply, and the events that must be durable before anyone hears it.
pub struct Decision<T> {
    pub reply: Result<T, Refusal>,
    pub entries: Vec<Entry>,
}

/// All that it takes to return a kernel to where the request found it.
pub(super) struct Undo {
    checkpoint: State,
    accepted: Vec<Arc<Logged>>,
    /// No event leads to this, so it is copied for each request. That is a few pointers.
    soft: Soft,
    /// Whether the request has begun to apply an event.
    pub(super) is_state_changed: bool,
}

impl Deref for WorkingCopy {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl WorkingCopy {
    pub fn of(kernel: Kernel) -> Self {
        Self { undo: Undo::to(&kernel), kernel }
    }

    /// See [`Kernel::read_clocks`].
    pub fn read_clocks(&mut self, reading: Reading) -> Timestamp {
        self.kernel.read_clocks(reading)
    }

    /// Runs one request. If that needs more of the log than `history` holds, or panics, nothing changes.
    pub fn decide<T>(
        &mut self,
        now: Timestamp,
        history: &History,
        request: impl FnOnce(&mut Transaction<'_>) -> Result<T, Stop>,
    ) -> Result<Decision<T>, Lookup> {
        let Self { kernel, undo } = self;
        undo.soft = kernel.soft.clone();
        undo.is_state_changed = false;
        let was_archived = kernel.is_archived();

        let run = || {
            let mut tx = Transaction::new(kernel, undo, now, history);
            let reply = request(&mut tx).and_then(|reply| tx.settle().map(|()| reply));
            (reply, tx.finish())
        };
        let (reply, entries) = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
            undo.restore(kernel);
            resume_unwind(panic)
        });
        let reply = match reply {
            Ok(reply) => Ok(reply),
            Err(Stop::Refused(refusal, _)) => Err(refusal),
            Err(Stop::Needs(lookup)) => {
                undo.restore(kernel);
                return Err(lookup);
            }
        };

        let events = entries.iter().map(|entry| &entry.cause.logged);
        if was_archived && kernel.is_archived() && !events.clone().all(|it| care::suits_an_archive(it)) {
            undo.restore(kernel);
            return Ok(Decision { reply: Err(Refusal::archived()), entries: Vec::new() });
        }
        undo.accepted.extend(events.cloned());
        Ok(Decision { reply, entries })
    }
}

impl Kernel {
    /// The events that a request would add, or its refusal. Nothing changes.
    pub fn rehearse<T>(
        &self,
        now: Timestamp,
        history: &History,
        request: impl FnOnce(&mut Transaction<'_>) -> Result<T, Stop>,
    ) -> Result<Vec<Arc<Logged>>, Stop> {
        let (mut copy, mut undo) = (self.clone(), Undo::to(self));
        let mut tx = Transaction::new(&mut copy, &mut undo, now, history);
        request(&mut tx)?;
        Ok(tx.finish().into_iter().map(|entry| entry.cause.logged).collect())
    }
}

impl Undo {
    pub(super) fn to(kernel: &Kernel) -> Self {
        Self {
            checkpoint: kernel.state.clone(),
            accepted: Vec::new(),
            soft: kernel.soft.clone(),
            is_state_changed: false,
        }
    }

    pub(super) fn restore(&mut self, kernel: &mut Kernel) {
        kernel.soft = self.soft.clone();
        if std::mem::take(&mut self.is_state_changed) {
            for logged in self.accepted.drain(..) {
                self.checkpoint.apply(&logged).expect("it has been applied to this very state before");
            }
            kernel.state = self.checkpoint.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use osmos_model::{Drafts, Seq, api::PostQuery, team::Team};

    use super::*;
    use crate::Credential;

    type Request = fn(&mut Transaction<'_>) -> Result<(), Stop>;

    fn post(tx: &mut Transaction<'_>, json: &str) -> Result<(), Stop> {
        tx.post(&Credential::Admin, &Drafts::parse(json.as_bytes())?, &PostQuery::default()).map(drop)
    }

    #[test]
    fn a_refusal_a_lookup_and_a_panic_each_undo_their_own_events_and_no_others() {
        const TASK: &str = r#"{"type": "task", "body": {"title": "count"}}"#;
        let now = Timestamp::default();
        let history = History::default();
        let mut copy = WorkingCopy::of(Kernel::new("desk".parse().unwrap()));
        copy.decide(now, &history, |tx| tx.set_team(&Team::default())).unwrap();

        let failures: [Request; 3] = [
            |tx| post(tx, &format!(r#"[{TASK}, {{"type": "task"}}]"#)),
            |tx| post(tx, TASK).and_then(|()| tx.event(Seq(1)).map(drop)),
            |tx| post(tx, TASK).map(|()| panic!("a bug")),
        ];
        for failure in failures {
            copy.decide(now, &history, |tx| post(tx, TASK)).unwrap().reply.unwrap();
            let before = copy.snapshot();
            let decided = catch_unwind(AssertUnwindSafe(|| copy.decide(now, &history, failure)));
            assert!(!matches!(decided, Ok(Ok(Decision { reply: Ok(()), .. }))));
            assert_eq!(copy.snapshot(), before);
        }
        assert_eq!(copy.head(), Seq(5));
    }
}
