//! An event of the log, as the kernel has it and as replay sees it.

use osmos_model::{
    AgentName, Event, EventType, Kind, Resource, Room, Seq, Thread, Timestamp, record::CoreFacts,
};

use super::Facts;

/// An event with all that the kernel has recorded about it. No reader gets this: it has passed no gate.
#[derive(Clone, Debug, PartialEq)]
pub struct Logged {
    pub event: Event,
    pub core: CoreFacts,
    pub facts: Facts,
}

/// An event without its body, so that what is built from it is the same after any erasure.
pub(crate) struct BareEvent<'a> {
    pub(crate) seq: Seq,
    /// In steady time.
    pub(crate) time: Timestamp,
    pub(crate) from: &'a AgentName,
    pub(crate) r#type: &'a EventType,
    pub(crate) room: &'a Room,
    pub(crate) to: &'a [AgentName],
    pub(crate) about: &'a [Resource],
    pub(crate) parents: &'a [Seq],
    pub(crate) needs_human: bool,
    pub(crate) thread: Option<&'a Thread>,
    pub(crate) asker: Option<&'a AgentName>,
    pub(crate) facts: &'a Facts,
}

impl<'a> BareEvent<'a> {
    pub(super) fn of(Logged { event, core, facts }: &'a Logged, time: Timestamp) -> Self {
        Self {
            seq: event.seq,
            time,
            from: &event.from,
            r#type: &event.r#type,
            room: &event.room,
            to: &event.to,
            about: &event.about,
            parents: &event.parents,
            needs_human: event.needs_human,
            thread: event.thread.as_ref(),
            asker: core.asker.as_ref(),
            facts,
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.r#type.kind()
    }
}
