//! Which events each index of words has, and under which stems. The store only keeps what this gives it.

use std::collections::BTreeSet;

use osmos_model::{
    AgentName, Kind,
    record::{Envelope, Record},
};

use crate::words;

/// An index of words. Briefs have their own, so that none waits while the whole log is indexed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Index {
    Claims,
    /// All that agents have written.
    Search,
}

impl Index {
    /// Empty for an event that this index leaves out, or that is damaged.
    pub fn stems(self, record: &Record) -> BTreeSet<String> {
        if !record.envelope().is_ok_and(|envelope| self.has(&envelope)) {
            return BTreeSet::new();
        }
        let Ok(event) = record.event() else { return BTreeSet::new() };
        match self {
            Self::Claims => words::stems(&event.body),
            Self::Search => words::searched(&event),
        }
    }

    fn has(self, envelope: &Envelope) -> bool {
        let kind = envelope.r#type.kind();
        match self {
            Self::Claims => kind == Kind::Claim,
            Self::Search => envelope.from != AgentName::OSMOS && !kind.is_record(),
        }
    }
}
