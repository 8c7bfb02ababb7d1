//! The tools that post. Each becomes drafts, and the event that it made becomes a sentence.

use osmos_model::{
    Code, Draft, Event, EventType, Kind, Refusal, Resource, Seq,
    api::{Presence, Status},
    doc::DocQuery,
    line,
    mcp::Outcome,
    text::{counted, listed},
};
use serde_json::{Value, json};

use crate::{Args, Medium, PageSize, Writing};

/// The drafts of a call. A call that names no task means the newest that `status` holds.
pub async fn drafts(
    medium: &impl Medium,
    writing: Writing,
    args: &Args,
    status: &Status,
) -> Result<Vec<Draft>, Refusal> {
    let mut drafts = match writing {
        Writing::Send => vec![send(args)],
        Writing::Claim => vec![draft(Kind::Claim, args, &["text", "conclusion", "topic"])],
        Writing::AddTask | Writing::Delegate => vec![add_task(args)],
        Writing::TakeTask => vec![Draft::new(Kind::TaskTake, json!({"task": args.seq("task")}))],
        Writing::FinishTask => finish_task(args, status),
        Writing::Hold if args.flag("release") => release(args, status)?,
        Writing::Hold => vec![hold(args, status)],
        Writing::EditDoc => vec![edit_doc(medium, args).await?],
        // Its body is the agent's own, nulls and all.
        Writing::Post => return Ok(vec![any(args, status)?]),
    };
    drafts.iter_mut().for_each(Draft::drop_nulls);
    Ok(drafts)
}

