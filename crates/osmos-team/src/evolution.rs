//! Checks a team's `[evolve]` table, and the patches that its agents propose.

use std::collections::BTreeMap;

use osmos_model::{
    AgentName, Refusal, limits,
    team::{Agent, DeclaredRoom, Patch, Team, Who},
};

use crate::check::{self, Fault, Known, fault, find};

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
    patch.subscribe.values_mut().flatten().zip(alone.subscribe).for_each(|(own, settled)| *own = settled);
    patch
        .rooms
        .iter_mut()
        .filter(|(_, it)| it.is_some())
        .for_each(|(name, own)| *own = alone.rooms.remove(name));
    patch.reactions.iter_mut().for_each(|(name, own)| *own = alone.reactions.remove(name));
    Ok(())
}

pub(crate) fn check(team: &mut Team, known: &Known) -> Result<(), Fault> {
    let (evolve, reactions) = (&mut team.evolve, team.reactions.keys().cloned().collect());
    known.who(&mut evolve.voters, &[&"evolve", &"voters"])?;
    for name in &mut evolve.may_change {
        *name = find(name, &reactions, "reaction", &[&"evolve", &"may_change"])?.clone();
    }
    let ranges = [
        (
            "trial_tasks",
            (1..=limits::TRIAL_TASKS).contains(&evolve.trial_tasks),
            format!("use 1 to {}", limits::TRIAL_TASKS),
        ),
        (
            "trial_s",
            (1..=limits::DURATION_S).contains(&evolve.trial_s),
            "use at least 1 second and at most a year".into(),
        ),
        ("tolerance", (0.0..=1.0).contains(&evolve.tolerance), "use a share from 0 to 1".into()),
    ];
    match ranges.into_iter().find(|(_, is_in_range, _)| !is_in_range) {
        Some((key, _, hint)) => Err(fault(&[&"evolve", &key], "this is out of range", hint)),
        None => Ok(()),
    }
}
