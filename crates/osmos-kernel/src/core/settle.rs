//! What follows from events: reactions at the end of their request, and what the watchers make of a commit's.

use std::{cell::Cell, collections::BTreeSet, sync::Arc};

use osmos_model::Seq;

use super::{Hooks, Logged, Lookup, Stop, Transaction, family::Respond};

/// A new event, with how it came about.
#[derive(Clone)]
pub struct Cause {
    pub logged: Arc<Logged>,
    /// The root of the work in which it came about. That may have ended since.
    pub(crate) root: Option<Seq>,
    /// Whether it is its sender's first event in its request.
    pub(crate) is_first: bool,
    /// How many reactions have led to it.
    pub(super) depth: u32,
}

/// How far one request's reactions have gone, so that they can be bounded. No rollback refunds it.
#[derive(Default)]
pub(crate) struct Cascade {
    /// How many reactions have led to the events that are being emitted.
    pub(crate) depth: u32,
    /// How many events they have asked for.
    pub(crate) made: usize,
    /// What they have read and written.
    pub(crate) bytes: Cell<usize>,
    /// The names of those that have met a bound.
    pub(crate) capped: BTreeSet<String>,
    /// How many of the request's events have been reacted to.
    reacted: usize,
}

impl Transaction<'_> {
    /// Shows the watchers the events of the requests that share a commit. It is a request of its own,
    /// which comes before any later one.
    pub fn watch(&mut self, causes: &[Cause]) -> Result<(), Stop> {
        if self.state().is_archived {
            return Ok(());
        }
        let mut missing = Lookup::default();
        for cause in causes {
            self.respond(cause, |family| family.watch, &mut missing);
        }
        let mut watched = 0;
        while missing.is_empty() && watched < self.entries.len() {
            self.settle()?;
            let own = self.entries[watched].cause.clone();
            self.respond(&own, |family| family.watch, &mut missing);
            watched += 1;
        }
        if missing.is_empty() { Ok(()) } else { Err(Stop::Needs(missing)) }
    }

    /// Lets the families react to each event, those of their own reactions too, until none has a step left to take.
    pub(super) fn settle(&mut self) -> Result<(), Stop> {
        while self.cascade.reacted < self.entries.len() {
            self.react_to_all()?;
            self.0.cascade.depth = 0;
            for family in self.state().families {
                if (family.advance)(self) {
                    break;
                }
            }
        }
        Ok(())
    }

    fn react_to_all(&mut self) -> Result<(), Stop> {
        let mut missing = Lookup::default();
        while let Some(entry) = self.entries.get(self.cascade.reacted) {
            let cause = entry.cause.clone();
            self.0.cascade.reacted += 1;
            self.0.cascade.depth = cause.depth + 1;
            self.respond(&cause, |family| family.react, &mut missing);
        }
        if missing.is_empty() { Ok(()) } else { Err(Stop::Needs(missing)) }
    }

    /// Each lookup runs the whole request again, so all that are `missing` are gathered first.
    fn respond(&mut self, cause: &Cause, hook: fn(&Hooks) -> Respond, missing: &mut Lookup) {
        for family in self.state().families {
            if let Err(Stop::Needs(lookup)) = hook(family)(self, cause) {
                missing.extend(lookup);
            }
        }
    }
}
