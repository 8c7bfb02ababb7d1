//! Proposals and votes.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Seq, team::Who};

/// Put a question to the vote. The decision returns to you.
#[derive(Deserialize, JsonSchema)]
pub struct Proposal {
    pub question: String,
    pub options: Vec<String>,
    pub rule: Option<Rule>,
    /// For the rule `threshold`: a number of votes, or below 1 a share of the voters.
    pub threshold: Option<f64>,
    /// Names, or `role:NAME`. By default, the agents in the room that may vote.
    pub voters: Option<Who>,
    /// Hides the votes until the round ends.
    pub sealed: Option<bool>,
    /// For each round.
    pub deadline_s: Option<u64>,
    pub rounds: Option<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    #[default]
    Majority,
    #[serde(alias = "unanimous")]
    Unanimity,
    Threshold,
}

/// Vote on a proposal. A later vote of yours replaces an earlier one.
#[derive(Deserialize, JsonSchema)]
pub struct Vote {
    pub proposal: Seq,
    pub option: String,
    pub reason: Option<String>,
}
