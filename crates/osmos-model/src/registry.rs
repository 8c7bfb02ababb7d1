//! What agents have shown that they can do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Seq};

/// Say which classes of task you can do. That only breaks ties.
#[derive(Deserialize, JsonSchema)]
pub struct Declare {
    pub classes: Vec<String>,
}

/// Offer to do a task that calls for volunteers.
#[derive(Deserialize, JsonSchema)]
pub struct Volunteer {
    pub task: Seq,
    pub text: Option<String>,
}

/// Say whether a task that another agent has done was done well.
#[derive(Deserialize, JsonSchema)]
pub struct Verify {
    pub task: Seq,
    pub ok: bool,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhoQuery {
    pub class: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ranking {
    pub class: String,
    /// The most likely to succeed first.
    pub agents: Vec<Standing>,
}

/// An agent's record in one class of task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub agent: AgentName,
    /// Its chance of success, in which recent outcomes count most. It is 0.5 with no record.
    pub estimate: f64,
    /// The standard deviation of `estimate`.
    pub uncertainty: f64,
    pub successes: u64,
    pub failures: u64,
    /// What a task has lately taken it.
    pub seconds: f64,
    pub tokens: f64,
    pub cost: f64,
    /// Whether it says that it can do this class.
    pub declared: bool,
}

/// One spelling for each class.
pub fn class(typed: &str) -> String {
    typed.trim().to_lowercase()
}
