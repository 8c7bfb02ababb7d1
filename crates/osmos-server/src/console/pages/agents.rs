//! The agents, with their records and what restrains them.

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Seq,
    api::{Member, Presence},
    governance::Scope,
    immune::Step,
    registry::{Ranking, Standing},
    spend::money,
    text::{counted, grouped, listed, one_line},
};
use osmos_node::Overview;
use serde::Deserialize;

use crate::console::{
    layout::Page,
    paging::Paged,
    parts::{act, agent, filters, gist, heading, label, seq, table, tag},
    shown, spend,
    visit::{BANNERS, Server, Visit},
};

const AGENTS: usize = 50;
const ROWS: usize = 15;

pub(in crate::console) async fn agents(visit: Visit) -> Page {
    let overview = visit.caller.overview().await?;
    let mut team = Vec::from_iter(&visit.status.agents);
    team.sort_by_key(|agent| !is_stopped(&visit, agent));
    let team = Paged::of(&visit, "The team", team, AGENTS);
    let board = visit.caller.board()?;
    let held = |name| board.iter().filter(|card| card.holder() == Some(name)).count();
    let members = team.items.iter().map(|agent| member(&visit, agent, held(&agent.name), &overview));
    let halts = Paged::of(&visit, "More halts", visit.status.halts.iter().skip(BANNERS), ROWS);
    let mut banners = Vec::new();
    for halt in &halts.items {
        banners.push(visit.halt_banner(halt, &visit.caller.event(halt.halt).await?));
    }
    let immune = steps(&visit, "The immune layer", &overview.steps, "Nothing unusual has been seen.").await;
    let chart = spend::over_time(&visit).await?;
    let content = html! {
        @if !halts.is_empty() { (halts.panel(&html! { div.pad { @for banner in banners { (banner) } } })) }
        (team.panel(&table("The team", &["Agent", "State", "Roles", "Unread", "Tokens", "Cost", "Look"], members, "No agent has joined.")))
        (chart)
        div.columns.even { div { (records(&visit, &overview)) } div { (immune) } }
    };
    Ok(visit.page("agents", "Agents", &content))
}

fn is_halted(visit: &Visit, agent: &Member) -> bool {
    let stops_it = |scope: &Scope| match scope {
        Scope::Space => true,
        Scope::Agent(name) => *name == agent.name || Some(name) == agent.parent.as_ref(),
        Scope::Room(_) | Scope::Tree(_) => false,
    };
    !agent.human && visit.status.halts.iter().any(|halt| stops_it(&halt.scope))
}

pub(super) fn is_stopped(visit: &Visit, agent: &Member) -> bool {
    is_halted(visit, agent) || agent.immune > Some(Step::Watch)
}

/// Whether a step of the immune layer does more than watch. In observe mode none does.
pub(super) fn restrains(visit: &Visit, step: &Event) -> bool {
    visit.member(step.text("agent").unwrap_or_default()).is_some_and(|agent| agent.immune > Some(Step::Watch))
}

pub(super) fn presence(visit: &Visit, agent: &Member) -> Markup {
    html! {
        @match agent.presence {
            _ if agent.human => (tag("note", "human")),
            _ if visit.server == Server::Stopping => (tag("", "stopped")),
            _ if is_halted(visit, agent) => (tag("bad", "halted")),
            Some(Presence::Busy) => (tag("good", "busy")),
            Some(presence) => (tag("", label(&presence))),
            None => {},
        }
        @match agent.immune {
            Some(Step::Watch) => { " " (tag("warn", "watched")) },
            Some(Step::Throttle) => { " " (tag("bad", "throttled")) },
            Some(Step::Hold) => { " " (tag("bad", "held for review")) },
            Some(Step::Quarantine) => { " " (tag("bad", "in quarantine")) },
            Some(Step::Free) | None => {},
        }
    }
}

