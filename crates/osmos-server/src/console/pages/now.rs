//! What waits for a human, what the team believes, and who holds what.

use maud::{Markup, html};
use osmos_model::{
    Kind,
    api::{IntentStage, IntentStatus, Member, PageQuery, Presence, TaskStatus, word},
    text::grouped,
};
use osmos_node::{Budget, Overview};

use crate::console::{
    cards,
    layout::Page,
    parts::{gist, heading, list, panel, resources, row, seq, tag, time},
    visit::Visit,
};

/// Questions that are shown here. The inbox has the rest.
const QUESTIONS: usize = 3;
const LISTED: usize = 20;

pub(in crate::console) async fn now(visit: Visit) -> Page {
    let caller = &visit.caller;
    let status = &visit.status;
    let overview = caller.overview().await?;
    let dissent = caller.dissent().await?.events;
    let tasks = caller.tasks(&PageQuery { after: None, limit: Some(1_000) }).await?.tasks;
    let mut questions = Vec::new();
    for event in visit.inbox.iter().take(QUESTIONS) {
        questions.push(cards::question(&visit, event, &dissent).await?);
    }
    let incidents = super::incident::open_rows(&visit, &caller.groups().await?.groups);
    let mut contests = 0;
    for intent in status.intents.iter().filter(|it| it.stage == IntentStage::AwaitingHuman) {
        let stakes = caller.stakes(&intent.event).await?;
        contests += usize::from(!stakes.rivals.is_empty() || stakes.unseen > 0);
    }
    let stops: Vec<_> =
        overview.halts.iter().chain(overview.steps.iter().filter(|step| !step.to.is_empty())).collect();
    let tile = |count: usize, label: &str, page: &str, tone: &str| {
        html! {
            a class={ "tile " @if count > 0 { (tone) } } href=(visit.link(page, &[])) { strong { (grouped(count as u64)) } span { (label) } }
        }
    };
    let mut agents: Vec<_> = status.agents.iter().filter(|it| !it.human).collect();
    agents.sort_by_key(|it| !tasks.iter().any(|task| task.holder.as_ref() == Some(&it.name)));

    let content = html! {
        div.tiles {
            (tile(visit.inbox.len(), "waiting for you", "inbox", "warn"))
            (tile(contests + dissent.len(), "in dispute", "inbox", "warn"))
            (tile(stops.len(), "halted or restrained", "agents", "bad"))
            (tile(tasks.len(), if tasks.len() < 1_000 { "open tasks" } else { "or more open tasks" }, "work", ""))
        }
        @if !incidents.is_empty() { (panel("Open incidents", &list(incidents, ""))) }
        div.columns {
            div {
                (panel("Waiting for you", &html! {
                    @for question in &questions { (question) }
                    @if questions.is_empty() { p.empty { "Nothing. A question for you appears here as soon as it is asked." } }
                    @if visit.inbox.len() > QUESTIONS { p.empty { a href=(visit.link("inbox", &[])) { "More wait in the inbox" } } }
                }))
                (panel("What the team believes", &list(
                    overview.summaries.iter().chain(&overview.beliefs).map(|event| row(&visit, event)),
                    "No claim is live. What agents find out about the world is listed here.",
                )))
            }
            div {
                @if !stops.is_empty() { (panel("Breakers and restraints", &list(stops.iter().take(LISTED).map(|event| row(&visit, event)), ""))) }
                @if !dissent.is_empty() { (panel("Dissent", &list(dissent.iter().rev().take(5).map(|it| html! { li { (heading(&visit, it)) (cards::dispute(&visit, it)) } }), ""))) }
                (goals(&visit, &tasks, &overview))
                (panel("Who holds what", &list(status.intents.iter().take(LISTED).map(|it| hold(&visit, it)), "No resource is held or reserved.")))
                (panel("Who is doing what", &list(agents.iter().take(LISTED).map(|agent| doing(&visit, agent, &tasks)), "No agent has joined.")))
                (spend(&visit, &overview))
            }
        }
    };
    Ok(visit.page("now", "Now", &content))
}

