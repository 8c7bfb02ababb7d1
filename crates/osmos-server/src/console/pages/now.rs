//! What waits for a human, what the team believes, and who holds what.

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Refusal, Seq,
    api::{IntentStage, IntentStatus, Member, PageQuery, TaskReport},
    artifact::ArtifactStage,
    limits,
    text::{grouped, one_line},
};
use osmos_node::{Card, Listing, Overview, Selection};

use super::agents::{is_stopped, presence};
use crate::console::{
    cards,
    layout::Page,
    paging::{self, Paged},
    parts::{
        act, agent, counted_panel, gist, heading, label, linked, list, named, outcome, panel, resources, row,
        seq, tag, time, title,
    },
    reading, spend,
    visit::Visit,
};

/// Questions that are shown here. The inbox has the rest.
const QUESTIONS: usize = 3;
const ROWS: usize = 10;
const CLAIMS: usize = 50;
/// Humans' newest tasks, among which goals are looked for.
const GOALS_AMONG: usize = 1_000;

pub(in crate::console) async fn now(visit: Visit) -> Page {
    let caller = &visit.caller;
    let overview = caller.overview().await?;
    let dissent = caller.dissent().await?.events;
    let board = caller.board()?;
    let incidents =
        super::incident::open_panel(&visit, "Open incidents", &caller.groups().await?.groups, None);
    let disputes = contests(&visit).await? + dissent.len();
    let disputed_at = if dissent.is_empty() || visit.past.is_some() { "inbox" } else { "inbox#dissent" };
    let stopped = visit.status.agents.iter().filter(|agent| is_stopped(&visit, agent)).count();
    let dissent = Paged::of(&visit, "Dissent", dissent.iter().rev(), ROWS / 2);
    let summaries = Paged::of(&visit, "Summaries", &overview.summaries, ROWS / 2);
    let (goals, waiting, agents) =
        (goals(&visit, &overview).await?, waiting(&visit).await?, agents(&visit, &board).await);

    let spend = spend(&visit, &overview).await;

    let tile = |count: usize, label: &str, page: &str, tone: &str| {
        html! {
            a class={ "tile " @if count > 0 { (tone) } } href=(visit.link(page, &[])) { strong { (grouped(count as u64)) } span { (label) } }
        }
    };
    let content = html! {
        div.tiles {
            (tile(visit.inbox.len(), "waiting for you", "inbox", "warn"))
            (tile(disputes, "in dispute", disputed_at, "warn"))
            (tile(stopped, "halted or restrained", "agents", "bad"))
            (tile(board.len(), if board.len() == 1 { "open task" } else { "open tasks" }, "work", ""))
        }
        (incidents)
        div.columns {
            div {
                (goals)
                (waiting)
                (summaries.rows_if_any(|event| row(&visit, event)))
                (beliefs(&visit, &overview))
            }
            div {
                (dissent.rows_if_any(|it| html! { li { (heading(&visit, it)) (cards::dispute(&visit, it)) } }))
                (holds(&visit))
                (agents)
                (spend)
            }
        }
    };
    Ok(visit.page("now", "Now", &content))
}

/// Every live claim, oldest first.
pub(in crate::console) async fn claims(visit: Visit) -> Page {
    let title = "What the team believes";
    let after = Some(paging::before(&visit, title)?).filter(|after| *after != Seq::MAX);
    let page = visit.caller.claims(&PageQuery { after, limit: Some(CLAIMS) }).await?;
    let next = visit.caller.claims(&PageQuery { after: Some(page.next), limit: Some(1) }).await?;
    let content = html! {
        (list(page.events.iter().map(|claim| row(&visit, claim)), "No claim is live."))
        nav.pages aria-label="Pages of claims" {
            span { "The oldest come first." }
            @if after.is_some() { a href=(visit.link("claims", &[])) { "First" } }
            @if !next.events.is_empty() { a rel="next" href=(paging::link(&visit, title, &page.next.0.to_string())) { "Next" } }
        }
    };
    let total = visit.caller.overview().await?.claims as u64;
    Ok(visit.page("now", "Live claims", &counted_panel(title, Some(total), &content)))
}

