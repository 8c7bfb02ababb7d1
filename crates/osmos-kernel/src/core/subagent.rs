//! Subagents. One has a name, mail and holds of its own, and its parent's token and rights.

use osmos_model::{
    AgentName, Code, Kind, Refusal, limits,
    medium::{AgentJoined, Joining},
    suggest,
};

use super::{Credential, Kernel, PendingEvent, Stop, Transaction};

impl Kernel {
    /// The credential with which the bearer of `parent` acts as its subagent `label`, joined or not.
    pub fn subagent(&self, parent: &Credential, label: &str) -> Result<Credential, Refusal> {
        let Credential::Token(hash) = parent else {
            return Err(Refusal::new(
                Code::Denied,
                "only an agent has subagents",
                "use an agent's own token",
            ));
        };
        let stem = format!("{}-", self.state.roster.agent_of(parent)?);
        let label: AgentName = label.strip_prefix(&stem).unwrap_or(label).parse()?;
        Ok(Credential::Subagent(*hash, format!("{stem}{}", label.to_ascii_lowercase()).parse()?))
    }
}

impl Transaction<'_> {
    /// Adds the subagent that `credential` names, unless it is there.
    pub fn adopt(&mut self, credential: &Credential) -> Result<(), Stop> {
        let (roster, Credential::Subagent(hash, name)) = (&self.state().roster, credential) else {
            return Ok(());
        };
        if roster.agent_of(credential).is_ok() {
            return Ok(());
        }
        let parent = roster.agent_of(&Credential::Token(*hash))?.clone();
        let is_in_use = roster.iter().any(|(other, _)| suggest::fold(other) == suggest::fold(name));
        if is_in_use || !roster.may_return(name, &parent) || name.is_reserved() {
            return Err(
                Refusal::new(Code::Taken, format!("the name {name} is in use"), "choose another").into()
            );
        }
        if roster.subagents(&parent).count() >= limits::SUBAGENTS || roster.len() > limits::AGENTS {
            self.make_room_under(&parent)?;
        }
        self.0.kernel.soft.presences.hear_subagent(name, self.0.now);
        let joined = AgentJoined { agent: name.clone(), through: Joining::Parent(parent) };
        self.emit(PendingEvent::by_medium(Kind::AgentJoined, &joined));
        Ok(())
    }

    /// Removes the oldest of an agent's subagents that has gone and holds nothing.
    fn make_room_under(&mut self, parent: &AgentName) -> Result<(), Refusal> {
        let state = self.state();
        let holds_nothing =
            |name: &AgentName| !state.families.iter().any(|family| (family.is_held_by)(state, name));
        let gone = state.roster.subagents(parent).filter(|name| {
            self.kernel.soft.presences.has_subagent_gone(name, self.now) && holds_nothing(name)
        });
        let Some(oldest) = gone.min_by_key(|name| state.roster.get(name).map(|(_, agent)| agent.since))
        else {
            let detail = format!("{parent} has too many subagents at work, or the space too many agents");
            return Err(Refusal::new(Code::Throttled, detail, "wait until one has ended"));
        };
        self.remove(oldest.clone(), true);
        Ok(())
    }
}
