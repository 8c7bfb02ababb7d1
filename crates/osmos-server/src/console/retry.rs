//! Tries a task again, with the tasks that ended only because it did.

use std::collections::BTreeMap;

use osmos_client::{History, TaskRecord, seqs_in};
use osmos_model::{Code, Event, Kind, Refusal, Seq, api::TaskReport, board::Edit, limits};
use osmos_node::Caller;

/// Returns the new tasks.
pub(super) async fn retry(caller: &Caller, task: Seq) -> Result<Vec<Event>, Refusal> {
    let mut history = history_around(caller, task).await?;
    if let Some(retry) = history.0.get(&task).and_then(|record| record.retried_as) {
        let detail = format!(
            "this was not posted, because {} has tried it again already, as {retry}",
            caller.event(retry).await?.from
        );
        return Err(Refusal::new(Code::Conflict, detail, "look at how that one stands"));
    }
    let mut retries = Vec::new();
    for old in history.to_retry(task)? {
        let Some(draft) = history.retry_draft(old) else { continue };
        for new in caller.post(draft.into()).await?.events {
            history.note_retry(new.clone());
            retries.push(new);
        }
    }
    Ok(retries)
}

/// The command line reads every task in the log. A page reads only those that bear on this one.
async fn history_around(caller: &Caller, task: Seq) -> Result<History, Refusal> {
    let mut records = BTreeMap::new();
    let mut wanted = vec![task];
    if let Some(end) = caller.task(task).await?.end {
        // What a task drags down ends in the same commit, and so at the same time.
        let is_dragged = |later: &Event| later.kind() == Kind::TaskClosed && later.time == end.time;
        let dragged = caller.after(end.seq, limits::SCANNED_EVENTS as usize, is_dragged).await?;
        wanted.extend(dragged.iter().filter_map(|closed| closed.cites("task")));
    }
    while let Some(seq) = wanted.pop() {
        if records.contains_key(&seq) {
            continue;
        }
        // One that is hidden is left out, as it would be from the log.
        let Ok(report) = caller.task(seq).await else { continue };
        let record = record_of(caller, report).await?;
        wanted.extend(record.retried_as.into_iter().chain(record.event.cites("repairs")));
        if record.outcome.is_some() {
            wanted.extend(["after", "parts"].iter().flat_map(|field| seqs_in(&record.event, field)));
        }
        records.insert(seq, record);
    }
    Ok(History(records))
}

/// A task as it was last edited, though it has ended.
pub(super) async fn record_of(caller: &Caller, report: TaskReport) -> Result<TaskRecord, Refusal> {
    let task = report.event.seq;
    let mut event = report.event.clone();
    let mut edits = Vec::new();
    let mut retried_as = None;
    if let Some(end) = &report.end {
        edits = caller.children(task, &[Kind::TaskEdit]).await?;
        edits.retain(|edit| edit.cites("task") == Some(task));
        let later = caller.children(end.seq, &[Kind::Task, Kind::Delegate]).await?;
        retried_as = later.iter().find(|it| it.cites("retry_of") == Some(task)).map(|it| it.seq);
    }
    for edit in &edits {
        Edit::apply(edit, &mut event);
    }
    Ok(TaskRecord {
        posted: report.event,
        edits,
        event,
        outcome: report.outcome,
        end: report.end,
        reverted: false,
        revert_reason: None,
        retried_as,
    })
}
