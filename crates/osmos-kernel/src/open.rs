//! From stored bytes to an event with its facts, whichever format it was written in.

use osmos_model::{
    SharedBody,
    record::{Damaged, Record},
};

use crate::{
    core::{Facts, Logged},
    families::{self, threads},
    format_1,
};

impl Logged {
    pub fn open(record: &Record) -> Result<Self, Damaged> {
        Self::open_with(record, true)
    }

    /// The event with an empty body, since the body is by far its larger part.
    pub fn open_envelope(record: &Record) -> Result<Self, Damaged> {
        Self::open_with(record, false)
    }

    fn open_with(record: &Record, wants_body: bool) -> Result<Self, Damaged> {
        let mut envelope = record.envelope()?;
        let stored_facts = envelope.facts.take();
        // In format 1, the facts follow from the body.
        let body = if wants_body || stored_facts.is_none() { record.body()? } else { SharedBody::default() };
        let (mut event, core) = envelope.with(record.id, body);
        let facts = match stored_facts {
            Some(json) => Facts::from_json(families::ALL, &json).map_err(|error| record.damaged(error))?,
            None => format_1::lift(record, &event)?,
        };
        if !wants_body {
            event.body = SharedBody::default();
        }
        let mut logged = Self { event, core, facts };
        logged.core.private_to = logged.core.private_to.or_else(|| threads::private_to_by_facts(&logged));
        Ok(logged)
    }
}
