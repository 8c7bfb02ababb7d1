//! The goal of a run: its root task.

use osmos_client::{Client, Result};
use osmos_model::{
    AgentName, Digest, Draft, Event, Kind, Seq,
    api::Outcome,
    limits,
    text::{counted, listed},
};
use serde_json::{Value, json};

use crate::Status;

/// How many earlier goals a follow-up derives from.
const EARLIER_GOALS: usize = 6;
/// How many names the one message for a large folder lists.
const NAMES_LISTED: usize = 20;

pub struct Goal {
    pub text: String,
    pub inputs: Vec<Input>,
    /// The JSON Schema of its result.
    pub schema: Option<Value>,
    /// Whether it follows the goals that its space has had.
    pub is_follow_up: bool,
    /// See [`Asked::given`].
    pub given: Option<Digest>,
}

/// What the user asks for in this run. An unfinished goal is resumed only if it agrees in every part that is there.
#[derive(Clone, Copy, Default)]
pub struct Asked<'a> {
    pub title: Option<&'a str>,
    /// A digest of the inputs and the schema. A goal keeps it in its key, which no brief shows.
    pub given: Option<Digest>,
}

impl Asked<'_> {
    fn agrees_with(&self, goal: &Event) -> bool {
        let key = goal.key.as_deref().unwrap_or_default();
        self.title.is_none_or(|title| goal.text("title") == Some(title))
            && self.given.is_none_or(|given| key.starts_with(&given.to_string()))
    }
}

/// A file that was supplied. It is in the work folder, and a few such files are in the log too.
pub struct Input {
    pub name: String,
    /// `None` if it is not text, is too large for an event, or is one of too many.
    pub text: Option<String>,
}

/// The goal of the newest unfinished run in `admin`'s space that is what was `asked`.
pub async fn open_goal(admin: &Client, asked: Asked<'_>) -> Result<Option<Seq>> {
    let open = admin.tasks().await?.into_iter().map(|task| task.event);
    Ok(open.filter(is_goal).rfind(|goal| asked.agrees_with(goal)).map(|goal| goal.seq))
}

/// The event that ended the last goal in a log, and its result, if that goal is done.
pub fn result_of_goal<'a>(events: impl IntoIterator<Item = &'a Event>) -> Option<(Seq, Value)> {
    let mut goal = None;
    let mut last_result = None;
    let mut result = None;
    for event in events {
        if is_goal(event) {
            goal = Some(event.seq);
            result = None;
        }
        keep_last_result(&mut last_result, event);
        if let Some((Status::Done, done)) = goal.and_then(|goal| outcome(goal, event, last_result.as_ref())) {
            result = Some((event.seq, done));
        }
    }
    result
}

/// Follows the result of the task that was done last. An artifact that comes later takes its place.
pub(crate) fn keep_last_result(last_result: &mut Option<Value>, event: &Event) {
    if event.kind() == Kind::TaskDone {
        *last_result = event.body.get("result").filter(|result| !result.is_null()).cloned();
    } else if event.kind() == Kind::ArtifactSubmitted {
        *last_result = None;
    }
}

fn is_goal(event: &Event) -> bool {
    matches!(event.kind(), Kind::Task | Kind::Delegate)
        && event.from == AgentName::ADMIN
        && event.text("class") == Some("goal")
}

pub(crate) fn announces_input(event: &Event) -> bool {
    let names_files = event.body.contains_key("file") || event.body.contains_key("files");
    event.kind() == Kind::Message && event.from == AgentName::ADMIN && names_files
}

/// A message that announces inputs, among those that the goal derives from.
pub(crate) async fn first_input(admin: &Client, goal: Seq) -> Result<Option<Seq>> {
    for parent in admin.event(goal).await?.parents {
        if announces_input(&admin.event(parent).await?) {
            return Ok(Some(parent));
        }
    }
    Ok(None)
}

impl Goal {
    pub(crate) async fn post(&self, admin: &Client, lead: Option<&AgentName>) -> Result<Seq> {
        let kind = if lead.is_some() { Kind::Delegate } else { Kind::Task };
        let mut goal =
            Draft::new(kind, json!({"title": self.text, "class": "goal", "result_schema": self.schema}));
        goal.drop_nulls();
        goal.to = Vec::from_iter(lead.map(ToString::to_string));
        // In `main`, so that everyone's fresh brief has it.
        goal.room = Some("main".into());
        if let Some(given) = self.given {
            goal.key = Some(format!("{given}-{}", admin.status().await?.head.0));
        }
        if self.is_follow_up {
            goal.parents = earlier_work(admin).await?;
        }
        for body in self.announcements() {
            goal.parents.push(admin.post_one(Draft::new(Kind::Message, body)).await?.seq);
        }
        Ok(admin.post_one(goal).await?.seq)
    }

    /// A message for each input, or one for them all if there are many.
    fn announcements(&self) -> Vec<Value> {
        if self.inputs.len() > limits::NOTES {
            let names = listed(self.inputs.iter().take(NAMES_LISTED).map(|input| &input.name));
            let text =
                format!("The folder `in` has {}: {names} and more.", counted(self.inputs.len(), "file"));
            return vec![json!({"files": self.inputs.len(), "text": text})];
        }
        let elsewhere = "This file is too large for an event, or is not text. It is in the folder `in`.";
        let announce = |Input { name, text }: &Input| json!({"file": name, "text": text.as_deref().unwrap_or(elsewhere)});
        self.inputs.iter().map(announce).collect()
    }
}

/// The space's newest goals, each with the event that ended it, and the newest message that announced inputs.
async fn earlier_work(admin: &Client) -> Result<Vec<Seq>> {
    let may_end_a_goal = |event: &Event| {
        matches!(event.kind(), Kind::TaskDone | Kind::TaskFail | Kind::TaskCancel | Kind::TaskClosed)
    };
    let events = admin.log(|event| is_goal(event) || announces_input(event) || may_end_a_goal(event)).await?;
    let mut goals: Vec<Vec<Seq>> = Vec::new();
    let mut inputs = None;
    for event in events {
        if is_goal(&event) {
            goals.push(vec![event.seq]);
        } else if announces_input(&event) {
            inputs = Some(event.seq);
        } else if let Some(goal) = goals.iter_mut().rfind(|goal| outcome(goal[0], &event, None).is_some()) {
            goal.push(event.seq);
        }
    }
    let newest = &goals[goals.len().saturating_sub(EARLIER_GOALS)..];
    Ok(newest.concat().into_iter().chain(inputs).collect())
}

/// If `event` may have ended the goal: how, and with what result or reason.
/// A goal in phases is closed by the medium, and has the `last_result` of its tasks as its own.
pub(crate) fn outcome(goal: Seq, event: &Event, last_result: Option<&Value>) -> Option<(Status, Value)> {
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
        Kind::TaskClosed if field("outcome") == json!(Outcome::Done) => {
            Some((Status::Done, last_result.cloned().unwrap_or(field("text"))))
        }
        Kind::TaskClosed if field("outcome") == json!(Outcome::CutOff) => {
            Some((Status::CutOff, field("text")))
        }
        Kind::TaskClosed => Some((Status::Failed, field("text"))),
        _ => None,
    }
}
