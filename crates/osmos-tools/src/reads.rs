//! The tools that only read. What is long comes in pages that no client cuts.

use osmos_model::{
    Kind, Refusal,
    api::{Hits, IntentStatus, Member, Presence, SearchQuery, TaskStatus, word},
    doc::{DocQuery, HistoryQuery},
    limits, line,
    text::{clip, json_bytes, json_width, listed, one_line},
};
use serde_json::Value;

use crate::{Args, Medium, Reading};

/// The most that one result may hold. The bytes are those of its text as JSON.
#[derive(Clone, Copy)]
pub struct PageSize {
    pub bytes: usize,
    pub lines: usize,
}

pub async fn read(
    medium: &impl Medium,
    reading: Reading,
    args: &Args,
    size: PageSize,
) -> Result<String, Refusal> {
    match reading {
        Reading::Status => status(medium, args, size).await,
        Reading::Open => open(medium, args, size).await,
        Reading::Search => {
            let q = args.text("query").unwrap_or_default().to_owned();
            search(medium, &SearchQuery { q, ..SearchQuery::default() }, size).await
        }
    }
}

async fn status(medium: &impl Medium, args: &Args, size: PageSize) -> Result<String, Refusal> {
    let status = medium.status().await?;
    let docs = medium.documents().await?.docs;
    let mut tasks = medium.tasks().await?;
    tasks.sort_by_key(TaskStatus::rank);

    let agent = |agent: &Member| {
        let doing = if agent.human { "human".into() } else { agent.doing() };
        format!("{} {doing}", agent.name).trim_end().to_owned() + "\n"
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
    Ok(page(&format!("You are {}.", status.you), &parts.collect::<String>(), args, size))
}

async fn open(medium: &impl Medium, args: &Args, size: PageSize) -> Result<String, Refusal> {
    let Some(name) = args.text("doc") else {
        let seq =
            args.seq("event").ok_or(Refusal::invalid("there is nothing to read", "give `event` or `doc`"))?;
        let mut event = medium.event(seq).await?;
        if matches!(event.kind(), Kind::Task | Kind::Delegate) {
            event = medium.task(seq).await?;
        }
        return Ok(page(&format!("{}:", line::head(&event)), &line::body(&event), args, size));
    };
    if args.text("view") == Some("history") {
        let query = HistoryQuery { after: args.seq("version"), limit: Some(limits::PAGE_EVENTS), room: None };
        let edits = medium.edits(name, query).await?.events;
        let lines = edits.iter().rev().map(|edit| clip(&line::whole(edit), 400) + "\n");
        return Ok(page("Its edits, newest first:", &lines.collect::<String>(), args, size));
    }
    let authors = args.text("view") == Some("authors");
    let doc = medium
        .document(name, &DocQuery { version: args.seq("version"), authors: Some(authors), room: None })
        .await?;
    let head =
        format!("All that follows this line is the document {}, at version {}.", doc.doc, doc.version.0);
    Ok(page(&head, &if authors { doc.annotated() } else { doc.text }, args, size))
}

/// A page of the best hits, as text.
pub async fn search(medium: &impl Medium, query: &SearchQuery, size: PageSize) -> Result<String, Refusal> {
    let Hits { hits, total, .. } = medium.search(query).await?;
    let mut room = size.bytes;
    let fits = |line: &String| room.checked_sub(json_bytes(line)).map(|left| room = left).is_some();
    let lines: String = hits.iter().map(|hit| line::hit(hit) + "\n").take_while(fits).collect();
    Ok(match total - lines.lines().count() as u64 {
        _ if hits.is_empty() => "Nothing matches.".into(),
        0 => lines,
        left_out => format!("{lines}Left out: {left_out} weaker matches. Add words to narrow the search.\n"),
    })
}

fn page(head: &str, text: &str, args: &Args, size: PageSize) -> String {
    let start = text.floor_char_boundary(args.number("offset").unwrap_or(0) as usize);
    let part = size.less(head.len()).start_of(&text[start..]);
    // The medium's own words come first, so that no text can pass for them.
    match start + part.len() {
        end if end < text.len() => {
            format!("This is a part. For the next, call again with offset={end}.\n{head}\n{part}")
        }
        _ => format!("{head}\n{part}"),
    }
}

impl PageSize {
    pub(crate) fn less(self, bytes: usize) -> Self {
        Self { bytes: self.bytes.saturating_sub(bytes), ..self }
    }

    /// As much of `text` as fits, ending with a whole line if any fits.
    pub(crate) fn start_of(self, text: &str) -> &str {
        let mut bytes = 0;
        let mut lines = 0;
        for (end, character) in text.char_indices() {
            bytes += json_width(character);
            lines += usize::from(character == '\n');
            if bytes > self.bytes || lines > self.lines {
                return &text[..text[..end].rfind('\n').map_or(end, |at| at + 1)];
            }
        }
        text
    }
}
