//! Groups: a few agents with a room, a plan and one lead.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Event, Room, Seq, incident::IncidentStatus};

/// Form a group, with a room of its own.
#[derive(Deserialize, JsonSchema)]
pub struct Form {
    pub title: String,
    /// A task that you hold or made. The group ends with it.
    pub task: Option<Seq>,
    /// You, by default.
    pub lead: Option<String>,
    pub members: Option<Vec<String>>,
    /// For each of these classes of task, the agent with the best record is recruited.
    pub classes: Option<Vec<String>>,
    /// A group that you lead, which this one is a part of.
    pub under: Option<Seq>,
}

/// How a draft names its group. It may leave that out if the sender is in only one.
#[derive(Deserialize, JsonSchema)]
pub struct InGroup {
    #[serde(alias = "incident")]
    pub group: Option<Seq>,
}

/// As the lead, add an agent, or whoever has the best record in a class of task.
#[derive(Deserialize, JsonSchema)]
pub struct Recruit {
    pub group: Option<Seq>,
    pub agent: Option<String>,
    pub class: Option<String>,
}

/// Leave a group, or as its lead let a member go.
#[derive(Deserialize, JsonSchema)]
pub struct Release {
    pub group: Option<Seq>,
    pub agent: Option<String>,
}

/// As the lead, set the plan that every member's brief shows. Each new assignment becomes a delegation.
#[derive(Deserialize, JsonSchema)]
pub struct Plan {
    pub group: Option<Seq>,
    pub objectives: Vec<String>,
    pub assignments: Option<Vec<Assignment>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Assignment {
    pub agent: String,
    pub title: String,
    pub class: Option<String>,
    pub deadline_s: Option<u64>,
    /// Its delegation, if an earlier plan made one.
    pub task: Option<Seq>,
}

/// As the lead, give one of the group's tasks to a member, even if another holds it.
#[derive(Deserialize, JsonSchema)]
pub struct Dispatch {
    pub group: Option<Seq>,
    pub task: Seq,
    pub agent: String,
}

/// As the lead, brief an agent to take command. You lead until it accepts.
#[derive(Deserialize, JsonSchema)]
pub struct Handover {
    pub group: Option<Seq>,
    pub agent: String,
    pub briefing: String,
    pub deadline_s: Option<u64>,
}

/// Put a problem to whoever is above you. It goes further up until someone replies.
#[derive(Deserialize, JsonSchema)]
pub struct Escalate {
    pub group: Option<Seq>,
    pub text: String,
    pub deadline_s: Option<u64>,
}

/// As the lead, end the group. Its open tasks are cancelled.
#[derive(Deserialize, JsonSchema)]
pub struct Dissolve {
    pub group: Option<Seq>,
    pub summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Groups {
    pub groups: Vec<GroupStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GroupStatus {
    /// The seq of the event that formed it.
    pub group: Seq,
    /// That event. Null if your gates hide it, as with `plan`.
    pub event: Option<Event>,
    pub room: Room,
    pub lead: AgentName,
    /// The lead included.
    pub members: Vec<AgentName>,
    pub under: Option<Seq>,
    pub plan: Option<Event>,
    /// Who has been handed the command, and has not yet accepted it.
    pub successor: Option<AgentName>,
    pub incident: Option<IncidentStatus>,
}
