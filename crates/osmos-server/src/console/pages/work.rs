//! The board, and the team's resources, artifacts and documents.

use std::collections::BTreeSet;

use maud::{Markup, html};
use osmos_model::{
    Kind, Refusal, Seq,
    api::{PageQuery, TaskStage, TaskStatus},
    artifact::{ArtifactStage, ArtifactStatus},
    doc::Listing,
    limits,
    text::{counted, grouped, one_line},
};
use osmos_node::Card;

use super::{artifact, holds, task};
use crate::console::{
    dependencies::Dependencies,
    layout::Page,
    paging::{self, Paged},
    parts::{
        act, agent, agent_choice, choice, filters, gist, jumps, named, outcome, panel, resources, seq, table,
        tag, time, title,
    },
    shown,
    visit::Visit,
};

const CARDS: usize = 15;
const ROWS: usize = 10;
/// Tasks in the graph.
const DRAWN: usize = 16;
/// Blockers that a card names.
const BLOCKERS: usize = 5;
const COLUMNS: [(&str, &[TaskStage], &str); 4] = [
    ("Blocked", &[TaskStage::Blocked], "Nothing waits for other work."),
    ("Ready", &[TaskStage::Ready, TaskStage::Routing], "Nothing is ready to take."),
    ("Held", &[TaskStage::Held], "Nobody holds a task."),
    (
        "Awaiting a verdict",
        &[TaskStage::InReview, TaskStage::Accepted, TaskStage::AwaitingHuman],
        "No task waits for a verdict.",
    ),
];

pub(in crate::console) async fn work(visit: Visit) -> Page {
    let caller = &visit.caller;
    let board = caller.board()?;
    let mut cards = matching(&visit, &board).await?;
    cards.sort_by_key(|card| card.priority);
    let is_filtered = ["q", "agent", "priority"].iter().any(|name| visit.get(name).is_some());
    let mut columns = Vec::new();
    for (title, stages, empty) in COLUMNS {
        let page = Paged::of(&visit, title, cards.iter().filter(|card| stages.contains(&card.stage)), CARDS);
        let mut rows = Vec::new();
        for it in &page.items {
            // One that has ended just now is left out.
            rows.extend(caller.task(it.task).await?.open.map(|task| card(&visit, &task)));
        }
        columns.push(page.list(rows, if is_filtered { "None here matches." } else { empty }));
    }
    let mut artifacts = caller.artifacts()?.artifacts;
    artifacts.sort_by_key(|it| it.stage != ArtifactStage::Submitted);
    let artifacts = Paged::of(&visit, "Artifacts", artifacts, ROWS);
    let documents = Paged::of(&visit, "Documents", caller.documents()?.docs, ROWS);
    let artifact_rows = artifacts.items.iter().map(|it| artifact_row(&visit, it));
    let document_rows = documents.items.iter().map(|it| document_row(&visit, it));
    let (dependencies, holders, ended) =
        (dependencies(&visit, &board, &cards).await, holds::chart(&visit).await?, ended(&visit).await?);

    let content = html! {
        (form(&visit))
        @if is_filtered {
            p #matches role="status" {
                (grouped(cards.len() as u64)) " of " (counted(board.len(), "open task")) " match. "
                a href=(visit.link("work", &[])) { "Show all" }
                @if let Some(words) = visit.get("q") { " · " a href=(visit.link("timeline", &[("q", words)])) { "Search the whole log" } }
            }
        }
        (jumps(&["Blocked", "Ready", "Held", "Awaiting a verdict", "Artifacts", "Documents", "Lately ended"]))
        div.board { @for column in columns { (column) } }
        (dependencies)
        (holders)
        div.columns.even {
            div {
                (artifacts.panel(&table("Artifacts", &["Name", "Stage", "Author", "Repairs", "Bytes"], artifact_rows, "No file has been submitted for review.")))
                (documents.panel(&table("Documents", &["Name", "Room", "Version", "Bytes"], document_rows, "There is no shared document.")))
            }
            div { (ended) }
        }
    };
    Ok(visit.page("work", "Work", &content))
}

fn form(visit: &Visit) -> Markup {
    let any = (String::new(), "Any".to_owned());
    let priority = choice(
        "priority",
        visit.get("priority").unwrap_or_default(),
        [any].into_iter().chain(task::priorities()),
    );
    let fields = html! {
        label.wide { "Search" input type="search" name="q" value=[visit.get("q")] placeholder="Words, a resource, or #12"; }
        label { "Held by, or for" (agent_choice(visit, visit.get("agent").unwrap_or_default(), "Anyone")) }
        label { "Priority" (priority) }
        button { "Filter" }
    };
    filters(visit, &["at"], &fields)
}

async fn matching<'a>(visit: &Visit, board: &'a [Card]) -> Result<Vec<&'a Card>, Refusal> {
    let found = match visit.get("q") {
        Some(words) => Some(search(visit, words).await?),
        None => None,
    };
    let matches = |card: &&Card| {
        found.as_ref().is_none_or(|found| found.contains(&card.task))
            && visit
                .get("agent")
                .is_none_or(|name| card.agent.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name)))
            && visit.get("priority").is_none_or(|wanted| wanted == card.priority.to_string())
    };
    Ok(board.iter().filter(matches).collect())
}