/// An intent that only asks for approval disputes nothing.
async fn contests(visit: &Visit) -> Result<usize, Refusal> {
    let mut contests = 0;
    for intent in visit.status.intents.iter().filter(|it| it.stage == IntentStage::AwaitingHuman) {
        let stakes = visit.caller.stakes(&intent.event).await?;
        contests += usize::from(!stakes.rivals.is_empty() || stakes.unseen > 0);
    }
    Ok(contests)
}

async fn waiting(visit: &Visit) -> Result<Markup, Refusal> {
    let questions = cards::questions(visit, &Vec::from_iter(visit.inbox.iter().take(QUESTIONS))).await?;
    let more = visit.inbox.len().saturating_sub(QUESTIONS);
    let content = html! {
        (questions)
        @if visit.inbox.is_empty() { p.empty { "Nothing. A question for you appears here as soon as it is asked." } }
        @if more > 0 { p.pages { a href=(visit.link("inbox", &[])) { (grouped(more as u64)) " more in the inbox" } } }
    };
    Ok(counted_panel("Waiting for you", Some(visit.inbox.len() as u64), &content))
}

fn beliefs(visit: &Visit, Overview { beliefs, claims, .. }: &Overview) -> Markup {
    let none = "No claim is live. What agents find out about the world is listed here.";
    let content = html! {
        (list(beliefs.iter().map(|event| row(visit, event)), none))
        @if *claims > beliefs.len() {
            p.pages { span { "These are the newest." } a href=(visit.link("claims", &[])) { "All " (grouped(*claims as u64)) } }
        }
    };
    counted_panel("What the team believes", Some(*claims as u64), &content)
}

