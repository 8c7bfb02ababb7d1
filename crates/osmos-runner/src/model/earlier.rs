//! Tool calls that the log has for a task, and that this conversation didn't make. A model that is not told repeats them.

use osmos_client::Result;
use osmos_model::{Event, Kind, Seq, text::clip};

use super::Work;
use crate::{conversation::News, member::Member};

const ARGS_CHARS: usize = 300;
const RESULT_CHARS: usize = 300;
const MEANWHILE_TOKENS: usize = 1_000;
const HIDDEN: &str = "An earlier holder of this task called tools, and you may not read which. Check what is done before you change anything.";

/// For a new conversation: the calls of its task's earlier holders, or of the goals that this goal follows.
pub(super) async fn calls_for(work: &Work<'_>, most: usize) -> Result<String> {
    let (Some(task), Some(event)) = (work.subject.task(), &work.event) else { return Ok(String::new()) };
    let first_call = first_call(work.member, task).await?;
    let mut tasks = vec![task];
    let mut start = first_call;
    if event.text("class") == Some("goal") {
        tasks.extend(&event.parents);
        start = event.parents.iter().copied().chain(start).min();
    }
    let Some(start) = start else { return Ok(String::new()) };
    let lines = lines(work.member, start.previous(), |call| is_for(call, &tasks)).await?;
    Ok(if lines.is_empty() && first_call.is_some() { HIDDEN.into() } else { listing(&lines, most) })
}

/// For a task that the agent takes again: the calls that others made since its `last_lease`.
pub(super) async fn calls_by_others(member: &Member, task: Seq, last_lease: Seq) -> Result<Option<News>> {
    if first_call(member, task).await?.is_none() {
        return Ok(None);
    }
    let lines = lines(member, last_lease, |call| is_for(call, &[task]) && call.from != member.name).await?;
    Ok((!lines.is_empty()).then(|| News { text: listing(&lines, MEANWHILE_TOKENS), ..News::default() }))
}

async fn first_call(member: &Member, task: Seq) -> Result<Option<Seq>> {
    let open = member.client.tasks().await?;
    Ok(open.into_iter().find(|it| it.event.seq == task).and_then(|it| it.first_call))
}

/// Whether `call` is of a tool from outside, for one of `tasks`.
fn is_for(call: &Event, tasks: &[Seq]) -> bool {
    call.cites("task").is_some_and(|task| tasks.contains(&task)) && !call.body.contains_key("built_in")
}

/// A line for each call that `is_wanted`, with its outcome.
async fn lines(member: &Member, mut after: Seq, is_wanted: impl Fn(&Event) -> bool) -> Result<Vec<String>> {
    let mut calls: Vec<(Event, Option<Event>)> = Vec::new();
    loop {
        let page = member.client.events(after).await?;
        if page.next == after {
            return Ok(calls.iter().map(|(call, result)| line(call, result.as_ref())).collect());
        }
        after = page.next;
        for event in page.events {
            if event.kind() == Kind::AgentCall && is_wanted(&event) {
                calls.push((event, None));
            } else if event.kind() == Kind::AgentResult
                && let Some((_, result)) =
                    calls.iter_mut().rfind(|(call, _)| Some(call.seq) == event.cites("event"))
            {
                *result = Some(event);
            }
        }
    }
}

fn line(call: &Event, result: Option<&Event>) -> String {
    let field = |event: &Event, name, chars| {
        clip(&event.body.get(name).cloned().unwrap_or_default().to_string(), chars)
    };
    let outcome = match result.and_then(|result| Some((result.text("outcome")?, result))) {
        Some((outcome @ ("done" | "failed"), result)) => {
            format!("{outcome} ({}): {}", result.seq, field(result, "text", RESULT_CHARS))
        }
        _ => "outcome unknown".to_owned(),
    };
    format!(
        "- {} called {} {}: {outcome}\n",
        call.from,
        field(call, "tool", ARGS_CHARS),
        field(call, "args", ARGS_CHARS)
    )
}

fn listing(lines: &[String], most: usize) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let newest_first: String = lines.iter().rev().map(String::as_str).collect();
    let listed =
        osmos_tokens::clip(&newest_first, most, &format!("[cut: there were {} calls in all]", lines.len()));
    format!("These tool calls were made before, the newest first. Don't repeat what is done.\n{listed}")
}