/// A draft with these arguments as its body, and its envelope from the usual ones.
fn draft(r#type: impl Into<EventType>, args: &Args, fields: &[&str]) -> Draft {
    let body = fields.iter().filter_map(|name| Some(((*name).to_owned(), args.get(name)?.clone())));
    Draft {
        to: args.text("to").map_or_else(|| args.list("to"), |one| vec![one.to_owned()]),
        about: args.resources(),
        parents: args.list("parents"),
        room: args.text("room").map(str::to_owned),
        needs_human: args.flag("needs_human"),
        ..Draft::new(r#type, Value::Object(body.collect()))
    }
}

fn send(args: &Args) -> Draft {
    let kind = match args.seq("reply_to") {
        Some(_) => Kind::Reply,
        None if args.flag("ask") => Kind::Request,
        None => Kind::Message,
    };
    let mut draft = draft(kind, args, &["text"]);
    draft.body.insert("event".into(), json!(args.seq("reply_to")));
    draft
}

fn add_task(args: &Args) -> Draft {
    let kind = if args.get("to").is_some() { Kind::Delegate } else { Kind::Task };
    draft(kind, args, &["title", "text", "data", "after", "priority"])
}

fn finish_task(args: &Args, status: &Status) -> Vec<Draft> {
    let task = args.seq("task");
    let text = args.text("text").filter(|text| !text.is_empty());
    let held = status.task_lease(task);
    let task = held.and_then(|held| held.task).or(task);
    let lease = held.map(|held| held.lease);
    match args.text("outcome") {
        Some("failed") => {
            vec![Draft::new(Kind::TaskFail, json!({"task": task, "lease": lease, "reason": text}))]
        }
        Some("released") => {
            let note = text.map(|text| Draft::new(Kind::TaskNote, json!({"task": task, "text": text})));
            note.into_iter()
                .chain([Draft::new(Kind::TaskRelease, json!({"task": task, "lease": lease}))])
                .collect()
        }
        _ => {
            let checked = args.flag("checked").then_some(true);
            vec![Draft::new(
                Kind::TaskDone,
                json!({"task": task, "lease": lease, "result": text, "checked": checked}),
            )]
        }
    }
}

fn hold(args: &Args, status: &Status) -> Draft {
    let mut draft = draft(Kind::Intent, args, &["action"]);
    draft.body.entry("action").or_insert("edit".into());
    draft.body.insert("during".into(), json!(status.task_lease(None).and_then(|held| held.task)));
    draft
}

fn release(args: &Args, status: &Status) -> Result<Vec<Draft>, Refusal> {
    let named: Vec<Resource> =
        args.resources().iter().map(|typed| typed.parse()).collect::<Result<_, _>>()?;
    let is_named = |held: &Resource| named.is_empty() || named.iter().any(|resource| resource.covers(held));
    let intents = status.own_intents().filter(|intent| intent.about.iter().any(is_named));
    Ok(intents.map(|intent| Draft::new(Kind::IntentRelease, json!({"intent": intent.seq}))).collect())
}

async fn edit_doc(medium: &impl Medium, args: &Args) -> Result<Draft, Refusal> {
    let mut draft = draft(Kind::DocEdit, args, &["doc", "text", "ops"]);
    let query = DocQuery { version: args.seq("base"), ..DocQuery::default() };
    let read = medium.document(args.text("doc").unwrap_or_default(), &query).await;
    let base = match (args.text("old"), read) {
        (Some(old), read) => {
            let doc = read?;
            let old = old.replace("\r\n", "\n");
            let count = doc.text.matches(&old).count();
            if count != 1 {
                let hint = "read the document, and quote a passage that occurs once";
                return Err(Refusal::invalid(format!("`old` occurs {}", counted(count, "time")), hint));
            }
            draft
                .body
                .insert("text".into(), doc.text.replace(&old, args.text("text").unwrap_or_default()).into());
            Some(doc.version)
        }
        (None, Err(refusal)) if refusal.code == Code::NotFound => query.version.or(Some(Seq(0))),
        (None, _) => query.version,
    };
    draft.body.insert("base".into(), json!(base));
    Ok(draft)
}

fn any(args: &Args, status: &Status) -> Result<Draft, Refusal> {
    let mut draft = draft(args.text("type").unwrap_or_default().parse::<EventType>()?, args, &[]);
    match args.get("body") {
        Some(Value::Object(body)) => draft.body.clone_from(body),
        Some(_) => return Err(Refusal::invalid("`body` is not an object", r#"write {"text": "…"}"#)),
        None => {}
    }
    let named = draft.body.get("task").and_then(|task| serde::Deserialize::deserialize(task).ok());
    if let (Kind::TaskDone | Kind::TaskFail | Kind::TaskRelease, Some(held)) =
        (draft.r#type.kind(), status.task_lease(named))
    {
        draft.body.entry("lease").or_insert(held.lease.into());
    }
    Ok(draft)
}

/// What a model is told of the event that its call posted.
pub async fn describe(
    medium: &impl Medium,
    event: &Event,
    status: &Status,
    size: PageSize,
) -> Result<Outcome, Refusal> {
    let seq = event.seq;
    let task = event.cites("task").filter(|_| event.kind() == Kind::TaskTake);
    let text = match (event.kind(), task) {
        (_, Some(task)) => {
            let whole = line::whole(&medium.task(task).await?);
            let shown = size.less(512).start_of(&whole);
            let cut =
                if shown.len() < whole.len() { format!("… [cut: read {task}]") } else { String::new() };
            format!("You hold the task {task}.\n{shown}{cut}")
        }
        (Kind::Task | Kind::Delegate, _) => format!("It is the task {seq}."),
        (Kind::TaskDone, _) => format!("The task {} is done.", event.cites("task").unwrap_or_default()),
        (Kind::Intent, _) if event.needs_human => format!("A human is asked, in {seq}. Don't act yet."),
        (Kind::Intent, _) => format!("You hold it, under {seq}."),
        (Kind::IntentRelease, _) => "It is released.".into(),
        (Kind::DocEdit, _)
            if event
                .parents
                .last()
                .is_some_and(|last| event.cites("base").is_some_and(|base| base != *last)) =>
        {
            format!(
                "It is merged with others' edits, as version {}. Read it before you edit it again.",
                seq.0
            )
        }
        (Kind::DocEdit, _) => format!("It is version {}.", seq.0),
        _ => format!("It is posted, as {seq}."),
    };
    let gone = status
        .agents
        .iter()
        .filter(|agent| event.to.contains(&agent.name) && agent.presence == Some(Presence::Gone));
    let text = match listed(gone.map(|agent| &agent.name).take(8)) {
        gone if gone.is_empty() || event.kind() == Kind::TaskDone => text,
        gone => format!("{text} But {gone} has gone, and reads it only if it comes back."),
    };
    Ok(Outcome { text, seq: Some(seq), task, ..Outcome::default() })
}

/// The kernel's hints name a draft's fields. These few are better put as a tool's. `wait` is the door's tool for waiting.
pub fn in_tool_words(mut refusal: Refusal, wait: &str) -> Refusal {
    match refusal.code {
        Code::StaleView => refusal.hint = "read these claims; if you still mean to act, call again".into(),
        Code::Conflict if refusal.facts.holder.is_some() => {
            refusal.hint = format!("do other work, or wait with `{wait}`: you are told when it is free");
        }
        _ => {}
    }
    refusal
}
