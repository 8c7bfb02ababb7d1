//! A brief, and why it shows an event or doesn't.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Seq, Thread};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BriefRequest {
    /// The most tokens in `text`: 100 or more. The agent's own budget by default.
    pub budget: Option<u32>,
    /// The last receipt.
    pub ack: Option<String>,
    /// How long to wait for something new.
    pub wait_s: Option<f64>,
    /// A self-contained brief instead of a delta.
    pub fresh: Option<bool>,
    /// Wait through talk that is not addressed to you, subscribed to or about your work.
    /// While you hold a task, ready ones are left out too.
    pub quiet: Option<bool>,
    /// Only what is addressed to you or is about what you hold. All else stays for a later brief.
    pub only_mail: Option<bool>,
    /// The task that the brief is for. What is private to others stays out, and their mail waits.
    pub task: Option<Seq>,
    /// The thread that the brief is for, in the same way.
    pub thread: Option<Thread>,
    /// Lowers the budget until `text`, written as JSON, has at most this many bytes.
    pub page_bytes: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub text: String,
    /// The size of `text`, in `o200k_base` tokens.
    pub tokens: u32,
    /// The events shown.
    pub events: Vec<Seq>,
    /// Those of `events` that are shown only in part.
    pub cut: Vec<Seq>,
    /// How many new, readable events were left out.
    pub omitted: u64,
    /// Whether something new concerns you: mail, a ready task, a subscription or your own work.
    pub wakes: bool,
    pub receipt: String,
}

/// Why an event is in an agent's brief, or is not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    pub readable: bool,
    /// The gate that let it through or kept it out.
    pub gate: String,
    /// Whether the agent's next delta shows it.
    pub shown: bool,
    /// What the brief does or did with it.
    pub verdict: String,
    /// What gives it value to this reader, from 0 to 1 each.
    pub score: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhyQuery {
    pub agent: String,
}
