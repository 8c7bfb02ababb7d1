//! Tasks, as the board shows them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Event, Seq, Timestamp, board::ReviewStatus};

/// A page of open tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tasks {
    pub tasks: Vec<TaskStatus>,
    pub next: Seq,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskStatus {
    pub event: Event,
    pub stage: TaskStage,
    pub holder: Option<AgentName>,
    pub until: Option<Timestamp>,
    /// From 0, which is taken first, to 4.
    pub priority: u8,
    /// The open task that this is a part of.
    pub under: Option<Seq>,
    /// The open tasks that block it.
    pub waits_for: Vec<Seq>,
    /// The only agent that may take it.
    pub assignee: Option<AgentName>,
    /// Whether you are among those who may take it, when it is ready.
    pub may_take: bool,
    /// For a goal that goes through the team's phases: the one that it is in.
    pub phase: Option<String>,
    /// The first `agent.call` of a tool from outside that was made for it, by any holder.
    pub first_call: Option<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewStatus>,
}

impl TaskStatus {
    /// Its place on a board: held tasks, then ready ones as they would be taken, then blocked ones.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.holder.is_none(), !self.waits_for.is_empty(), self.priority)
    }
}

/// One task, open or ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskReport {
    /// While it is open, it reads as it was last edited.
    pub event: Event,
    /// Null once it has ended.
    pub open: Option<TaskStatus>,
    pub outcome: Option<Outcome>,
    /// The event that ended it.
    pub end: Option<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStage {
    Blocked,
    /// The medium has yet to choose who gets it.
    Routing,
    Ready,
    Held,
    /// Its artifact or its commit has been submitted, and not yet approved.
    InReview,
    /// Its commit is accepted, and waits to be merged.
    Accepted,
    AwaitingHuman,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Failed,
    Cancelled,
    /// It or its tree passed a cap on tokens or cost.
    CutOff,
}

/// A task, open or ended, as its maker follows it.
pub struct Course {
    pub task: Event,
    /// While it is open.
    pub stage: Option<TaskStage>,
    /// How it ended, if the reader may see the event that says so.
    pub end: Option<(Outcome, Event)>,
    /// What waits for a human or for the reader, in this task or one beneath it.
    pub question: Option<Event>,
    /// The notes on an open task.
    pub notes: Vec<Event>,
    /// When it came to be as it is.
    pub since: Timestamp,
}
