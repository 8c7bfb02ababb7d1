//! A message as a draft: a new task, or an answer or a note for the task that it names.

use osmos_a2a::{Message, Part, error, fields_in, text_in, value_of};
use osmos_model::{
    Code, Digest, Draft, Event, Kind, Refusal, Seq,
    body::{self, text_of},
    limits, parse_json,
    text::{clip, quoted},
};
use serde_json::{Value, json};

use super::{
    Call, Fault, seq_of,
    view::{KEY, PRINT, context_of},
};

const TITLE_CHARS: usize = 200;
/// The fields of data that answers a question.
const ANSWER: [&str; 3] = ["event", "approve", "option"];

/// Each task takes two of a new task's notes, and the last in its context takes two more.
const REFERENCES: usize = limits::NOTES / 2 - 1;

impl Call {
    /// Returns its task. A message's id is its key, so sending it again posts nothing.
    pub(super) async fn send(&self, message: Message) -> Result<Seq, Fault> {
        let has_content = |part: &Part| {
            part.text.is_some() || part.data.is_some() || part.raw.is_some() || part.url.is_some()
        };
        if message.message_id.is_empty() || message.parts.is_empty() || !message.parts.iter().all(has_content)
        {
            let hint = "give it a `messageId`, and `parts` that each have text, data or a file";
            return Err(Refusal::invalid("this message is incomplete", hint).into());
        }
        let key = format!("{KEY}{}", message.message_id);
        if message.task_id.is_empty() {
            let draft =
                Draft { parents: self.lineage(&message, &key).await?, key: Some(key), ..new_task(&message)? };
            return Ok(self.caller.post(draft.into()).await?.events[0].seq);
        }

        let seq = seq_of(&message.task_id)?;
        let course = self.caller.course(seq).await?;
        if !message.context_id.is_empty() && message.context_id != context_of(&course.task) {
            return Err(Refusal::invalid("that task is in another context", "leave out `contextId`").into());
        }
        // A retry may find the question answered, and come out as another draft. So its key covers the message itself.
        let print = Digest::of(json!([seq, message.parts]).to_string().as_bytes());
        let key = format!("{key}{PRINT}{:.12}", print.to_string());
        let mut draft = Draft { key: Some(key), ..follow_up(&message, seq, course.question.as_ref())? };
        draft.drop_nulls();
        match self.caller.post(draft.into()).await {
            Err(refusal) if refusal.code != Code::KeyReused => {
                self.open_task(seq).await.and(Err(refusal.into()))
            }
            _ => Ok(seq),
        }
    }

    /// What a new task's holder is shown: the tasks that it refers to and the last in its context, with how they ended.
    async fn lineage(&self, message: &Message, key: &str) -> Result<Vec<Seq>, Fault> {
        if message.reference_task_ids.len() > REFERENCES {
            let detail = format!("this message refers to more than {REFERENCES} tasks");
            return Err(Refusal::invalid(detail, "name fewer in `referenceTaskIds`").into());
        }
        let mut tasks = Vec::from_iter(message.reference_task_ids.iter().filter_map(|id| id.parse().ok()));
        if !(message.context_id.is_empty() && tasks.is_empty()) {
            let is_in_context = |task: &Event| context_of(task) == message.context_id;
            let own = self.own_tasks(|task| message.context_id.is_empty() || is_in_context(task)).await?;
            // A retry must come out as the same draft.
            if let Some(first) = own.iter().find(|task| task.key.as_deref() == Some(key)) {
                return Ok(first.parents.clone());
            }
            tasks.extend(own.iter().find(|task| is_in_context(task)).map(|task| task.seq));
        }
        let mut parents = std::collections::BTreeSet::new();
        for task in tasks {
            match self.caller.course(task).await {
                Ok(course) => {
                    parents.extend(course.end.map(|(_, ending)| ending.seq).into_iter().chain([task]));
                }
                Err(refusal) if refusal.code == Code::NotFound => {}
                Err(refusal) => return Err(refusal.into()),
            }
        }
        Ok(Vec::from_iter(parents))
    }
}

