//! Who is at work. It is soft state: reporting it writes nothing, and a restart forgets it.

use imbl::OrdMap;
use osmos_model::{AgentName, Timestamp, api::Presence, limits};

use super::Kernel;

/// What each agent last reported, and when it was last heard from.
#[derive(Clone, Default)]
pub(crate) struct Presences(OrdMap<AgentName, (Presence, Timestamp)>);

impl Presences {
    pub(crate) fn hear(&mut self, agent: &AgentName, reported: Option<Presence>, now: Timestamp) {
        if let Some(presence) = reported.or_else(|| Some(self.0.get(agent)?.0)) {
            self.0.insert(agent.clone(), (presence, now));
        }
    }

    /// A subagent seldom reports its presence, so its joining and its posts stand for that.
    pub(crate) fn hear_subagent(&mut self, subagent: &AgentName, now: Timestamp) {
        self.hear(subagent, Some(Presence::Busy), now);
    }

    pub(crate) fn has_subagent_gone(&self, subagent: &AgentName, now: Timestamp) -> bool {
        self.0.get(subagent).is_none_or(|(presence, heard)| {
            *presence == Presence::Gone || heard.plus_s(limits::SUBAGENT_IDLE_S) < now
        })
    }

    pub(crate) fn forget(&mut self, agent: &AgentName) {
        self.0.remove(agent);
    }
}

impl Kernel {
    /// A subagent is as present as its parent.
    pub(crate) fn presence(&self, agent: &AgentName, now: Timestamp) -> Option<Presence> {
        let (_, known) = self.state.roster.get(agent)?;
        let (presence, heard) = self.soft.presences.0.get(known.parent.as_ref().unwrap_or(agent))?;
        Some(if heard.plus_s(limits::PRESENCE_S) < now { Presence::Gone } else { *presence })
    }
}

impl Kernel {
    /// Whether it joined at run time, and has gone again. One that the team file declares is expected back.
    pub fn has_left(&self, name: &AgentName, now: Timestamp) -> bool {
        self.state.roster.get(name).is_some_and(|(_, agent)| agent.joined)
            && self.presence(name, now) == Some(Presence::Gone)
    }
}
