//! The diff of a task's work, wherever a page shows that work.

use maud::{Markup, html};
use osmos_model::{Event, Kind, Refusal, Seq};

use super::{
    parts::{gist, seq, whole_diff},
    visit::Visit,
};

/// For a task, its submission or its `task.done`. `None` for any other event, and for work that changed nothing.
pub(super) async fn of(visit: &Visit, event: &Event) -> Result<Option<Markup>, Refusal> {
    let caller = &visit.caller;
    let (task, mut changes) = match (event.kind(), event.cites("task")) {
        (Kind::TaskChange, Some(task)) => (task, vec![event.clone()]),
        (Kind::TaskSubmit | Kind::TaskDone, Some(task)) if event.body.contains_key("commit") => {
            let is_its = |change: &Event| {
                is_change_of(change, &[task]) && change.text("commit") == event.text("commit")
            };
            (task, caller.before(event.seq, 1, is_its).await?.0)
        }
        (Kind::Task | Kind::Delegate, _) => {
            // Its work may have been merged by a repair.
            let mut tasks = vec![event.seq];
            let is_its = |later: &Event| {
                if later.kind() == Kind::Task
                    && later.cites("repairs").is_some_and(|broken| tasks.contains(&broken))
                {
                    tasks.push(later.seq);
                }
                is_change_of(later, &tasks)
            };
            (event.seq, caller.after(event.seq, usize::MAX, is_its).await?)
        }
        _ => return Ok(None),
    };
    let Some(change) = changes.pop() else { return Ok(None) };
    let title = caller.task(task).await.map(|report| gist(&report.event)).unwrap_or_default();
    let is_revert = change.body.get("reverts") == Some(&true.into());
    Ok(Some(html! {
        p.words { @if is_revert { "The revert of " } (seq(visit, task)) " " (title) }
        p.quiet.words { "On the branch " code { (change.text("branch").unwrap_or_default()) } ", at " code { (change.text("commit").unwrap_or_default()) } }
        (whole_diff(change.text("diff").unwrap_or_default()))
        @if change.text("diff").is_some_and(|diff| diff.ends_with('…')) {
            p { "This is only its start. " code { "osmos review " (task.0) } " prints it whole." }
        }
    }))
}

fn is_change_of(event: &Event, tasks: &[Seq]) -> bool {
    event.kind() == Kind::TaskChange && event.cites("task").is_some_and(|task| tasks.contains(&task))
}