fn new_task(message: &Message) -> Result<Draft, Fault> {
    let text = text_in(&message.parts);
    let title =
        clip(text.trim().lines().next().unwrap_or("Work on the data and files in this task"), TITLE_CHARS);
    let data = Vec::from_iter(message.parts.iter().filter_map(|part| part.data.as_ref()));
    let mut body = json!({
        "text": Some(&text).filter(|text| !text.trim().is_empty() && (text.trim() != title || message.metadata.contains_key("title"))),
        "title": title,
        "data": if let [one] = data[..] { one.clone() } else { json!(Some(&data).filter(|all| !all.is_empty())) },
        "files": files(message)?,
        "context": Some(&message.context_id).filter(|context| !context.is_empty()),
    });
    let kind = if message.metadata.contains_key("to") { Kind::Delegate } else { Kind::Task };
    let mut draft = json!({"type": kind.name()});
    for (name, value) in &message.metadata {
        match name.as_str() {
            "to" | "about" | "room" => draft[name] = value.clone(),
            _ if body::has_field(Kind::Task, name) => body[name] = whole_numbers(value),
            _ => body["metadata"][name] = value.clone(),
        }
    }
    draft["body"] = body;
    let mut draft: Draft = parse_json(draft.to_string().as_bytes())?;
    draft.drop_nulls();

    Ok(draft)
}

/// Prose never approves, and an answer binds to its own question. So what lifts a block must name that, in data.
fn follow_up(message: &Message, task: Seq, question: Option<&Event>) -> Result<Draft, Fault> {
    let text = text_in(&message.parts);
    let fields = fields_in(&message.parts);
    let files = files(message)?;
    let said = Vec::from_iter(
        message.parts.iter().filter(|part| part.text.is_some() || part.data.is_some()).cloned(),
    );
    let said = text_of(&value_of(&said));
    let named = fields
        .get("event")
        .map(whole_numbers)
        .filter(|_| fields.keys().all(|field| ANSWER.contains(&field.as_str())));
    let is_talk = |question: &Event| matches!(question.kind(), Kind::Message | Kind::Request);
    let question = question.filter(|question| named.as_ref().is_none_or(|named| *named == question.seq.0));
    Ok(match (question, named) {
        (Some(question), _) if !question.needs_human => {
            Draft::new(Kind::Reply, json!({"event": question.seq, "text": said, "files": files}))
        }
        (question, None) if !question.is_some_and(is_talk) => {
            if fields.contains_key("approve") {
                let hint =
                    r#"send data such as {"event": 41, "approve": true}, with the `event` of the question"#;
                return Err(Refusal::invalid("this approval names no question", hint).into());
            }
            Draft::new(Kind::TaskNote, json!({"task": task, "text": said, "files": files}))
        }
        (question, named) => {
            let typed = question
                .filter(|it| it.body.contains_key("options") && !text.is_empty())
                .map(|_| text.trim().into());
            let approve = fields.get("approve");
            let option = fields.get("option").cloned().or(typed);
            let text =
                Some(if named.is_some() || approve.is_some() || option.is_some() { text } else { said })
                    .filter(|text| !text.is_empty());
            let event = named.or(question.map(|question| question.seq.into()));
            Draft::new(
                Kind::Answer,
                json!({"event": event, "approve": approve, "option": option, "text": text, "files": files}),
            )
        }
    })
}

/// An address is passed on, and never fetched.
fn files(message: &Message) -> Result<Option<Vec<Value>>, Fault> {
    let file = |part @ Part { raw, url, filename, .. }: &Part| {
        if raw.is_none() {
            return Ok(json!({"name": filename, "url": url}));
        }
        let binary = || {
            let detail = format!("the file {} is not text", quoted(filename.as_deref().unwrap_or_default()));
            Fault::new(error::CONTENT_TYPE_NOT_SUPPORTED, detail, "send its URL")
        };
        Ok(json!({"name": filename, "text": part.file_text().ok_or_else(binary)?}))
    };
    let files = message.parts.iter().filter(|part| part.raw.is_some() || part.url.is_some()).map(file);
    files.collect::<Result<Vec<_>, _>>().map(|files| Some(files).filter(|files| !files.is_empty()))
}

/// Metadata is a protobuf `Struct`, whose numbers are all doubles.
fn whole_numbers(value: &Value) -> Value {
    match (value, value.as_f64()) {
        (Value::Array(items), _) => items.iter().map(whole_numbers).collect(),
        (_, Some(number)) if value.is_f64() && number >= 0.0 && number.fract() == 0.0 => {
            (number as u64).into()
        }
        _ => value.clone(),
    }
}