/// Steps of the immune layer, with their evidence.
pub(super) async fn steps(visit: &Visit, title: &'static str, steps: &[Event], empty: &str) -> Markup {
    let page = Paged::of(visit, title, steps, ROWS);
    let mut rows = Vec::new();
    for step in &page.items {
        let evidence =
            step.body.get("evidence").and_then(|seqs| Vec::<Seq>::deserialize(seqs).ok()).unwrap_or_default();
        let mut readable = Vec::new();
        for cited in &evidence {
            readable.extend(visit.caller.event(*cited).await.ok().map(|event| event.seq));
        }
        let hidden = evidence.len() - readable.len();
        let kind = step.text("step").unwrap_or_default();
        let is_only_observed = kind != "watch" && !restrains(visit, step);
        let lift = html! { button { @if is_only_observed { "Dismiss" } @else { "Lift the " (kind) } } };
        rows.push(html! {
            li id={ "step-" (step.seq.0) } {
                (heading(visit, step))
                p.words { (gist(step)) }
                @if is_only_observed { p { (tag("note", "only observed")) " Nothing restrains this agent." } }
                div.line {
                    p.quiet {
                        "Evidence:" @for event in readable { " " (seq(visit, event)) }
                        @if hidden > 0 { " (" (hidden) " in a room that you are not in, or closed to you by the team's rules)" }
                    }
                    (act(visit, Kind::ImmuneClear, &[("agent", &step.text("agent").unwrap_or_default()), (shown::FIELD, &shown::standing(step.seq))], &lift))
                }
            }
        });
    }
    page.list(rows, empty)
}

fn member(visit: &Visit, member: &Member, held: usize, overview: &Overview) -> Markup {
    let spend = overview.spend.get(&member.name);
    html! {
        tr id={ "agent-" (member.name) } {
            td.name { (agent(visit, &member.name)) @if let Some(description) = &member.description { p.quiet.words { (one_line(description)) } } }
            td { (presence(visit, member)) @if held > 0 { " holds " (counted(held, "task")) } }
            td { (listed(&member.roles)) }
            td { @if let Some(unread) = member.unread { (unread) } }
            td { @if let Some(spend) = spend { (grouped(spend.tokens)) } }
            td { @if let Some(spend) = spend.filter(|it| it.cost > 0.0) { (money(spend.cost)) } }
            td {
                a href=(visit.link("timeline", &[("from", &member.name)])) { "Events" }
                @if visit.is_admin() { " · " a href=(visit.link("see-as", &[("agent", &member.name)])) { "See as" } }
            }
        }
    }
}

fn records(visit: &Visit, overview: &Overview) -> Markup {
    let classes = visit.get("class").map_or(overview.classes.clone(), |class| vec![class.to_owned()]);
    let rankings = Vec::from_iter(classes.iter().filter_map(|class| visit.caller.who(class).ok()));
    let records = rankings.iter().flat_map(|Ranking { class, agents }| {
        agents.iter().filter(|it| it.successes + it.failures > 0).map(move |it| (class, it))
    });
    let page = Paged::of(visit, "Records by class of task", records, ROWS);
    let header = ["Class", "Agent", "Chance of success", "Verified", "Failed", "Seconds", "Tokens"];
    let none = "A record comes from work that another agent has verified. Name a class to see its own.";
    let class = html! { label { "Class" input name="class" value=[visit.get("class")]; } button { "Show" } };
    page.panel(&html! {
        (table("Records", &header, page.items.iter().map(|(class, it)| record(class, it)), none))
        div.pad { (filters(visit, &["at"], &class)) }
    })
}

fn record(class: &str, it: &Standing) -> Markup {
    let chance = format!("{:.0}% ± {:.0}", 100.0 * it.estimate, 100.0 * it.uncertainty);
    html! {
        tr {
            td.name { (one_line(class)) }
            td.name { (it.agent) }
            td { label.meter { span { (chance) } meter value=(it.estimate) {} } }
            td { (it.successes) }
            td { (it.failures) }
            td { (it.seconds.round()) }
            td { (grouped(it.tokens as u64)) }
        }
    }
}
