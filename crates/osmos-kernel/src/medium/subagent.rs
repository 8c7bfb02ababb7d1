//! Subagents. One has a name, mail and holds of its own, and its parent's token and rights.

use osmos_model::{
    AgentName, Code, Kind, Refusal, limits,
    medium::{AgentJoined, Joining},
    suggest,
};

use crate::{Credential, Kernel, Stop, Turn, turn::New};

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

impl Turn<'_> {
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
        if is_in_use || roster.was_removed(name) || name.is_reserved() {
            return Err(
                Refusal::new(Code::Taken, format!("the name {name} is in use"), "choose another").into()
            );
        }
        if roster.subagents(&parent).count() >= limits::SUBAGENTS || roster.len() > limits::AGENTS {
            let detail = format!("{parent} has too many subagents, or the space too many agents");
            return Err(Refusal::new(Code::Throttled, detail, "use the name of one that has ended").into());
        }
        self.emit(New::by_medium(
            Kind::AgentJoined,
            &AgentJoined { agent: name.clone(), through: Joining::Parent(parent) },
        ));
        Ok(())
    }
}
