//! A task's course, in A2A's terms.

use osmos_a2a::{Artifact, Message, Part, Role, State, Status, Task};
use osmos_model::{
    Code, Event, Kind, Refusal, Room, Seq,
    api::{Course, Outcome, TaskStage},
    artifact::{ArtifactStage, ArtifactStatus},
    line,
};
use serde_json::{Value, json};

use super::{Call, Fault};

/// What a draft's key has before the id of the message that it came from, and for a follow-up, after that.
pub(super) const KEY: &str = "a2a-";
pub(super) const PRINT: &str = " as ";

/// The one that its client chose, or else its own id.
pub(super) fn context_of(task: &Event) -> String {
    task.text("context").map_or_else(|| task.seq.0.to_string(), str::to_owned)
}

impl Call {
    pub(super) async fn task(&self, seq: Seq) -> Result<Task, Fault> {
        let course = self.caller.course(seq).await?;
        if course.stage.is_none() && course.end.is_none() {
            let detail = format!("the task {} has ended, and you may not read how", seq.0);
            return Err(Refusal::new(Code::Denied, detail, "ask about tasks that you made").into());
        }
        let context_id = context_of(&course.task);
        let message = |event: &Event| Message {
            message_id: event
                .key
                .as_deref()
                .and_then(|key| key.strip_prefix(KEY)?.split(PRINT).next())
                .map_or_else(|| event.id.to_string(), str::to_owned),
            role: if event.from == course.task.from && event.kind() != Kind::TaskCancel {
                Role::User
            } else {
                Role::Agent
            },
            parts: parts(event),
            context_id: context_id.clone(),
            task_id: seq.0.to_string(),
            metadata: [
                ("event", json!(event.seq)),
                ("from", json!(event.from)),
                ("type", json!(event.r#type)),
            ]
            .map(|(name, value)| (name.to_owned(), value))
            .into_iter()
            .collect(),
            ..Message::default()
        };
        let (state, cause) = state(&course);
        Ok(Task {
            id: seq.0.to_string(),
            status: Status { state, message: cause.map(message), timestamp: Some(course.since.to_string()) },
            artifacts: if state == State::Completed { self.artifacts(&course)? } else { Vec::new() },
            history: [&course.task].into_iter().chain(&course.notes).map(message).collect(),
            context_id,
        })
    }

    /// Its result, and the file that it asked for. A goal has all that was approved since it was set.
    fn artifacts(&self, Course { task, end, .. }: &Course) -> Result<Vec<Artifact>, Fault> {
        let result =
            end.as_ref().and_then(|(_, ending)| ending.body.get("result")).filter(|result| !result.is_null());
        let result = result.map(|result| Artifact {
            artifact_id: "result".into(),
            name: Some("result".into()),
            parts: vec![Part::of(result.clone())],
        });

        let is_its = |file: &ArtifactStatus| {
            let is_asked = task
                .text("artifact")
                .map_or(task.text("class") == Some("goal"), |name| *name == *file.artifact);
            is_asked
                && file.stage == ArtifactStage::Approved
                && file.version > task.seq
                && [&task.room, &Room::MAIN].contains(&&file.room)
        };
        let link = |ArtifactStatus { artifact, version, .. }: ArtifactStatus| {
            let path = percent_encoding::utf8_percent_encode(&artifact, percent_encoding::NON_ALPHANUMERIC);
            let url = Some(format!("{}/artifacts/{path}?version={}", self.url, version.0));
            let name = Some(artifact.to_string());
            Artifact {
                artifact_id: version.0.to_string(),
                parts: vec![Part { url, filename: name.clone(), ..Part::default() }],
                name,
            }
        };
        Ok(result
            .into_iter()
            .chain(self.caller.artifacts()?.artifacts.into_iter().filter(is_its).map(link))
            .collect())
    }
}

/// With only the newest `length` messages of its history.
pub(super) fn shortened(mut task: Task, length: Option<usize>) -> Task {
    task.history.drain(..task.history.len().saturating_sub(length.unwrap_or(usize::MAX)));
    task
}

/// Its state, and the event that explains that.
fn state(course: &Course) -> (State, Option<&Event>) {
    let note = course.notes.iter().rfind(|note| note.from != course.task.from);
    match (&course.end, course.stage) {
        (Some((Outcome::Done, _)), _) => (State::Completed, None),
        (Some((Outcome::Cancelled, ending)), _) => (State::Canceled, Some(ending)),
        (Some((Outcome::Failed | Outcome::CutOff, ending)), _) => (State::Failed, Some(ending)),
        (None, None) => (State::Unspecified, None),
        (None, stage) if course.question.is_some() || stage == Some(TaskStage::AwaitingHuman) => {
            (State::InputRequired, course.question.as_ref())
        }
        (None, Some(TaskStage::Ready | TaskStage::Routing)) => (State::Submitted, note),
        (None, Some(_)) => (State::Working, note),
    }
}

/// Its words and its data. A question also says what it is about, and has all that an answer needs.
fn parts(event: &Event) -> Vec<Part> {
    let words = ["text", "title", "reason", "action"].into_iter().find_map(|field| event.text(field));
    if !event.needs_human && event.kind() != Kind::Request {
        let data = event.body.get("data").cloned().or(words.is_none().then(|| json!(event.body)));
        return words.map(Value::from).into_iter().chain(data).map(Part::of).collect();
    }
    let is_plain = event.about.is_empty() && event.body.len() == 1;
    let text = words.filter(|_| is_plain).map_or_else(|| line::whole(event), str::to_owned);
    [text.into(), json!({"event": event.seq, "about": event.about, "body": event.body})].map(Part::of).into()
}
