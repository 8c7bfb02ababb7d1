//! The immune layer's vocabulary.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Seq};

/// Tell the humans that an agent, or an event of its, seems to be wrong or harmful.
#[derive(Deserialize, JsonSchema)]
pub struct Flag {
    pub agent: Option<String>,
    pub event: Option<Seq>,
    pub reason: String,
}

/// Undo what the immune layer has done to an agent, or to the claim at `event`.
#[derive(Deserialize, JsonSchema)]
pub struct Clear {
    pub agent: Option<String>,
    pub event: Option<Seq>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    #[default]
    Free,
    Watch,
    Throttle,
    Hold,
    Quarantine,
}

/// What an agent is suspected of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    Flood,
    Loop,
    /// It passes on a text that spreads from agent to agent.
    Copying,
    /// Its sizes, types or partners have moved away from its usual ones.
    Drift,
    Refusals,
    Failures,
    /// It accuses many that nothing else points to.
    Accusing,
    /// This and the next are only in stored logs.
    Accused,
    #[default]
    Contact,
}

#[derive(Serialize, Deserialize)]
pub struct Stepped {
    pub agent: AgentName,
    pub step: Step,
    pub pattern: Pattern,
    pub evidence: Vec<Seq>,
    /// Whether the team only observes, so that it has no effect.
    pub observed: bool,
}
