//! What the console reads beyond the routes. Only the link is part of the public surface.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Event, Seq, spend::Spend, team::Team};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinkRequest {
    /// Whoever signs in with it can change nothing.
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    /// On this server. It signs in as you, to this space, once.
    pub path: String,
}

#[derive(Default)]
pub struct Overview {
    /// The newest live claims.
    pub beliefs: Vec<Event>,
    pub summaries: Vec<Event>,
    /// The halts and the immune steps that stand.
    pub halts: Vec<Event>,
    pub steps: Vec<Event>,
    pub phases: Vec<String>,
    pub classes: Vec<String>,
    /// Empty unless the reader is a human who reads all `usage`.
    pub spend: BTreeMap<AgentName, Spend>,
    pub budgets: Vec<Budget>,
}

/// What bears on a question.
pub struct Stakes {
    /// The intents that a yes would end, and the number of those that are hidden or too many to show.
    pub rivals: Vec<Event>,
    pub unseen: usize,
    /// The other intents on its resources, and the newest live claims about them.
    pub neighbours: Vec<Event>,
    pub claims: Vec<Event>,
}

/// What an open task and all beneath it have spent, and may.
pub struct Budget {
    pub task: Seq,
    pub spent: Spend,
    pub tokens: u64,
    pub cost: Option<f64>,
}

pub struct Protocol {
    pub team: Team,
    /// The newest `protocol.set` events.
    pub versions: Vec<Event>,
    pub on_trial: Option<Seq>,
}
