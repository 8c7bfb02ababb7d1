//! When the medium stops a team, and when it asks a human.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ImmuneMode, Patterns, Texts, Who};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Breaker {
    pub on: Measure,
    #[serde(default)]
    pub per: Per,
    pub limit: f64,
    #[serde(default = "ten_minutes")]
    pub window_s: u64,
    /// How long until it probes. With 0, only a human ends its halt.
    #[serde(default = "one_minute")]
    pub pause_s: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Failures,
    Events,
    Repeats,
    Tokens,
    Cost,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    Agent,
    Room,
    Tree,
    #[default]
    Space,
}

/// What needs a human's approval each time. A list that is empty matches everything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approval {
    pub actions: Texts,
    pub about: Texts,
    /// `intent` by default.
    pub types: Patterns,
    /// Only while an incident is open on one of its resources, and unless it takes a shared hold.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub during_incidents: bool,
}

/// Who is reminded of a question that has had no answer for so long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reminder {
    pub after_s: u64,
    /// All humans by default.
    #[serde(default)]
    pub to: Who,
}

impl Breaker {
    /// Honest teams reach these too, so each only tells the humans.
    const WARNINGS: [Self; 3] = [
        Self { on: Measure::Failures, per: Per::Agent, limit: 10.0, window_s: 600, pause_s: 60 },
        Self { on: Measure::Failures, per: Per::Space, limit: 30.0, window_s: 600, pause_s: 60 },
        Self { on: Measure::Events, per: Per::Agent, limit: 6_000.0, window_s: 60, pause_s: 60 },
    ];
    /// An agent that fails so many tasks, and finishes none between, is only using up the board.
    const LAST_RESORT: Self =
        Self { on: Measure::Failures, per: Per::Agent, limit: 100.0, window_s: 900, pause_s: 60 };
}

impl super::Team {
    /// Its own breakers, and the defaults on the measures and scopes that those leave. Each comes with whether it halts.
    pub fn breakers_in_force(&self) -> impl Iterator<Item = (&Breaker, bool)> {
        let mode = self.immune.mode;
        let is_replaced =
            |usual: &Breaker| self.breakers.iter().any(|own| own.on == usual.on && own.per == usual.per);
        let warnings = Breaker::WARNINGS.iter().map(|breaker| (breaker, false));
        let defaults = warnings.chain([(&Breaker::LAST_RESORT, mode == ImmuneMode::Enforce)]);
        let defaults = defaults.filter(move |(usual, _)| mode != ImmuneMode::Off && !is_replaced(usual));
        self.breakers.iter().map(|breaker| (breaker, true)).chain(defaults)
    }

    /// The step of escalation with this number, from 0.
    pub fn reminder(&self, level: usize) -> Option<Reminder> {
        let usual =
            || (level == 0 && self.remind.is_empty()).then(|| Reminder { after_s: 900, to: Who::default() });
        self.remind.get(level).cloned().or_else(usual)
    }
}

fn ten_minutes() -> u64 {
    600
}

fn one_minute() -> u64 {
    60
}
