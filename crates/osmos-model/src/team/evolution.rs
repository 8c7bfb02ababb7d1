//! The part of a protocol that agents may change, and the rule by which they do.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Agent, DeclaredRoom, Reaction, Subscribe, Team, Who,
    check::{self, Fault, Known, fault, find},
};
use crate::{AgentName, Refusal, Room, Seq, limits};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Evolve {
    pub rule: Ratification,
    /// By default, the agents in the patch's room that may vote.
    pub voters: Who,
    /// The file's own reactions that a patch may replace or remove.
    pub may_change: Vec<String>,
    /// A trial ends after so many outcomes, or so long.
    pub trial_tasks: usize,
    pub trial_s: u64,
    /// By what share the outcome may get worse.
    pub tolerance: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ratification {
    #[default]
    Human,
    Majority,
    Unanimity,
}

/// Change who listens to what, the rooms or the reactions. It is ratified and tried, and undone if work gets worse.
#[derive(Deserialize, JsonSchema)]
pub struct Propose {
    /// `subscribe`, `rooms` and `reactions`: each maps a name to a table as in a team file, or to null to remove it.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub patch: Option<Patch>,
    /// An earlier version to return to. 0 is the team file's.
    pub restore: Option<Seq>,
    pub reason: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Patch {
    pub subscribe: BTreeMap<String, Option<Subscribe>>,
    pub rooms: BTreeMap<Room, Option<DeclaredRoom>>,
    pub reactions: BTreeMap<String, Option<Reaction>>,
}

/// What agents have laid over the team file. It is part of the data format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evolved {
    pub subscribe: BTreeMap<String, Owned<Subscribe>>,
    /// A room is closed and never forgotten, so that its past stays with its members.
    pub rooms: BTreeMap<Room, Owned<DeclaredRoom>>,
    pub closed: BTreeSet<Room>,
    /// `None` takes away one of the file's.
    pub reactions: BTreeMap<String, Owned<Option<Reaction>>>,
}

/// A rule, who proposed it, and the room that ratified it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owned<T> {
    pub by: AgentName,
    pub within: Room,
    pub rule: T,
}

/// A version of the protocol. Its number is its seq.
#[derive(Serialize, Deserialize)]
pub struct ProtocolSet {
    pub evolved: Evolved,
    pub cause: Change,
    pub proposal: Option<Seq>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It is ratified, and on trial.
    Tried,
    Kept,
    RolledBack,
    /// A human has made it, so it has no trial.
    Decreed,
    /// The team file's own protocol has changed.
    Reset,
    /// It was ratified, and no longer fits.
    Dropped,
}

impl Default for Evolve {
    fn default() -> Self {
        Self {
            rule: Ratification::Human,
            voters: Who::default(),
            may_change: Vec::new(),
            trial_tasks: 20,
            trial_s: 3_600,
            tolerance: 0.1,
        }
    }
}

impl Evolved {
    pub fn laid_over(&self, file: &Team) -> Team {
        let mut team = file.clone();
        team.subscribe
            .extend(self.subscribe.values().map(|it| Subscribe { is_evolved: true, ..it.rule.clone() }));
        for (name, room) in &self.rooms {
            team.rooms.entry(name.clone()).or_insert(DeclaredRoom { is_evolved: true, ..room.rule.clone() });
        }
        for (name, reaction) in &self.reactions {
            team.reactions.remove(name);
            team.reactions.extend(reaction.rule.clone().map(|rule| (name.clone(), rule)));
        }
        team
    }

    /// `earlier`, with the rooms that were made since then closed.
    pub fn returned_to(&self, mut earlier: Self) -> Self {
        earlier.closed.extend(self.rooms.keys().filter(|room| !earlier.rooms.contains_key(*room)).cloned());
        earlier.rooms.clone_from(&self.rooms);
        earlier
    }
}

impl Patch {
    /// Checks it as a team file is checked, and settles its names. `agents` has those that joined too.
    pub fn resolve(&mut self, team: &Team, agents: BTreeMap<AgentName, Agent>) -> Result<(), Refusal> {
        let empty = DeclaredRoom { members: Who::default(), channel: None, is_evolved: false };
        let standing = team.rooms.keys().map(|name| (name.clone(), empty.clone()));
        let mut alone = Team {
            agents,
            join: team.join.clone(),
            types: team.types.clone(),
            phases: team.phases.clone(),
            subscribe: self.subscribe.values().flatten().cloned().collect(),
            rooms: standing
                .chain(self.rooms.iter().filter_map(|(name, it)| Some((name.clone(), it.clone()?))))
                .collect(),
            reactions: self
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
        self.subscribe.values_mut().flatten().zip(alone.subscribe).for_each(|(own, settled)| *own = settled);
        self.rooms
            .iter_mut()
            .filter(|(_, it)| it.is_some())
            .for_each(|(name, own)| *own = alone.rooms.remove(name));
        self.reactions.iter_mut().for_each(|(name, own)| *own = alone.reactions.remove(name));
        Ok(())
    }
}

pub(super) fn check(team: &mut Team, known: &Known) -> Result<(), Fault> {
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
