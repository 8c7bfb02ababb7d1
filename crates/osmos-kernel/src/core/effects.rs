//! What a rule returns, and how the core carries that out.

use std::sync::Arc;

use super::{Logged, PendingEvent, Stop, Transaction};

type Consequence = Box<dyn FnOnce(&mut Transaction<'_>, &Arc<Logged>) -> Result<(), Stop>>;
type Preparation = Box<dyn FnOnce(&mut Transaction<'_>) -> Result<Effects, Stop>>;

#[must_use]
pub(crate) struct Effects {
    outcome: Outcome,
    consequences: Vec<Consequence>,
}

/// Where the event that answers the draft comes from.
enum Outcome {
    New { event: Box<PendingEvent>, has_checked_addressees: bool },
    Repeat(Arc<Logged>),
    Prepared(Preparation),
}

impl Effects {
    /// Logs the event, if its addressees can read it and every family's `check` lets it by.
    pub(crate) fn accept(new: PendingEvent) -> Self {
        Self::of(Outcome::New { event: Box::new(new), has_checked_addressees: false })
    }

    /// For a rule that checks the sender's addressees itself, before it adds those that the medium tells.
    pub(crate) fn accept_checked(new: PendingEvent) -> Self {
        Self::of(Outcome::New { event: Box::new(new), has_checked_addressees: true })
    }

    /// Logs nothing, because `earlier` says the same.
    pub(crate) fn repeat(earlier: Arc<Logged>) -> Self {
        Self::of(Outcome::Repeat(earlier))
    }

    /// For a draft whose event has to come after others, which `prepare` emits.
    pub(crate) fn after(prepare: impl FnOnce(&mut Transaction<'_>) -> Result<Self, Stop> + 'static) -> Self {
        Self::of(Outcome::Prepared(Box::new(prepare)))
    }

    /// Adds a step that is given the event, and sees the state with that applied. If it is refused, so is the draft.
    pub(crate) fn then(
        mut self,
        step: impl FnOnce(&mut Transaction<'_>, &Arc<Logged>) -> Result<(), Stop> + 'static,
    ) -> Self {
        self.consequences.push(Box::new(step));
        self
    }

    /// Adds an event of the medium's own.
    pub(crate) fn then_emit(self, next: PendingEvent) -> Self {
        self.then(|tx, _| {
            tx.emit(next);
            Ok(())
        })
    }

    fn of(outcome: Outcome) -> Self {
        Self { outcome, consequences: Vec::new() }
    }
}

impl Transaction<'_> {
    pub(crate) fn carry_out(&mut self, effects: Effects) -> Result<Arc<Logged>, Stop> {
        let logged = match effects.outcome {
            Outcome::New { mut event, has_checked_addressees } => {
                if !has_checked_addressees {
                    self.check_addressees(&event, None)?;
                }
                for family in self.state().families {
                    (family.check)(self, &mut event)?;
                }
                self.emit(*event)
            }
            Outcome::Repeat(earlier) => earlier,
            Outcome::Prepared(prepare) => {
                let effects = prepare(self)?;
                self.carry_out(effects)?
            }
        };
        for step in effects.consequences {
            step(self, &logged)?;
        }
        Ok(logged)
    }
}
