//! Incidents: groups that form around alerts, and keep hypotheses.

mod severity;
mod story;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    severity::Severity,
    story::{Headline, Inquiry, RunbookRun, Story},
};
use crate::{AgentName, Event, Refusal, Resource, Seq};

/// Declare an incident about the resources in `about`. It gets a commander and a room.
#[derive(Deserialize, JsonSchema)]
pub struct Open {
    pub title: String,
    pub severity: Option<String>,
    pub summary: Option<String>,
}

/// Report an alert. It joins the open incident that it belongs to, or opens one.
#[derive(Deserialize, JsonSchema)]
pub struct Alert {
    pub labels: BTreeMap<String, String>,
    pub status: Option<AlertStatus>,
    /// Names the group that the sender has put it in. The alerts of one group join one incident.
    pub group_key: Option<String>,
}

impl Alert {
    pub fn severity(&self) -> Severity {
        Severity::of(Severity::LABELS.iter().find_map(|label| self.labels.get(*label)).map(String::as_str))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AlertStatus {
    #[default]
    Firing,
    Resolved,
}

/// Propose a cause of the incident, for its `owner` to test. That is you by default.
#[derive(Deserialize, JsonSchema)]
pub struct Hypothesis {
    pub group: Option<Seq>,
    pub text: String,
    pub owner: Option<String>,
}

/// Give evidence for a hypothesis, or against it.
#[derive(Deserialize, JsonSchema)]
pub struct Evidence {
    pub hypothesis: Seq,
    pub supports: bool,
    pub text: String,
}

/// As its owner or the commander, say what the evidence makes of a hypothesis.
#[derive(Deserialize, JsonSchema)]
pub struct Verdict {
    pub hypothesis: Seq,
    pub status: Finding,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    #[default]
    Open,
    Supported,
    Refuted,
}

/// As the commander, turn one of the team's runbooks into tasks, on the resources in `about`.
#[derive(Deserialize, JsonSchema)]
pub struct Runbook {
    pub group: Option<Seq>,
    pub runbook: String,
}

/// What Alertmanager's webhook sends. Its other fields repeat what the alerts say.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AlertBatch {
    /// Each is read apart, so that one bad alert refuses no other.
    #[schemars(with = "Vec<WebhookAlert>")]
    pub alerts: Vec<Value>,
    pub group_key: Option<String>,
    pub group_labels: Option<BTreeMap<String, Value>>,
    #[serde(rename = "externalURL")]
    pub external_url: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WebhookAlert {
    pub status: Option<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, Value>,
    pub annotations: Option<Value>,
    #[serde(rename(deserialize = "startsAt"))]
    pub starts_at: Option<Value>,
    #[serde(rename(deserialize = "generatorURL"))]
    pub url: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Alerted {
    /// The incidents that the alerts are in.
    pub incidents: Vec<Seq>,
    /// How many of the alerts were no repeats.
    pub new: usize,
    /// The alerts that could not be taken, each with its place in the batch as `index`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IncidentStatus {
    /// Its worst alert's name, or the title that it was opened with.
    pub title: String,
    pub severity: Option<String>,
    pub summary: Option<String>,
    /// Its first resources, from all its alerts.
    #[serde(default)]
    pub about: Vec<Resource>,
    /// How many distinct alerts are firing, and how many have resolved.
    pub firing: usize,
    pub resolved: usize,
    pub hypotheses: Vec<HypothesisStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HypothesisStatus {
    pub event: Event,
    pub owner: AgentName,
    pub status: Finding,
    /// The seqs of the evidence on each side.
    pub supporting: Vec<Seq>,
    pub opposing: Vec<Seq>,
}
