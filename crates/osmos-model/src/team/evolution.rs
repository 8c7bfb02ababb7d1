//! The part of a protocol that agents may change, and the rule by which they do.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeclaredRoom, Reaction, Subscribe, Team, Who};
use crate::{AgentName, Room, Seq};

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
