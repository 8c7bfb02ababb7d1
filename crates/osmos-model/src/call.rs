//! The record of a tool call: one event before it is made, and one after.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Body, Code, Seq};

/// Record a tool call that you are about to make. Make it only if this is accepted.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub tool: String,
    #[serde(default)]
    pub args: Body,
    /// The task that it is made for: one that you hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Seq>,
    /// Your intent for this very call, whose approval covers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<Seq>,
    /// Stands for `intent` where you can't know its seq, because it comes just before this in one array.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// Whether the tool reaches only the medium or your own folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub built_in: bool,
    /// A keyed hash of the real arguments, if `args` leaves secrets out. An approval then covers those too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seal: Option<String>,
    /// Why a guard in shadow mode would have stopped this call. Such a record is no permission, so nothing holds it back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub would_stop: Option<WouldStop>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WouldStop {
    pub code: Code,
    pub detail: String,
}

/// Record what came of a tool call of yours.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CallResult {
    /// The seq of its `agent.call`.
    pub event: Seq,
    pub outcome: CallOutcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The size of the whole result, if `text` is only its start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Done,
    Failed,
    /// It was cut off, and may or may not have had its effect.
    Unknown,
}

const ACTION: &str = "call ";

/// The `action` of an intent that holds resources for a call of `tool`.
pub fn action(tool: &str) -> String {
    format!("{ACTION}{tool}")
}

/// The tool that the intent with this body holds resources for, if it is for one call.
pub fn announced_in(intent: &Body) -> Option<&str> {
    intent.get("args").filter(|args| args.is_object())?;
    intent.get("action")?.as_str()?.strip_prefix(ACTION)
}