/// The open tasks that have every word, as they read after their edits.
async fn search(visit: &Visit, words: &str) -> Result<BTreeSet<Seq>, Refusal> {
    let words = words.to_lowercase();
    let has_words = |TaskStatus { event, .. }: &&TaskStatus| {
        let texts = ["title", "text", "class"].iter().filter_map(|field| event.text(field));
        let text = Vec::from_iter(texts.chain(event.about.iter().map(|resource| &**resource)))
            .join(" ")
            .to_lowercase();
        words.parse() == Ok(event.seq) || words.split_whitespace().all(|word| text.contains(word))
    };
    let mut found = BTreeSet::new();
    let mut query = PageQuery { after: None, limit: Some(limits::PAGE_EVENTS) };
    loop {
        let page = visit.caller.tasks(&query).await?;
        if page.tasks.is_empty() {
            return Ok(found);
        }
        found.extend(page.tasks.iter().filter(has_words).map(|task| task.event.seq));
        query.after = Some(page.next);
    }
}

fn card(visit: &Visit, task: &TaskStatus) -> Markup {
    let event = &task.event;
    let reopen = html! { button.small aria-label={ "Reopen " (event.seq) } { "Reopen" } };
    html! {
        li id={ "task-" (event.seq.0) } {
            p.words { (seq(visit, event.seq)) " " a.plain href=(visit.link_to(event.seq)) { (title(event)) } }
            div.line {
                div.head {
                    @match (&task.holder, &task.assignee) {
                        (Some(holder), _) => (agent(visit, holder)),
                        (None, Some(assignee)) => span.quiet { "for " (assignee) },
                        (None, None) => {},
                    }
                    @if task.priority < 2 { " " (tag("warn", task::PRIORITIES[task.priority as usize])) }
                    @if let Some(phase) = &task.phase { " " (tag("note", phase)) }
                    @if task.stage == TaskStage::AwaitingHuman { " " (tag("warn", "asks a human")) }
                    @if task.stage == TaskStage::Accepted {
                        " " (tag("note", "accepted")) span.quiet { " It waits for an agent, or " code { "osmos merge --accepted" } }
                    }
                    @if !task.waits_for.is_empty() { span.quiet { " after" } }
                    @for first in task.waits_for.iter().take(BLOCKERS) { " " (seq(visit, *first)) }
                    @if task.waits_for.len() > BLOCKERS { " " a href=(visit.link_to(event.seq)) { "and " (task.waits_for.len() - BLOCKERS) " more" } }
                    (resources(visit, &event.about))
                }
                @if task.stage == TaskStage::Held && task.phase.is_none() {
                    (act(visit, Kind::TaskReassign, &[("task", &event.seq.0), (shown::FIELD, &shown::holder(task))], &reopen))
                }
            }
        }
    }
}

/// The graph around the first tasks that have a link. Each task's own page has the graph around that one.
async fn dependencies(visit: &Visit, board: &[Card], shown: &[&Card]) -> Markup {
    let dependencies = Dependencies::of(board);
    let linked =
        Vec::from_iter(shown.iter().map(|card| card.task).filter(|task| dependencies.has_links(*task)));
    let drawn = dependencies.around(&linked, DRAWN);
    let left_out = linked.iter().filter(|task| !drawn.contains(task)).count();
    let is_blocked = shown.iter().any(|card| card.stage == TaskStage::Blocked);
    let empty = match is_blocked {
        true => "The blocked tasks wait for work that you may not read.",
        false => "None of these tasks waits for another, or is part of one.",
    };
    let content = html! {
        (dependencies.graph(visit, &drawn, None).await.draw("Dependencies", empty))
        @if left_out > 0 { p.pages { (counted(left_out, "more task")) " with links are not drawn. Each task's page has the graph around it." } }
    };
    panel("Dependencies", &content)
}

async fn ended(visit: &Visit) -> Result<Markup, Refusal> {
    let title = "Lately ended";
    let page =
        Paged::of_listing(visit, title, visit.caller.endings(paging::before(visit, title)?, ROWS).await?);
    let mut rows = Vec::new();
    for ending in &page.items {
        let task = named(visit, ending.task).await;
        rows.push(html! {
            li id={ "ended-" (ending.task.0) } {
                div.head { span.words { (task) } " " (outcome(ending.outcome)) " " (time(ending.event.time)) }
                p.words.quiet { (ending.event.from) ": " (gist(&ending.event)) }
            }
        });
    }
    Ok(page.list(rows, "No task has ended."))
}

fn artifact_row(visit: &Visit, it: &ArtifactStatus) -> Markup {
    html! {
        tr {
            td.name { a href=(visit.link("artifact", &[("name", &it.artifact), ("room", &it.room)])) { (one_line(&it.artifact)) } }
            td { (artifact::stage(it.stage)) }
            td.name { (it.author) }
            td { (it.repairs) }
            td { (grouped(it.bytes)) }
        }
    }
}

fn document_row(visit: &Visit, it: &Listing) -> Markup {
    html! {
        tr {
            td.name { a href=(visit.link("document", &[("name", &it.doc), ("room", &it.room)])) { (it.doc) } }
            td.name { (it.room) }
            td { (seq(visit, it.version)) }
            td { (grouped(it.bytes as u64)) }
        }
    }
}
