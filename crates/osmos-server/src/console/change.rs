//! The diff of a task's work, wherever a page shows that work.

use maud::{Markup, html};
use osmos_model::{Event, Kind, Refusal, Seq};
use osmos_node::Selection;

use super::{parts::named, reading::diff, visit::Visit};

/// For a task, its submission or its `task.done`. `None` for any other event, and for work that changed nothing.
pub(super) async fn of(visit: &Visit, event: &Event) -> Result<Option<Markup>, Refusal> {
    let (task, change) = match (event.kind(), event.cites("task")) {
        (Kind::TaskChange, Some(task)) => (task, Some(event.clone())),
        (Kind::TaskSubmit | Kind::TaskDone, Some(task)) if event.body.contains_key("commit") => {
            (task, newest(visit, &[task], event.seq, event.text("commit")).await?)
        }
        (Kind::Task | Kind::Delegate, _) => {
            (event.seq, newest(visit, &with_repairs(visit, event.seq).await?, Seq::MAX, None).await?)
        }
        _ => return Ok(None),
    };
    let Some(change) = change else { return Ok(None) };
    let text = |field: &str| change.text(field).unwrap_or_default();
    let is_revert = change.body.get("reverts") == Some(&true.into());
    let task_named = named(visit, task).await;
    Ok(Some(html! {
        p.words { @if is_revert { "The revert of " } (task_named) }
        p.quiet.words { "On the branch " code { (text("branch")) } ", at " code { (text("commit")) } }
        (diff(text("diff")))
        @if text("diff").ends_with('…') {
            p { "This is only its start. " code { "osmos review " (task.0) } " prints it whole." }
        }
    }))
}

/// The oldest first. A task's work may have been merged by its repair, or by a repair of that.
async fn with_repairs(visit: &Visit, task: Seq) -> Result<Vec<Seq>, Refusal> {
    let mut tasks = vec![task];
    loop {
        let broken = tasks[tasks.len() - 1];
        let later = visit.caller.children(broken, &[Kind::Task]).await?;
        match later.iter().rfind(|it| it.cites("repairs") == Some(broken)) {
            Some(repair) => tasks.push(repair.seq),
            None => return Ok(tasks),
        }
    }
}

async fn newest(
    visit: &Visit,
    tasks: &[Seq],
    before: Seq,
    commit: Option<&str>,
) -> Result<Option<Event>, Refusal> {
    let is_its = |change: &Event| {
        change.cites("task").is_some_and(|task| tasks.contains(&task))
            && commit.is_none_or(|commit| change.text("commit") == Some(commit))
    };
    let changes = Selection { after: tasks[0], ..Selection::of(&[Kind::TaskChange]) };
    Ok(visit.caller.list_where(&changes, before, 1, is_its).await?.items.pop())
}
