//! A running count of what an agent has yet to be briefed on, so that no brief scans the log twice.

use std::collections::VecDeque;

use osmos_kernel::{Kernel, Logged, Reader, families::groups::Groups};
use osmos_model::{Seq, limits};

use super::focus::subscriptions_to;

/// The readable events after an agent's cursor that are neither its mail nor its own.
#[derive(Clone, Default)]
pub struct Backlog {
    /// The cursor, the rules and rooms, and the agent that it was counted for.
    basis: (Seq, Seq, Seq),
    counted_to: Seq,
    pub(super) count: u64,
    pub(super) newest: VecDeque<Seq>,
    /// Kept apart, so that other talk never crowds them out.
    pub(super) subscribed: VecDeque<Seq>,
}

/// What an agent has slept through, up to a seq.
#[derive(Default)]
pub struct Missed(Backlog);

impl Backlog {
    /// The seq after which events are still to be counted. It starts over if it no longer applies.
    pub fn resume(&mut self, reader: &Reader<'_>) -> Seq {
        let state = &reader.kernel.state;
        let basis = (state.mail.cursor(reader.name()), gates_since(reader.kernel), reader.viewer.agent.since);
        if self.basis != basis || self.counted_to > state.head {
            *self = Self { basis, counted_to: basis.0, ..Self::default() };
        }
        self.counted_to
    }

    /// Counts the next event of the log.
    pub fn count(&mut self, reader: &Reader<'_>, logged: &Logged) {
        let seq = logged.event.seq;
        self.counted_to = seq;
        if is_news(reader, logged) {
            self.count += 1;
            push(&mut self.newest, seq);
            if subscriptions_to(reader, &logged.event).next().is_some() {
                push(&mut self.subscribed, seq);
            }
        }
    }

    /// Adds what was counted for it since its wait began. It must have been up to date then.
    pub fn add(&mut self, Missed(missed): Missed) {
        let is_new = |seq: &&Seq| **seq > self.counted_to;
        for seq in missed.newest.iter().filter(is_new) {
            push(&mut self.newest, *seq);
        }
        for seq in missed.subscribed.iter().filter(is_new) {
            push(&mut self.subscribed, *seq);
        }
        self.count += missed.count;
        self.counted_to = self.counted_to.max(missed.counted_to);
    }

    /// What it has counted since its count was `count`.
    pub(super) fn since(&self, count: u64) -> Missed {
        Missed(Self { count: self.count - count, ..self.clone() })
    }
}

/// The newest event that changed the rules, or who is in a room.
pub(crate) fn gates_since(kernel: &Kernel) -> Seq {
    kernel.state.rules_since.max(kernel.state.get::<Groups>().changed)
}

pub(super) fn is_news(reader: &Reader<'_>, logged: &Logged) -> bool {
    let is_mail = logged.core.mail.iter().any(|(agent, _)| agent == reader.name());
    logged.event.from != *reader.name() && !is_mail && reader.could_be_briefed(logged)
}

fn push(window: &mut VecDeque<Seq>, seq: Seq) {
    if window.len() == limits::BRIEF_WINDOW {
        window.pop_front();
    }
    window.push_back(seq);
}
