//! A heading that lasts without its event, so that an index can file events by it.

use osmos_model::{AgentName, EventType, Room};
use serde::{Deserialize, Serialize};

use super::Heading;
use crate::core::Logged;

/// The gate gives the same view of all the events of one class.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Class {
    pub from: AgentName,
    pub r#type: EventType,
    pub room: Room,
    /// Only of the medium's own events. Whom an agent addresses makes no difference to the gate.
    to: Vec<AgentName>,
    asker: Option<AgentName>,
    answers_claim: bool,
    needs_human: bool,
}

impl Class {
    pub fn of(Logged { event, core, .. }: &Logged) -> Self {
        Self {
            from: event.from.clone(),
            r#type: event.r#type.clone(),
            room: event.room.clone(),
            to: if event.from == AgentName::OSMOS { event.to.clone() } else { Vec::new() },
            asker: core.asker.clone(),
            answers_claim: core.answers_claim,
            needs_human: event.needs_human,
        }
    }

    pub fn heading(&self) -> Heading<'_> {
        Heading {
            to: &self.to,
            asker: self.asker.as_ref(),
            answers_claim: self.answers_claim,
            needs_human: self.needs_human,
            ..Heading::new(&self.from, &self.r#type, &self.room)
        }
    }
}
