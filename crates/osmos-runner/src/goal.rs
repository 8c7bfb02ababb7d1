//! The goal of a run: its root task.

use osmos_client::{Client, Result};
use osmos_model::{AgentName, Draft, Event, Kind, Seq, api::Outcome};
use serde_json::{Value, json};

use crate::Status;

pub struct Goal {
    pub text: String,
    pub inputs: Vec<Input>,
}

/// A file that was supplied. Commands find it in the work folder, and models in the log.
pub struct Input {
    pub name: String,
    /// `None` if it is not text, or is too large for an event.
    pub text: Option<String>,
}

/// The goal of the newest unfinished run in `admin`'s space that has this `title`, or any.
pub async fn open_goal(admin: &Client, title: Option<&str>) -> Result<Option<Seq>> {
    let open = admin.tasks().await?.into_iter().map(|task| task.event);
    let mut goals = open.filter(|task| task.from == AgentName::ADMIN && task.text("class") == Some("goal"));
    Ok(goals.rfind(|goal| title.is_none() || goal.text("title") == title).map(|goal| goal.seq))
}

impl Goal {
    pub(crate) async fn post(&self, admin: &Client, lead: Option<&AgentName>) -> Result<Seq> {
        let kind = if lead.is_some() { Kind::Delegate } else { Kind::Task };
        let mut goal = Draft::new(kind, json!({"title": self.text, "class": "goal"}));
        // In `main`, so that everyone's fresh brief has it.
        (goal.to, goal.room) = (Vec::from_iter(lead.map(ToString::to_string)), Some("main".into()));
        for Input { name, text } in &self.inputs {
            let text =
                text.as_deref().unwrap_or("This file is too large, or is not text. Commands can read it.");
            goal.parents.push(
                admin.post_one(Draft::new(Kind::Message, json!({"file": name, "text": text}))).await?.seq,
            );
        }
        Ok(admin.post_one(goal).await?.seq)
    }
}

/// If `event` may have ended the goal: how, and with what result or reason.
pub(crate) fn outcome(goal: Seq, event: &Event) -> Option<(Status, Value)> {
    let field = |name| event.body.get(name).cloned().unwrap_or_default();
    let said = |verb: &str| match event.text("reason") {
        Some(reason) => format!("{} {verb} the goal: {reason}", event.from).into(),
        None => format!("{} {verb} the goal", event.from).into(),
    };
    match event.kind() {
        _ if event.cites("task") != Some(goal) => None,
        Kind::TaskDone => Some((Status::Done, field("result"))),
        Kind::TaskFail => Some((Status::Failed, said("failed"))),
        Kind::TaskCancel => Some((Status::Failed, said("cancelled"))),
        Kind::TaskClosed if field("outcome") == json!(Outcome::Done) => Some((Status::Done, field("text"))),
        Kind::TaskClosed if field("outcome") == json!(Outcome::CutOff) => {
            Some((Status::CutOff, field("text")))
        }
        Kind::TaskClosed => Some((Status::Failed, field("text"))),
        _ => None,
    }
}
