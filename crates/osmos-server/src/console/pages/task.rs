//! One task: how it stands, what was done for it, and what a human can do about it.

use std::collections::BTreeSet;

use maud::{Markup, html};
use osmos_client::{TaskRecord, seqs_in};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Seq,
    api::{Outcome, TaskStage, TaskStatus},
    plain,
    text::{counted, printable},
};
use osmos_node::{Card, Selection};

use super::{event, now::ending};
use crate::console::{
    act::RETRY,
    cards, change,
    dependencies::Dependencies,
    layout::Page,
    lineage,
    paging::{self, Paged},
    parts::{
        act, agent, agent_choice, all_resources, choice, form, gist, heading, label, named, outcome, panel,
        resources, row, seq, tag, time, title,
    },
    reading, retry, shown, spend,
    visit::Visit,
};

pub(super) const PRIORITIES: [&str; 5] = ["critical", "high", "normal", "low", "lowest"];
const ROWS: usize = 15;
/// Tasks in the graph.
const DRAWN: usize = 24;
/// A runner reports a turn's usage after the turn has ended the task, but within so many events.
const USAGE_LAG: u64 = 500;
/// Reports of usage that are added up.
const REPORTS: usize = 5_000;

/// The stretch of the log in which the task was worked on, and by whom.
struct Effort {
    holders: Vec<AgentName>,
    first_take: Seq,
    end: Seq,
}

pub(super) fn priorities() -> impl Iterator<Item = (String, String)> {
    PRIORITIES.iter().enumerate().map(|(number, name)| (number.to_string(), (*name).to_owned()))
}

pub(super) async fn task(visit: Visit, task: Seq) -> Page {
    let caller = &visit.caller;
    let mut report = caller.task(task).await?;
    let open = report.open.take();
    let record = retry::record_of(caller, report).await?;
    let board = caller.board()?;
    let effort = effort(&visit, &record).await?;
    let asked = Vec::from_iter(visit.inbox.iter().filter(|question| is_about(question, task)));
    let questions = cards::questions(&visit, &asked).await?;
    // A question's card has it already.
    let change = if asked.is_empty() { change::of(&visit, &record.event).await? } else { None };
    let standing = standing(&visit, &record, open.as_ref(), effort.as_ref()).await?;
    let notes = notes(&visit, task).await?;
    let calls = calls(&visit, task, effort.as_ref()).await?;
    let relatives = relatives(&visit, &record.event, open.as_ref(), &board).await?;
    let graph = graph(&visit, task, &board).await;
    let history = lineage::effects(&visit, task, "History", &[Kind::TaskNote]).await?;
    let posted = event::whole(&visit, &record.posted).await;
    let causes = lineage::causes(&visit, &record.posted).await;

    let content = html! {
        @if !asked.is_empty() { (panel("Waiting for you", &questions)) }
        div.columns {
            div {
                (panel("The task", &standing))
                @if let Some(end) = &record.end { (panel("Result", &html! { div.pad { (heading(&visit, end)) (ending(&visit, end)) } })) }
                @if let Some(change) = change { (panel("What it changes", &html! { div.pad { (change) } })) }
                (notes)
                (calls)
                (history)
            }
            div { (actions(&visit, &record, open.as_ref())) (relatives) }
        }
        (graph)
        details.panel { summary.pad { "The event, as it was posted" } (posted) div.pad { (causes) } }
    };
    Ok(visit.page("work", &format!("{task} {}", title(&record.event)), &content))
}

fn is_about(question: &Event, task: Seq) -> bool {
    let of_draft =
        plain::Copied::in_question(question).and_then(|draft| draft.body.get("task")?.as_u64()).map(Seq);
    [question.cites("task"), question.cites("event"), of_draft].contains(&Some(task))
}

async fn effort(visit: &Visit, record: &TaskRecord) -> Result<Option<Effort>, Refusal> {
    let takes = visit.caller.children(record.event.seq, &[Kind::TaskTake]).await?;
    let holders = BTreeSet::from_iter(takes.iter().map(|take| take.from.clone()));
    let end = record.end.as_ref().map_or(Seq::MAX, |end| Seq(end.seq.0 + USAGE_LAG));
    Ok(takes.first().map(|first| Effort { holders: Vec::from_iter(holders), first_take: first.seq, end }))
}

