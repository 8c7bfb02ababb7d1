//! What follows from a request's events. It comes at the request's end, so it commits with its cause.

use std::{cell::Cell, collections::BTreeSet, sync::Arc};

use osmos_model::{Seq, record::Logged};

use super::{Lookup, PendingEvent, Stop, Transaction};

/// An event that the families may react to.
pub(crate) struct Cause {
    pub(crate) logged: Arc<Logged>,
    /// The root of the work in which it came about. By the request's end that may have ended.
    pub(crate) root: Option<Seq>,
    /// Whether it is its request's first event.
    pub(crate) is_first: bool,
}

/// How far one request's reactions have gone, so that they can be bounded. No rollback refunds it.
#[derive(Default)]
pub(crate) struct Cascade {
    /// One for each event of the request.
    pub(super) origins: Vec<Origin>,
    /// How many reactions have led to the events that are being emitted.
    pub(crate) depth: u32,
    /// How many events they have asked for.
    pub(crate) made: usize,
    /// What they have read and written.
    pub(crate) bytes: Cell<usize>,
    /// The names of those that have met a bound.
    pub(crate) capped: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Origin {
    root: Option<Seq>,
    depth: u32,
}

impl Transaction<'_> {
    pub(super) fn origin_of(&self, new: &PendingEvent) -> Origin {
        let root = self.state().families.iter().find_map(|family| (family.root_of)(self, new));
        Origin { root, depth: self.cascade.depth }
    }

    /// Lets the families react to each event, those of their own reactions too, until none has a step left to take.
    pub(super) fn settle(&mut self) -> Result<(), Stop> {
        let families = self.state().families;
        let mut next = 0;
        while next < self.entries.len() {
            next = self.react_from(next)?;
            self.0.cascade.depth = 0;
            for family in families {
                if (family.advance)(self) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Returns how many events the request then has.
    fn react_from(&mut self, mut next: usize) -> Result<usize, Stop> {
        // Each lookup runs the whole request again, so all that are missing are gathered first.
        let mut missing: Option<Lookup> = None;
        while let Some(entry) = self.entries.get(next) {
            let Origin { root, depth } = self.cascade.origins[next];
            let cause = Cause { logged: entry.logged.clone(), root, is_first: next == 0 };
            self.0.cascade.depth = depth + 1;
            for family in self.state().families {
                if let Err(Stop::Needs(lookup)) = (family.react)(self, &cause) {
                    missing.get_or_insert_default().extend(lookup);
                }
            }
            next += 1;
        }
        missing.map_or(Ok(next), |missing| Err(Stop::Needs(missing)))
    }
}
