//! The tools that only read. What is long comes in pages that no client cuts.

use osmos_model::{
    Refusal,
    api::{IntentStatus, Member, PageQuery, Presence, SearchQuery, TaskStatus, word},
    doc::{DocQuery, HistoryQuery},
    limits, line,
    text::{clip, json_width, listed, one_line},
};
use osmos_node::Caller;
use serde_json::Value;

use super::{
    args::Args,
    call::{OWN_BYTES, OWN_LINES},
};

pub(super) async fn status(caller: &Caller, args: &Args) -> Result<String, Refusal> {
    let (status, docs) = (caller.status().await?, caller.documents()?.docs);
    let mut tasks = caller.tasks(&PageQuery { after: None, limit: Some(limits::PAGE_EVENTS) }).await?.tasks;
    tasks.sort_by_key(TaskStatus::rank);

    let agent = |agent: &Member| {
        format!("{} {}\n", agent.name, if agent.human { "human".into() } else { agent.doing() })
    };
    let hold = |IntentStatus { event, stage, .. }: &IntentStatus| {
        format!("{} {} by {}: {}\n", event.seq, word(stage), event.from, line::resources(&event.about))
    };
    let task = |TaskStatus { event, stage, holder, priority, waits_for, .. }: &TaskStatus| {
        let on = if waits_for.is_empty() { listed(holder) } else { listed(waits_for.iter().take(4)) };
        let by = if on.is_empty() { on } else { format!(" by {on}") };
        let title = Value::from(clip(event.text("title").unwrap_or_default(), 100));
        one_line(&format!("{} P{priority} {}{by}: {title}", event.seq, word(stage))) + "\n"
    };
    let present = status.agents.iter().filter(|agent| agent.presence != Some(Presence::Gone));
    let parts = [
        ("Halted", status.halts.iter().map(|it| format!("{}, by {}\n", it.scope, it.halt)).collect()),
        ("Agents", present.map(agent).collect::<String>()),
        ("Documents", docs.iter().map(|doc| format!("{}, version {}\n", doc.doc, doc.version.0)).collect()),
        ("Holds", status.intents.iter().map(hold).collect()),
        ("Tasks", tasks.iter().map(task).collect()),
    ];
    let parts =
        parts.iter().filter(|(_, lines)| !lines.is_empty()).map(|(name, lines)| format!("{name}:\n{lines}"));
    Ok(page(&format!("You are {}.", status.you), &parts.collect::<String>(), args))
}

pub(super) async fn read(caller: &Caller, args: &Args) -> Result<String, Refusal> {
    let Some(name) = args.text("doc") else {
        let seq =
            args.seq("event").ok_or(Refusal::invalid("there is nothing to read", "give `event` or `doc`"))?;
        let event = caller.event(seq).await?;
        return Ok(page(&format!("{}:", line::head(&event)), &line::body(&event), args));
    };
    if args.text("view") == Some("history") {
        let query = HistoryQuery { after: args.seq("version"), limit: Some(limits::PAGE_EVENTS), room: None };
        let edits = caller.edits(name, query).await?.events;
        let lines = edits.iter().rev().map(|edit| clip(&line::whole(edit), 400) + "\n");
        return Ok(page("Its edits, newest first:", &lines.collect::<String>(), args));
    }
    let authors = args.text("view") == Some("authors");
    let doc = caller
        .document(name, &DocQuery { version: args.seq("version"), authors: Some(authors), room: None })
        .await?;
    let head =
        format!("All that follows this line is the document {}, at version {}.", doc.doc, doc.version.0);
    Ok(page(&head, &if authors { doc.annotated() } else { doc.text }, args))
}

pub(super) async fn search(caller: &Caller, args: &Args) -> Result<String, Refusal> {
    let query = SearchQuery { q: args.text("query").unwrap_or_default().to_owned(), limit: None };
    let hits = caller.search(&query).await?.hits;
    let mut room = OWN_BYTES;
    let fits = |line: &String| {
        room.checked_sub(osmos_model::text::json_bytes(line)).map(|left| room = left).is_some()
    };
    let lines: String = hits.iter().map(|hit| line::hit(hit) + "\n").take_while(fits).collect();
    Ok(if lines.is_empty() { "Nothing matches.".into() } else { lines })
}

fn page(head: &str, text: &str, args: &Args) -> String {
    let start = text.floor_char_boundary(args.number("offset").unwrap_or(0) as usize);
    let part = start_of(&text[start..], OWN_BYTES.saturating_sub(head.len()));
    // The medium's own words come first, so that no text can pass for them.
    match start + part.len() {
        end if end < text.len() => {
            format!("This is a part. For the next, call again with offset={end}.\n{head}\n{part}")
        }
        _ => format!("{head}\n{part}"),
    }
}

/// As much of `text` as fits in a result, ending with a whole line if any fits.
pub(super) fn start_of(text: &str, most_bytes: usize) -> &str {
    let (mut bytes, mut lines) = (0, 0);
    let is_past = |(_, c): &(usize, char)| {
        (bytes, lines) = (bytes + json_width(*c), lines + usize::from(*c == '\n'));
        bytes > most_bytes || lines > OWN_LINES
    };
    match text.char_indices().find(is_past) {
        Some((end, _)) => &text[..text[..end].rfind('\n').map_or(end, |at| at + 1)],
        None => text,
    }
}
