//! The board, and the team's resources, artifacts and documents.

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Seq,
    api::{PageQuery, TaskStage, TaskStatus, word},
    artifact::{ArtifactStage, ArtifactStatus},
    doc::Listing,
    text::grouped,
};

use super::holds;
use crate::console::{
    graph::{Graph, Node},
    layout::Page,
    parts::{act, gist, list, panel, resources, row, seq, table, tag},
    visit::Visit,
};

const TASKS: usize = 1_000;
/// Entries in a column of the board, and in a table.
const LISTED: (usize, usize) = (25, 200);
const COLUMNS: [(&str, &[TaskStage], &str); 4] = [
    ("Blocked", &[TaskStage::Blocked], "Nothing waits for other work."),
    ("Ready", &[TaskStage::Ready, TaskStage::Routing], "Nothing is ready to take."),
    ("Held", &[TaskStage::Held], "Nobody holds a task."),
    (
        "In review",
        &[TaskStage::InReview, TaskStage::Accepted, TaskStage::AwaitingHuman],
        "Nothing waits for a verdict.",
    ),
];

pub(in crate::console) async fn work(visit: Visit) -> Page {
    let caller = &visit.caller;
    let page = caller.tasks(&PageQuery { after: visit.seq("after")?, limit: Some(TASKS) }).await?;
    let mut tasks = page.tasks;
    let mut endings = 0;
    tasks.sort_by_key(|task| task.priority);
    let is_ending = |event: &Event| {
        matches!(event.kind(), Kind::TaskDone | Kind::TaskFail | Kind::TaskClosed | Kind::TaskCancel)
    };
    let keeps = |event: &Event| {
        event.r#type.starts_with("intent") || (is_ending(event) && (endings += 1, endings <= 8).1)
    };
    let (recent, _) = caller.before(Seq::MAX, holds::EVENTS, keeps).await?;
    let artifacts = caller.artifacts()?.artifacts;
    let documents = caller.documents()?.docs;

    let content = html! {
        div.board {
            @for (title, stages, empty) in COLUMNS {
                @let own = Vec::from_iter(tasks.iter().filter(|task| stages.contains(&task.stage)));
                (panel(title, &html! {
                    (list(own.iter().take(LISTED.0).map(|task| card(&visit, task)), empty))
                    @if own.len() > LISTED.0 { p.empty { "And " (own.len() - LISTED.0) " more." } }
                }))
            }
        }
        @if tasks.len() == TASKS { p { a.button href=(visit.link("work", &[("after", &page.next.0.to_string())])) { "Later tasks" } } }
        (panel("Dependencies", &dependencies(&visit, &tasks).draw("Dependencies", "No open task waits for another, or is part of one.")))
        (panel("Resources and their holders", &holds::chart(&visit, &recent)))
        div.columns.even {
            div {
                (panel("Artifacts", &table("Artifacts", &["Name", "Stage", "Author", "Repairs", "Bytes"], artifacts.iter().take(LISTED.1).map(|it| artifact(&visit, it)), "No file has been submitted for review.")))
                (panel("Documents", &table("Documents", &["Name", "Room", "Version", "Bytes"], documents.iter().take(LISTED.1).map(|it| document(&visit, it)), "There is no shared document.")))
            }
            div { (panel("Lately ended", &list(recent.iter().filter(|it| is_ending(it)).map(|it| row(&visit, it)), "No task has ended lately."))) }
        }
    };
    Ok(visit.page("work", "Work", &content))
}

fn card(visit: &Visit, task: &TaskStatus) -> Markup {
    let event = &task.event;
    let free = html! { button.small aria-label={ "Reopen " (task.event.seq) } { "Reopen" } };
    html! {
        li id={ "task-" (event.seq.0) } {
            p.words { (seq(visit, event.seq)) " " (gist(event)) }
            div.line {
                div.head {
                    @if let Some(holder) = &task.holder { strong { (holder) } } @else if let Some(assignee) = &task.assignee { span.quiet { "for " (assignee) } }
                    @if task.priority < 2 { " " (tag("warn", if task.priority == 0 { "critical" } else { "high" })) }
                    @if let Some(phase) = &task.phase { " " (tag("note", phase)) }
                    @if task.stage == TaskStage::AwaitingHuman { " " (tag("warn", "asks a human")) }
                    @if task.stage == TaskStage::Accepted { " " (tag("note", "accepted")) span.quiet { " It waits for an agent, or " code { "osmos merge --accepted" } } }
                    @if !task.waits_for.is_empty() { span.quiet { " after" } @for first in task.waits_for.iter().take(5) { " " (seq(visit, *first)) } }
                    (resources(visit, &event.about))
                }
                @if task.holder.is_some() { (act(visit, Kind::TaskReassign, &[("task", &event.seq.0)], &free)) }
            }
        }
    }
}

fn dependencies(visit: &Visit, tasks: &[TaskStatus]) -> Graph {
    let links = |task: &TaskStatus| {
        let own = task.event.seq;
        Vec::from_iter(
            task.waits_for.iter().map(|first| (*first, own)).chain(task.under.map(|whole| (own, whole))),
        )
    };
    let mut graph = Graph::default();
    let links = Vec::from_iter(tasks.iter().flat_map(links));
    let linked: std::collections::BTreeSet<_> = links.iter().flat_map(|(from, to)| [*from, *to]).collect();
    for TaskStatus { event, stage, holder, .. } in
        tasks.iter().filter(|task| linked.contains(&task.event.seq))
    {
        let title =
            format!("{} {}", event.seq, holder.as_ref().map_or_else(|| word(stage), ToString::to_string));
        graph.add(Node {
            id: event.seq.to_string(),
            title,
            detail: gist(event),
            link: Some(visit.link_to(event.seq)),
            tone: if holder.is_some() { "own" } else { "" },
        });
    }
    for (from, to) in links.iter().take(TASKS) {
        graph.connect(&from.to_string(), &to.to_string());
    }
    graph
}

pub(super) fn stage(stage: ArtifactStage) -> Markup {
    tag(
        match stage {
            ArtifactStage::Approved => "good",
            ArtifactStage::Rejected => "bad",
            ArtifactStage::Submitted => "warn",
        },
        word(&stage),
    )
}

fn artifact(visit: &Visit, it: &ArtifactStatus) -> Markup {
    html! { tr {
        td { a href=(visit.link("artifact", &[("name", &it.artifact), ("room", &it.room)])) { (osmos_model::text::one_line(&it.artifact)) } }
        td { (stage(it.stage)) } td { (it.author) } td { (it.repairs) } td { (grouped(it.bytes)) }
    } }
}

fn document(visit: &Visit, it: &Listing) -> Markup {
    html! { tr {
        td { a href=(visit.link("document", &[("name", &it.doc), ("room", &it.room)])) { (it.doc) } }
        td { (it.room) } td { (seq(visit, it.version)) } td { (grouped(it.bytes as u64)) }
    } }
}