async fn standing(
    visit: &Visit,
    TaskRecord { event, outcome: ended, retried_as, .. }: &TaskRecord,
    open: Option<&TaskStatus>,
    effort: Option<&Effort>,
) -> Result<Markup, Refusal> {
    let spent = match effort {
        Some(effort) => spent(visit, event.seq, effort).await?,
        None => html! {},
    };
    Ok(html! {
        div.pad {
            div.head {
                @match (open, ended) {
                    (Some(open), _) => (stage(open)),
                    (None, Some(ended)) => (outcome(*ended)),
                    (None, None) => (tag("", "ended")),
                }
                @if let Some(open) = open { " " (tag("", html! { (PRIORITIES[open.priority as usize]) " priority" })) }
                (resources(visit, &event.about))
            }
            @if let Some(TaskStatus { holder: Some(holder), until, .. }) = open {
                p { (agent(visit, holder)) " holds it" @if let Some(until) = until { ", until " (time(*until)) " unless it renews that" } "." }
            }
            @if let Some(TaskStatus { holder: None, assignee: Some(assignee), .. }) = open { p { "Only " (agent(visit, assignee)) " may take it." } }
            @if let Some(retry) = retried_as { p { "It has been tried again, as " (seq(visit, *retry)) "." } }
            @if let Some(first) = event.cites("retry_of") { p { "It tries " (seq(visit, first)) " again." } }
            @if let Some(whole) = event.text("title").filter(|whole| **whole != title(event)) { p.words { (printable(whole)) } }
            @if let Some(text) = event.text("text") { (reading::markdown(visit, text)) }
            (all_resources(visit, &event.about))
            p.quiet { "Posted by " (event.from) " in " (event.room) ", " (time(event.time)) "." }
            (spent)
        }
    })
}

fn stage(task: &TaskStatus) -> Markup {
    match (task.stage, &task.phase) {
        (_, Some(phase)) => tag("note", html! { "in the phase " (phase) }),
        (TaskStage::AwaitingHuman, _) => tag("warn", "asks a human"),
        (TaskStage::Routing, _) => tag("", "being assigned"),
        (TaskStage::Blocked | TaskStage::Ready, _) => tag("", label(&task.stage)),
        (stage, _) => tag("note", label(&stage)),
    }
}

async fn spent(visit: &Visit, task: Seq, effort: &Effort) -> Result<Markup, Refusal> {
    // The admin reports what a runner's agents spend.
    let senders = [&effort.holders[..], &[AgentName::ADMIN]].concat();
    let expenses = visit.caller.expenses(&senders, (effort.first_take, effort.end), REPORTS).await?;
    let own = expenses.items.iter().filter(|expense| expense.task == Some(task));
    let sum = spend::sum(own.map(|expense| expense.spend));
    Ok(html! {
        p #spent {
            @if sum.tokens == 0 && sum.cost == 0.0 { "No spend that you may read is charged to it" } @else { "It has taken " (spend::in_words(sum)) }
            @if let Some(since) = expenses.older { ", since " (seq(visit, since)) ". Older reports are not added up" } "."
        }
    })
}

async fn notes(visit: &Visit, task: Seq) -> Result<Markup, Refusal> {
    let notes =
        Paged::of_log(visit, "Notes", &Selection::of(&[Kind::TaskNote]).children_of(task), ROWS).await?;
    let note = |note: &Event| html! { li { (heading(visit, note)) (reading::markdown(visit, note.text("text").unwrap_or_default())) } };
    Ok(notes.rows_if_any(note))
}

