//! The agents with their records, and the brief that one of them would get.

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Seq,
    api::{Member, Why},
    registry::{Ranking, Standing},
    text::{grouped, listed, one_line, printable},
};
use osmos_node::Overview;
use serde::Deserialize;

use super::now::presence;
use crate::console::{
    layout::Page,
    parts::{act, gist, heading, list, panel, seq, table, tag},
    visit::Visit,
};

const AGENTS: usize = 200;
const CLASSES: usize = 12;
/// The newest events that are explained.
const EXPLAINED: usize = 25;

pub(in crate::console) async fn agents(visit: Visit) -> Page {
    let overview = visit.caller.overview().await?;
    let classes = visit
        .get("class")
        .into_iter()
        .chain(overview.classes.iter().map(String::as_str).filter(|_| visit.get("class").is_none()));
    let rankings: Vec<_> = classes.take(CLASSES).filter_map(|class| visit.caller.who(class).ok()).collect();
    let records = rankings.iter().flat_map(|Ranking { class, agents }| {
        agents.iter().filter(|it| it.successes + it.failures > 0).take(10).map(move |it| record(class, it))
    });
    let agents = visit.status.agents.iter().take(AGENTS).map(|agent| member(&visit, agent, &overview));
    let content = html! {
        (panel("The team", &html! {
            (table("The team", &["Agent", "State", "Roles", "Unread", "Tokens", "Cost", "Look"], agents, "No agent has joined."))
            @if visit.status.agents.len() > AGENTS { p.empty { "And " (visit.status.agents.len() - AGENTS) " more." } }
        }))
        div.columns.even {
            div { (panel("Records by class of task", &html! {
                (table("Records", &["Class", "Agent", "Chance of success", "Verified", "Failed", "Seconds", "Tokens"], records, "A record comes from work that another agent has verified. Name a class to see its own."))
                form.filters.pad method="get" action=(visit.path("agents")) { label { "Class" input name="class" value=[visit.get("class")]; } @if let Some(at) = visit.get("at") { input type="hidden" name="at" value=(at); } button { "Show" } }
            })) }
            div { (panel("The immune layer", &list(overview.steps.iter().take(AGENTS).map(|it| step(&visit, it)), "Nothing unusual has been seen."))) }
        }
    };
    Ok(visit.page("agents", "Agents", &content))
}

/// A step of the immune layer, with its evidence.
pub(super) fn step(visit: &Visit, step: &Event) -> Markup {
    let evidence =
        step.body.get("evidence").and_then(|seqs| Vec::<Seq>::deserialize(seqs).ok()).unwrap_or_default();
    let agent = step.text("agent").unwrap_or_default();
    let kind = step.text("step").unwrap_or_default();
    html! {
        li id={ "step-" (step.seq.0) } {
            (heading(visit, step))
            p.words { (gist(step)) }
            div.line {
                p.quiet { "Evidence:" @for event in evidence { " " (seq(visit, event)) } }
                (act(visit, Kind::ImmuneClear, &[("agent", &agent)], &html! { button { "Lift the " (kind) } }))
            }
        }
    }
}

fn member(visit: &Visit, agent: &Member, overview: &Overview) -> Markup {
    let spend = overview.spend.get(&agent.name);
    html! { tr {
        td { strong { (agent.name) } @if let Some(description) = &agent.description { p.quiet.words { (one_line(description)) } } }
        td { @if agent.human { (tag("note", "human")) } @else { (presence(agent)) } }
        td { (listed(&agent.roles)) }
        td { @if let Some(unread) = agent.unread { (unread) } }
        td { @if let Some(spend) = spend { (grouped(spend.tokens)) } }
        td { @if let Some(spend) = spend.filter(|it| it.cost > 0.0) { (format!("{:.2}", spend.cost)) } }
        td {
            a href=(visit.link("timeline", &[("from", &agent.name)])) { "Events" }
            @if visit.is_admin() { " · " a href=(visit.link("see-as", &[("agent", &agent.name)])) { "See as" } }
        }
    } }
}

fn record(class: &str, it: &Standing) -> Markup {
    let chance = format!("{:.0}% ± {:.0}", 100.0 * it.estimate, 100.0 * it.uncertainty);
    html! { tr {
        td { (one_line(class)) } td { (it.agent) }
        td { label.meter { span { (chance) } meter value=(it.estimate) {} } }
        td { (it.successes) } td { (it.failures) } td { (it.seconds.round()) } td { (grouped(it.tokens as u64)) }
    } }
}

pub(in crate::console) async fn see_as(visit: Visit) -> Page {
    let agent = visit.get("agent").unwrap_or_default();
    let is_fresh = visit.get("fresh").is_some();
    let is_briefed = |event: &Event| !event.kind().is_bookkeeping() && !event.kind().is_record();
    let (events, reached) =
        visit.caller.before(visit.seq("before")?.unwrap_or(Seq::MAX), EXPLAINED, is_briefed).await?;
    let (brief, whys) =
        visit.caller.preview(agent, is_fresh, &Vec::from_iter(events.iter().map(|event| event.seq))).await?;
    let link = |fresh: bool, before: &str| {
        visit.link("see-as", &[("agent", agent), ("fresh", if fresh { "1" } else { "" }), ("before", before)])
    };
    let explained = |(event, Why { readable, gate, shown, verdict, score }): (&Event, &Why)| {
        html! {
            li {
                (heading(&visit, event))
                p {
                    @match (readable, shown) { (false, _) => (tag("bad", "hidden")), (_, true) => (tag("good", "in")), _ => (tag("", "left out")) }
                    " " @if *readable { (verdict) "; " } (gate) "."
                }
                @if *readable && score.contains_key("value") { p.quiet { (listed(score.iter().map(|(name, worth)| format!("{name} {worth}")))) } }
            }
        }
    };
    let content = html! {
        div.chips {
            a href=(link(false, "")) aria-current=[(!is_fresh).then_some("true")] { "Its next delta" }
            a href=(link(true, "")) aria-current=[is_fresh.then_some("true")] { "A fresh brief" }
        }
        div.columns.even {
            div { (panel("The exact brief", &html! {
                @if brief.text.is_empty() { p.empty { "It is empty: nothing is new for this agent." } } @else { pre.pad.words { (printable(&brief.text)) } }
                p.empty { (grouped(brief.tokens.into())) " tokens. Looking delivers nothing." }
            })) }
            div { (panel("Why", &html! {
                (list(events.iter().zip(&whys).map(explained), "Nothing has been posted."))
                @if reached.0 > 1 { p.empty { a.button href=(link(is_fresh, &reached.0.to_string())) { "Older" } } }
            })) }
        }
    };
    Ok(visit.page("agents", &format!("See as {}", one_line(agent)), &content))
}
