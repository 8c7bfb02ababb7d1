//! An evolved rule reads and posts with its proposer's rights.

use std::sync::Arc;

use osmos_model::{AgentName, Code, Kind, Refusal};

use crate::{
    core::{Context, Logged, PendingEvent},
    families::{approvals, halts, immune::Immune},
};

fn proposer<'a>(cx: &'a Context<'_>, reaction: &str) -> Option<&'a AgentName> {
    cx.rules().evolved.reactions.get(reaction).map(|owned| &owned.by)
}

/// As much of an event as a reaction may look at.
pub(super) fn as_seen_for(cx: &Context<'_>, reaction: &str, logged: &Arc<Logged>) -> Option<Arc<Logged>> {
    let Some(proposer) = proposer(cx, reaction) else { return Some(logged.clone()) };
    let event = cx.reader(proposer).ok()?.see(logged)?.into_event();
    Some(Arc::new(Logged { event, ..Logged::clone(logged) }))
}

pub(super) fn check_proposers_rights(
    cx: &Context<'_>,
    reaction: &str,
    task: &PendingEvent,
) -> Result<(), Refusal> {
    let Some(proposer) = proposer(cx, reaction) else { return Ok(()) };
    let reader = cx.kernel().reader_named(proposer)?;
    let is_restricted = cx.get::<Immune>().enforced_on(reader.viewer.principal()).is_some();
    reader.viewer.check_post(&Kind::Task.into())?;
    halts::check_not_halted(cx, proposer, Kind::Task, [])?;
    if is_restricted
        || !reader.viewer.is_in(&task.room)
        || (!reader.viewer.agent.human && approvals::needs_approval(cx, task))
    {
        let detail = format!("{proposer}, who proposed it, could not post this task");
        return Err(Refusal::new(Code::Denied, detail, "an evolved reaction has only its proposer's rights"));
    }
    Ok(())
}
