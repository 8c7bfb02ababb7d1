//! Editing and closing tasks, and reviewing the commits that are made for them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Event, Seq};

/// Change an open task that you made. Each field that you give replaces the task's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub task: Seq,
    pub title: Option<String>,
    pub text: Option<String>,
    pub priority: Option<Value>,
    pub after: Option<Vec<Seq>>,
}

impl Edit {
    pub const FIELDS: [&str; 4] = ["title", "text", "priority", "after"];

    /// Makes `task` read as it does after `edit`.
    pub fn apply(edit: &Event, task: &mut Event) {
        for field in Self::FIELDS {
            if let Some(value) = edit.body.get(field).filter(|value| !value.is_null()) {
                task.body.to_mut().insert(field.into(), value.clone());
            }
        }
    }
}

/// A human ends a task as done, because its work was done elsewhere.
#[derive(Deserialize, JsonSchema)]
pub struct Close {
    pub task: Seq,
    pub reason: Option<String>,
}

/// Record what a commit for your task changes. No brief shows it.
#[derive(Deserialize, JsonSchema)]
pub struct Change {
    pub task: Seq,
    pub commit: String,
    /// The branch that has the commit.
    pub branch: Option<String>,
    pub diff: Option<String>,
    /// Whether the commit takes the task's work out again.
    pub reverts: Option<bool>,
    /// Why it is reverted.
    pub reason: Option<String>,
}

/// Hand in a task that you hold for review. You are then free for other work.
#[derive(Deserialize, JsonSchema)]
pub struct Submit {
    pub task: Option<Seq>,
    pub lease: Option<Seq>,
    pub commit: Option<String>,
    pub result: Option<Value>,
}

/// Accept another's submitted work, or send it back with your remarks in `text`.
#[derive(Deserialize, JsonSchema)]
pub struct Review {
    /// The task, or the task of reviewing it. By default, the review that you hold.
    pub task: Option<Seq>,
    pub accept: bool,
    pub text: Option<String>,
}

/// The newest submission of an open task.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewStatus {
    /// Its `task.submit`.
    pub submission: Seq,
    /// Null until there is a verdict.
    pub accepted: Option<bool>,
}
