//! An evolved rule reads and posts with its proposer's rights.

use std::sync::Arc;

use osmos_model::{AgentName, Code, Kind, Refusal, record::Logged};

use crate::{Turn, turn::New};

impl Turn<'_> {
    fn proposer(&self, reaction: &str) -> Option<&AgentName> {
        self.state().rules.evolved.reactions.get(reaction).map(|owned| &owned.by)
    }

    /// As much of an event as a reaction may look at.
    pub(crate) fn as_seen_for(&self, reaction: &str, logged: &Arc<Logged>) -> Option<Arc<Logged>> {
        let Some(proposer) = self.proposer(reaction) else { return Some(logged.clone()) };
        let event = self.reader(proposer).ok()?.see(logged)?.into_event();
        Some(Arc::new(Logged { event, marks: logged.marks.clone() }))
    }

    pub(crate) fn check_proposers_rights(&self, reaction: &str, task: &New) -> Result<(), Refusal> {
        let Some(proposer) = self.proposer(reaction) else { return Ok(()) };
        let reader = self.kernel.reader_named(proposer)?;
        let is_restricted = self.state().responses.enforced_on(reader.viewer.principal()).is_some();
        reader.viewer.check_post(&Kind::Task.into())?;
        self.check_not_halted(proposer, Kind::Task, [])?;
        if is_restricted
            || !reader.viewer.is_in(&task.room)
            || (!reader.viewer.agent.human && self.needs_approval(task))
        {
            let detail = format!("{proposer}, who proposed it, could not post this task");
            return Err(Refusal::new(
                Code::Denied,
                detail,
                "an evolved reaction has only its proposer's rights",
            ));
        }
        Ok(())
    }

    /// Work that was begun in a closed room can still be finished there.
    pub(crate) fn check_room_is_open(&self, new: &New) -> Result<(), Refusal> {
        let (state, kind) = (self.state(), new.r#type.kind());
        let is_exempt = || {
            kind.winds_down()
                || matches!(kind, Kind::TaskTake | Kind::Reply | Kind::Vote)
                || state.roster.is_human(&new.from)
        };
        if state.rules.evolved.closed.contains(&new.room)
            && !state.rules.file.rooms.contains_key(&new.room)
            && !is_exempt()
        {
            return Err(Refusal::new(
                Code::Denied,
                format!("the room {} is closed", new.room),
                "post in main",
            ));
        }
        Ok(())
    }
}
