//! What follows from a request's events. It comes at the request's end, so it commits with its cause.

use std::{cell::Cell, collections::BTreeSet};

use osmos_model::{AgentName, Kind, Seq, team::Per};
use serde::Deserialize;

use crate::{Lookup, Stop, Turn, turn::New};

#[derive(Default)]
pub(crate) struct Cascade {
    /// One for each event of the turn.
    pub(crate) origins: Vec<Origin>,
    /// How many reactions have led to the events that are being emitted.
    pub(super) depth: u32,
    /// How many tasks reactions have made in this turn.
    pub(super) tasks: usize,
    /// What templates have read and written in this turn.
    pub(super) bytes: Cell<usize>,
    /// The reactions that have met one of the turn's caps.
    pub(super) capped: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Origin {
    /// The root of the tree of tasks in which the event came about. By the turn's end that may have ended.
    pub(super) root: Option<Seq>,
    depth: u32,
}

impl Turn<'_> {
    pub(crate) fn origin_of(&self, new: &New) -> Origin {
        let root = || {
            let is_on_task = new.r#type.starts_with("task.") || new.from == AgentName::OSMOS;
            let named = new
                .body
                .get("task")
                .filter(|_| is_on_task)
                .and_then(|task| self.state().tasks.get(Seq::deserialize(task).ok()?));
            new.marks
                .root
                .or_else(|| named.or(self.newest_hold(&new.from).map(|(_, task)| task)).map(|task| task.root))
        };
        let team = &self.state().rules.team;
        let is_wanted =
            !team.reactions.is_empty() || team.breakers.iter().any(|breaker| breaker.per == Per::Tree);
        Origin { root: is_wanted.then(root).flatten(), depth: self.cascade.depth }
    }

    pub(crate) fn settle(&mut self) -> Result<(), Stop> {
        // Each lookup runs the whole request again, so all that are missing are gathered first.
        let (mut next, mut missing) = (0, None::<Lookup>);
        loop {
            while let Some(cause) = self.emitted(next) {
                let origin = self.cascade.origins[next];
                (next, self.cascade.depth) = (next + 1, origin.depth + 1);
                self.end_groups_with(&cause);
                let is_repeat = self.sense(&cause, next > 1);
                self.meter(&cause, origin.root, is_repeat);
                if let Err(Stop::Needs(lookup)) = self.surface_dissent(&cause) {
                    missing.get_or_insert_default().extend(lookup);
                }
                let kind = cause.event.kind();
                let is_private = kind.is_bookkeeping()
                    || matches!(
                        kind,
                        Kind::Notice
                            | Kind::Escalation
                            | Kind::Note
                            | Kind::ProtocolFailed
                            | Kind::ProtocolChanged
                            | Kind::Dissent
                            | Kind::ImmuneStep
                    );
                if !is_private && let Err(Stop::Needs(lookup)) = self.react_to(&cause, origin.root) {
                    missing.get_or_insert_default().extend(lookup);
                }
            }
            if let Some(missing) = missing {
                return Err(Stop::Needs(missing));
            }
            self.cascade.depth = 0;
            match self.state().tasks.next_unrouted() {
                Some(task) => self.route(task),
                None if next > 0 && self.advance_a_goal() => {}
                None if next > 0 && self.evolve() => {}
                None => return Ok(()),
            }
        }
    }
}