async fn calls(visit: &Visit, task: Seq, effort: Option<&Effort>) -> Result<Markup, Refusal> {
    let Some(Effort { holders, first_take, end }) = effort else { return Ok(html! {}) };
    let of_holders = |kind: Kind, after: Seq| Selection {
        after,
        ..Selection::by(move |class| class.r#type.kind() == kind && holders.contains(&class.from))
    };
    let title = "Tool calls";
    let before = paging::before(visit, title)?.min(*end);
    let is_its = |call: &Event| call.cites("task") == Some(task);
    let listing =
        visit.caller.list_where(&of_holders(Kind::AgentCall, *first_take), before, ROWS, is_its).await?;
    let page = Paged::of_listing(visit, title, listing);
    let Some(oldest) = page.items.last() else { return Ok(page.rows_if_any(|call| row(visit, call))) };

    let answers_one = |result: &Event| page.items.iter().any(|call| result.cites("event") == Some(call.seq));
    let results =
        visit.caller.list_where(&of_holders(Kind::AgentResult, oldest.seq), *end, ROWS, answers_one).await?;
    let call = |call: &Event| {
        let result = results.items.iter().find(|result| result.cites("event") == Some(call.seq));
        html! {
            li id={ "call-" (call.seq.0) } {
                (heading(visit, call))
                p.words { code { (gist(call)) } }
                @match result {
                    Some(result) => p.words.quiet { (seq(visit, result.seq)) " It" (gist(result).trim_start_matches(|c| c != ' ')) },
                    None if results.older.is_none() => p.quiet { "It has no result that you may read." },
                    None => {},
                }
            }
        }
    };
    Ok(page.rows(call, ""))
}

async fn relatives(
    visit: &Visit,
    task: &Event,
    open: Option<&TaskStatus>,
    board: &[Card],
) -> Result<Markup, Refusal> {
    let own = task.seq;
    let mut later = visit.caller.children(own, &[Kind::Task, Kind::Delegate]).await?;
    later.retain(|it| [it.cites("under"), it.cites("repairs")].contains(&Some(own)));
    let parts = board.iter().filter(|card| card.under == Some(own)).map(|card| card.task);
    let parts = BTreeSet::from_iter(parts.chain(seqs_in(task, "parts")).chain(later.iter().map(|it| it.seq)));
    let blockers = open.iter().flat_map(|open| open.waits_for.clone()).chain(seqs_in(task, "after"));
    let blockers = &BTreeSet::from_iter(blockers) - &parts;
    let blocked = board.iter().filter(|card| card.waits_for.contains(&own)).map(|card| card.task);
    let whole = open.and_then(|open| open.under).or(task.cites("under")).or(task.cites("repairs"));
    let lists = [
        ("It comes after", blockers),
        ("It blocks", blocked.collect()),
        ("It is part of", BTreeSet::from_iter(whole)),
        ("Its parts", parts),
    ];

    let mut panels = Vec::new();
    for (title, tasks) in lists.into_iter().filter(|(_, tasks)| !tasks.is_empty()) {
        let page = Paged::of(visit, title, tasks, ROWS);
        let mut rows = Vec::new();
        for other in &page.items {
            let standing = standing_of(visit, *other).await;
            rows.push(html! { li.words { (named(visit, *other).await) " " (standing) } });
        }
        panels.push(page.list(rows, ""));
    }
    Ok(html! { @for panel in panels { (panel) } })
}

/// A tag for how any task stands, and its holder.
pub(super) async fn standing_of(visit: &Visit, task: Seq) -> Markup {
    let Ok(report) = visit.caller.task(task).await else { return html! {} };
    match (report.open, report.outcome) {
        (Some(open), _) => {
            html! { (stage(&open)) @if let Some(holder) = &open.holder { " " span.quiet { (holder) } } }
        }
        (None, Some(ended)) => outcome(ended),
        (None, None) => tag("", "ended"),
    }
}

async fn graph(visit: &Visit, task: Seq, board: &[Card]) -> Markup {
    let dependencies = Dependencies::of(board);
    if !dependencies.has_links(task) {
        return html! {};
    }
    let drawn = dependencies.around(&[task], DRAWN);
    let left_out = dependencies.around(&[task], usize::MAX).len() - drawn.len();
    let content = html! {
        (dependencies.graph(visit, &drawn, Some(task)).await.draw("Dependencies", ""))
        @if left_out > 0 { p.pages { "These are the nearest. Follow a task to reach the " (counted(left_out, "other")) "." } }
    };
    panel("Dependencies", &content)
}

fn actions(visit: &Visit, record: &TaskRecord, open: Option<&TaskStatus>) -> Markup {
    let number = record.event.seq.0;
    let is_undone = record.outcome.is_some_and(|ended| ended != Outcome::Done) && record.retried_as.is_none();
    let actions = html! {
        @if let Some(task) = open {
            @if matches!(task.stage, TaskStage::Blocked | TaskStage::Routing | TaskStage::Ready | TaskStage::Held) && task.phase.is_none() {
                @let to = html! { label { "Give it to" (agent_choice(visit, "", "Anyone")) } button { "Reassign" } };
                (act(visit, Kind::TaskReassign, &[("task", &number), (shown::FIELD, &shown::holder(task))], &to))
            }
            @if visit.may(Kind::TaskEdit) { details #edit { summary { "Edit" } (edit(visit, task)) } }
            div.line.start {
                (event::confirm_link(visit, Kind::TaskCancel, task.event.seq, "Cancel the task"))
                (event::confirm_link(visit, Kind::Veto, task.event.seq, "Veto"))
            }
        }
        @if is_undone && visit.may(record.event.kind()) {
            p { "A retry posts it anew, with the tasks that ended only because it did." }
            (form(visit, RETRY, &[("task", &number)], &html! { button.primary { "Retry" } }))
            p.quiet { "To keep its unmerged commits, run " code { "osmos task retry " (number) } " in the repository." }
        }
    };
    let can_act = [Kind::TaskCancel, Kind::TaskEdit, Kind::TaskReassign, Kind::Task]
        .iter()
        .any(|kind| visit.may(*kind));
    html! { @if can_act && (open.is_some() || is_undone) { (panel("Actions", &html! { div.pad { (actions) } })) } }
}

fn edit(visit: &Visit, task: &TaskStatus) -> Markup {
    let text = |field: &str| task.event.text(field).unwrap_or_default();
    let controls = html! {
        label.wide { "Title" textarea name="title" rows="1" required { (text("title")) } }
        // A browser drops the first line break of a text area.
        label.wide { "Text" textarea name="text" rows="4" { "\n" (text("text")) } }
        label { "Priority" (choice("priority", &task.priority.to_string(), priorities())) }
        button.primary { "Save" }
    };
    act(
        visit,
        Kind::TaskEdit,
        &[("task", &task.event.seq.0), (shown::FIELD, &shown::wording(task))],
        &controls,
    )
}