/// The newest goal, with its result once it has ended.
async fn goals(visit: &Visit, overview: &Overview) -> Result<Markup, Refusal> {
    let of_humans = Selection::by(|class| {
        let is_human = || visit.member(&class.from).is_none_or(|sender| sender.human);
        matches!(class.r#type.kind(), Kind::Task | Kind::Delegate) && is_human()
    });
    let is_goal = |task: &Event| task.text("class") == Some("goal");
    let selection = Selection { reach: GOALS_AMONG, ..of_humans };
    let Listing { items: mut newest, .. } = visit.caller.list_where(&selection, Seq::MAX, 1, is_goal).await?;
    let Some(goal) = newest.pop() else { return Ok(html! {}) };
    let TaskReport { event, open, outcome: ended, end } = visit.caller.task(goal.seq).await?;
    let mut files = if end.is_some() { visit.caller.artifacts()?.artifacts } else { Vec::new() };
    files.retain(|it| it.version > goal.seq && it.stage == ArtifactStage::Approved);
    let content = html! {
        div.pad {
            p.words { (seq(visit, goal.seq)) " " strong { (title(&event)) } " " @if let Some(ended) = ended { (outcome(ended)) } }
            @if let Some(phase) = open.and_then(|open| open.phase) { (phases(&overview.phases, &phase)) }
            @if let Some(end) = &end { (ending(visit, end)) }
            @if !files.is_empty() {
                p.words {
                    "Approved files:"
                    @for it in &files { " " a href=(visit.link("artifact", &[("name", &it.artifact), ("room", &it.room)])) { (one_line(&it.artifact)) } }
                }
            }
        }
    };
    Ok(panel(if end.is_some() { "Result" } else { "Goal" }, &content))
}

/// A task's result, or else what its last event says.
pub(super) fn ending(visit: &Visit, end: &Event) -> Markup {
    let said = ["reason", "text"].iter().find_map(|field| end.text(field));
    html! {
        @match (end.body.get("result"), said) {
            (Some(result), _) => (reading::result(visit, result)),
            (None, Some(said)) => p.words { (linked(visit, &osmos_model::text::printable(said))) },
            (None, None) => p.quiet { "Nothing more was said." },
        }
    }
}

fn phases(all: &[String], current: &str) -> Markup {
    let place = all.iter().position(|phase| phase == current);
    html! {
        ol.phases {
            @for (index, phase) in all.iter().enumerate() {
                li.done[Some(index) < place] aria-current=[(Some(index) == place).then_some("step")] { (phase) }
            }
            @if place.is_none() { li aria-current="step" { (current) } }
        }
    }
}

fn holds(visit: &Visit) -> Markup {
    let mut intents = Vec::from_iter(&visit.status.intents);
    intents.sort_by_key(|it| it.stage != IntentStage::Held);
    let page = Paged::of(visit, "Who holds what", intents, ROWS);
    html! {
        (page.rows(|intent| hold(visit, intent), "No resource is held or reserved."))
        @if visit.status.intents.len() == limits::PAGE_EVENTS {
            p.quiet { "These are the oldest. " a href=(visit.link("timeline", &[("type", "intent")])) { "The timeline has all." } }
        }
    }
}

fn hold(visit: &Visit, IntentStatus { event, stage, until }: &IntentStatus) -> Markup {
    let release = html! { button.small aria-label={ "Release " (event.seq) } { "Release" } };
    let (tone, standing) = match stage {
        IntentStage::AwaitingHuman => ("warn", "asks a human".into()),
        IntentStage::Held => ("note", label(stage)),
        IntentStage::Reserved => ("", label(stage)),
    };
    html! {
        li id={ "hold-" (event.seq.0) } {
            div.head {
                (resources(visit, &event.about)) " " strong { (event.from) } " " (tag(tone, standing))
                @if let Some(until) = until { span.end.quiet { "until " (time(*until)) } }
            }
            div.line {
                p.words { (seq(visit, event.seq)) " " (gist(event)) }
                @if visit.is_human() && *stage == IntentStage::Held {
                    (act(visit, Kind::IntentRelease, &[("intent", &event.seq.0)], &release))
                }
            }
        }
    }
}

/// Those that are stopped come first, and then those at work.
async fn agents(visit: &Visit, board: &[Card]) -> Markup {
    let held_by = |member: &Member| {
        Vec::from_iter(board.iter().filter(|card| card.holder() == Some(&member.name)).map(|card| card.task))
    };
    let mut members =
        Vec::from_iter(visit.status.agents.iter().filter(|it| !it.human).map(|it| (it, held_by(it))));
    members.sort_by_key(|(member, tasks)| (!is_stopped(visit, member), tasks.is_empty()));
    let page = Paged::of(visit, "Who is doing what", members, ROWS);
    let mut rows = Vec::new();
    for (member, tasks) in &page.items {
        let first = match tasks.first() {
            Some(task) => Some(named(visit, *task).await),
            None => None,
        };
        rows.push(html! {
            li id={ "agent-" (member.name) } {
                div.head { (agent(visit, &member.name)) " " (presence(visit, member)) @if first.is_none() { span.end { "no task" } } }
                @if let Some(first) = first { p.words { (first) } }
                @if tasks.len() > 1 { p { a href=(visit.link("work", &[("agent", &member.name)])) { "And " (tasks.len() - 1) " more" } } }
            }
        });
    }
    page.list(rows, "No agent has joined.")
}

async fn spend(visit: &Visit, Overview { spend, budgets, .. }: &Overview) -> Markup {
    let total = spend::sum(spend.values().copied());
    let content = html! {
        @if total.tokens > 0 || total.cost > 0.0 {
            p.pad { (spend::in_words(total)) ". " a href={ (visit.link("agents", &[])) "#spend-over-time" } { "Over time" } }
        } @else {
            p.empty { "No spend that you may read has been reported." }
        }
    };
    let mut budgets = Vec::from_iter(budgets);
    budgets.sort_by(|one, other| spend::share_used(other).total_cmp(&spend::share_used(one)));
    let budgets = Paged::of(visit, "Budgets", budgets, ROWS / 2);
    let mut rows = Vec::new();
    for budget in &budgets.items {
        rows.push(spend::budget(visit, budget).await);
    }
    html! { (panel("Spend", &content)) @if !budgets.is_empty() { (budgets.list(rows, "")) } }
}
