//! Checks the changes to a protocol that agents propose.

use std::collections::BTreeMap;

use osmos_model::{
    AgentName, Refusal,
    team::{Agent, DeclaredRoom, Patch, Team, Who},
};

use crate::{check, fault::Fault};

/// Checks a patch as a team file is checked, and settles its names. `agents` has those that joined too.
pub fn resolve_patch(
    patch: &mut Patch,
    team: &Team,
    agents: BTreeMap<AgentName, Agent>,
) -> Result<(), Refusal> {
    let empty = DeclaredRoom { members: Who::default(), channel: None, is_evolved: false };
    let standing = team.rooms.keys().map(|name| (name.clone(), empty.clone()));
    let mut alone = Team {
        agents,
        join: team.join.clone(),
        types: team.types.clone(),
        phases: team.phases.clone(),
        subscribe: patch.subscribe.values().flatten().cloned().collect(),
        rooms: standing
            .chain(patch.rooms.iter().filter_map(|(name, it)| Some((name.clone(), it.clone()?))))
            .collect(),
        reactions: patch
            .reactions
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), it.clone()?)))
            .collect(),
        ..Team::default()
    };
    check::resolve(&mut alone).map_err(|Fault { path, refusal }| Refusal {
        detail: format!("patch.{}: {}", path.join("."), refusal.detail),
        ..refusal
    })?;
    for (own, settled) in patch.subscribe.values_mut().flatten().zip(alone.subscribe) {
        *own = settled;
    }
    for (name, own) in patch.rooms.iter_mut().filter(|(_, it)| it.is_some()) {
        *own = alone.rooms.remove(name);
    }
    for (name, own) in &mut patch.reactions {
        *own = alone.reactions.remove(name);
    }
    Ok(())
}