fn goals(visit: &Visit, tasks: &[TaskStatus], overview: &Overview) -> Markup {
    let goal = |task: &TaskStatus| {
        html! {
            li {
                p.words { (seq(visit, task.event.seq)) " " (gist(&task.event)) }
                @if let Some(current) = &task.phase {
                    @let place = overview.phases.iter().position(|phase| phase == current);
                    ol.phases {
                        @for (index, phase) in overview.phases.iter().enumerate() {
                            li.done[Some(index) < place] aria-current=[(Some(index) == place).then_some("step")] { (phase) }
                        }
                        @if place.is_none() { li aria-current="step" { (current) } }
                    }
                }
            }
        }
    };
    let goals: Vec<_> =
        tasks.iter().filter(|task| task.event.text("class") == Some("goal")).take(5).map(goal).collect();
    html! { @if !goals.is_empty() { (panel("Goal", &list(goals, ""))) } }
}

fn hold(visit: &Visit, IntentStatus { event, stage, until }: &IntentStatus) -> Markup {
    let release = html! { button.small aria-label={ "Release " (event.seq) } { "Release" } };
    html! {
        li id={ "hold-" (event.seq.0) } {
            div.head {
                (resources(visit, &event.about)) " " strong { (event.from) } " "
                (tag(match stage { IntentStage::AwaitingHuman => "warn", IntentStage::Held => "note", IntentStage::Reserved => "" }, word(stage)))
                @if let Some(until) = until { span.end.quiet { "until " (time(*until)) } }
            }
            div.line {
                p.words { (seq(visit, event.seq)) " " (gist(event)) }
                @if visit.is_human() && *stage == IntentStage::Held { (crate::console::parts::act(visit, Kind::IntentRelease, &[("intent", &event.seq.0)], &release)) }
            }
        }
    }
}

pub(super) fn presence(agent: &Member) -> Markup {
    html! {
        @if let Some(presence) = agent.presence { (tag(if presence == Presence::Busy { "good" } else { "" }, word(&presence))) }
        @if let Some(step) = agent.immune { " " (tag("bad", word(&step))) }
    }
}

fn doing(visit: &Visit, agent: &Member, tasks: &[TaskStatus]) -> Markup {
    let held: Vec<_> =
        tasks.iter().filter(|task| task.holder.as_ref() == Some(&agent.name)).take(3).collect();
    html! {
        li {
            div.head { strong { (agent.name) } " " (presence(agent)) @if held.is_empty() { span.end.quiet { "no task" } } }
            @for task in held { p.words { (seq(visit, task.event.seq)) " " (gist(&task.event)) } }
        }
    }
}

fn spend(visit: &Visit, Overview { spend, budgets, .. }: &Overview) -> Markup {
    let meter = |spent: f64, most: f64, label: String| {
        html! {
            label.meter { span { (label) } meter min="0" low=(0.75 * most) high=(0.9 * most) optimum="0" max=(most) value=(spent) {} }
        }
    };
    let budget = |Budget { task, spent, tokens, cost }: &Budget| {
        html! {
            li {
                div.head { "Under " (seq(visit, *task)) }
                (meter(spent.tokens as f64, *tokens as f64, format!("{} of {} tokens", grouped(spent.tokens), grouped(*tokens))))
                @if let Some(cost) = cost { (meter(spent.cost, *cost, format!("{:.2} of {cost:.2} in money", spent.cost))) }
            }
        }
    };
    let (tokens, cost) =
        spend.values().fold((0_u64, 0.0), |all, it| (all.0.saturating_add(it.tokens), all.1 + it.cost));
    let total = (tokens > 0 || cost > 0.0).then(|| html! { li { strong { (grouped(tokens)) } " tokens in all" @if cost > 0.0 { ", at a cost of " strong { (format!("{cost:.2}")) } } } });
    panel(
        "Spend",
        &list(
            total.into_iter().chain(budgets.iter().map(budget)),
            "No spend that you may read has been reported.",
        ),
    )
}
