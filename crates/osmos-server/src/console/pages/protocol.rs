//! The protocol as it is written, beside the traffic as it is.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Seq,
    api::word,
    body, limits,
    medium::Acked,
    team::{Breaker, ProtocolSet, Team},
    text::{grouped, listed},
};
use osmos_node::{Protocol, Selection};
use osmos_team::flow::Flow;
use serde_json::json;

use super::document;
use crate::console::{
    graph::{Graph, Node},
    layout::Page,
    paging::Paged,
    parts::{act, list, panel, seq, table, tag, time},
    reading, shown,
    visit::Visit,
};

/// The newest events that the traffic is taken from, and the busiest edges that are shown.
const EVENTS: usize = 4_000;
const EDGES: usize = 15;

/// From a sender to a reader: events, and their tokens.
type Edge = ((AgentName, AgentName), (u64, u64));

pub(in crate::console) async fn protocol(visit: Visit) -> Page {
    let protocol = visit.caller.protocol().await?;
    let (edges, since) = traffic(&visit).await?;
    let comparison = match &protocol {
        Some(_) => comparison(&visit).await?,
        None => html! {},
    };
    let listed = Paged::of(&visit, "As it runs", &edges, EDGES);
    let edge = |((from, to), (events, tokens)): &Edge| html! { tr { td.name { (from) } td.name { (to) } td { (grouped(*events)) } td { (grouped(*tokens)) } } };
    let content = html! {
        (panel("As it is written", &match &protocol {
            Some(Protocol { team, .. }) => flow(team).draw("The protocol", "It has no reactions or subscriptions: agents hear what is addressed to them, and what bears on their work."),
            None => html! { p.empty { "Only the admin reads the team's rules." } },
        }))
        (comparison)
        div.columns.even {
            div { (listed.panel(&html! {
                (picture(&edges[..edges.len().min(EDGES)]).draw("The traffic", "No agent has been sent or shown another's event."))
                (table("Tokens along each edge", &["From", "To", "Events", "Tokens"], listed.items.iter().copied().map(edge), ""))
                p.empty { "The traffic since " (since) ", with the busiest edges drawn, at four bytes a token. An event counts for its addressees and, for the admin, for each brief that showed it." }
            })) }
            div { @if let Some(protocol) = &protocol {
                (panel("Versions", &versions(&visit, protocol)))
                (panel("Breakers", &breakers(&protocol.team)))
            } }
        }
    };
    Ok(visit.page("protocol", "Protocol", &content))
}

/// Each team file that was applied is a version, and so is each change by agents.
async fn comparison(visit: &Visit) -> Result<Markup, Refusal> {
    let changes = Selection::of(&[Kind::TeamSet, Kind::ProtocolSet]);
    let versions = visit.caller.list(&changes, Seq::MAX, limits::PAGE_EVENTS).await?.items;
    let version = visit.seq("version")?.or(versions.first().map(|newest| newest.seq)).unwrap_or_default();
    let form = document::comparison(visit, &versions, version);
    let Some(from) = visit.seq("from")? else { return Ok(form) };
    let text_at = async |version: Seq| {
        let protocol = visit.caller.as_of(version).await?.protocol().await?;
        Ok::<_, Refusal>(format!("{:#}", json!(protocol.map(|protocol| protocol.team))))
    };
    let difference = reading::difference(&text_at(from).await?, &text_at(version).await?);
    Ok(html! { (form) (document::changes(from, version, &difference)) })
}

fn flow(team: &Team) -> Graph {
    let mut graph = Graph::default();
    let mut link = |from: (&'static str, &str), to: (&'static str, &str)| {
        let [from, to] = [from, to].map(|(detail, title)| {
            let id = format!("{detail} {title}");
            let tone = if detail == "reaction" { "own" } else { "" };
            graph.add(Node { id: id.clone(), title: title.into(), detail: detail.into(), link: None, tone });
            id
        });
        graph.connect(&from, &to);
    };
    for step in Flow::of(team).reactions {
        let own = ("reaction", step.name.as_str());
        if let Some(phase) = &step.phase {
            link(("phase", phase), own);
        }
        for event in &step.when {
            link(("event", event), own);
        }
        for taker in &step.takers {
            link(own, ("takes it", taker));
        }
        for taker in &step.takers {
            for it in step.reviewers.iter().filter(|it| *it != taker) {
                link(("takes it", taker), ("reviews it", it));
            }
        }
    }
    for rule in &team.subscribe {
        let types =
            Some(listed(&rule.types.0)).filter(|types| !types.is_empty()).unwrap_or("anything".into());
        for who in &rule.who.0 {
            link(("event", &types), ("listens", if who == "*" { "everyone" } else { who }));
        }
    }
    graph
}

/// The busiest first, and the seq from which they are counted.
async fn traffic(visit: &Visit) -> Result<(Vec<Edge>, Seq), Refusal> {
    let is_counted = |event: &Event| {
        event.kind() == Kind::Ack || (event.from != AgentName::OSMOS && !event.kind().is_record())
    };
    let (events, since) = visit.caller.before(Seq::MAX, EVENTS, is_counted).await?;
    let mut shown = BTreeMap::<Seq, Vec<AgentName>>::new();
    let mut edges = BTreeMap::<_, (u64, u64)>::new();
    for event in &events {
        if event.kind() == Kind::Ack {
            let Acked { agent, ack } = body::read(&event.body)?;
            for seq in ack.shown {
                shown.entry(seq).or_default().push(agent.clone());
            }
            continue;
        }
        let readers = shown.remove(&event.seq).unwrap_or_default();
        let unread = event.to.iter().filter(|agent| !readers.contains(agent));
        for reader in readers.iter().chain(unread).filter(|reader| **reader != event.from) {
            let edge = edges.entry((event.from.clone(), reader.clone())).or_default();
            *edge = (edge.0 + 1, edge.1 + event.body.bytes() as u64 / 4 + 10);
        }
    }
    let mut edges = Vec::from_iter(edges);
    edges.sort_by_key(|(_, (_, tokens))| std::cmp::Reverse(*tokens));
    Ok((edges, since))
}

fn picture(edges: &[Edge]) -> Graph {
    let mut graph = Graph::default();
    let most = edges.first().map_or(1, |(_, (_, tokens))| *tokens);
    for (side, agents) in [
        ("sends", BTreeSet::from_iter(edges.iter().map(|it| &it.0.0))),
        ("reads", edges.iter().map(|it| &it.0.1).collect()),
    ] {
        for agent in agents {
            let own = edges.iter().filter(|((from, to), _)| agent == if side == "sends" { from } else { to });
            let detail = format!("{side} {} tokens", grouped(own.map(|(_, (_, tokens))| tokens).sum()));
            graph.add(Node {
                id: format!("{side} {agent}"),
                title: agent.to_string(),
                detail,
                ..Node::default()
            });
        }
    }
    for ((from, to), (_, tokens)) in edges {
        graph.weigh(
            &format!("sends {from}"),
            &format!("reads {to}"),
            *tokens as f64 / most as f64,
            format!("{from} to {to}: {} tokens", grouped(*tokens)),
        );
    }
    graph
}

fn versions(visit: &Visit, protocol @ Protocol { versions, on_trial, .. }: &Protocol) -> Markup {
    let restore = |version: u64| {
        act(
            visit,
            Kind::ProtocolPropose,
            &[("restore", &version), (shown::FIELD, &shown::version(protocol))],
            &html! { button.small aria-label={ "Restore version " (version) } { "Restore" } },
        )
    };
    let version = |(index, set): (usize, &Event)| {
        let ProtocolSet { evolved, cause, proposal } = body::read(&set.body).ok()?;
        let rooms = evolved
            .rooms
            .keys()
            .filter(|room| !evolved.closed.contains(*room))
            .map(|room| format!("the room {room}"));
        let rules = listed(
            rooms
                .chain(evolved.subscribe.keys().map(|name| format!("the subscription {name}")))
                .chain(evolved.reactions.keys().map(|name| format!("the reaction {name}"))),
        );
        Some(html! { li id={ "version-" (set.seq.0) } {
            div.head {
                (seq(visit, set.seq)) " " @if *on_trial == Some(set.seq) { (tag("warn", "on trial")) } @else { (tag("", word(&cause))) }
                @if let Some(proposal) = proposal { span.quiet { " from " } (seq(visit, proposal)) } " " (time(set.time))
            }
            div.line { p.words { @if rules.is_empty() { "The team file alone." } @else { "With " (osmos_model::text::one_line(&rules)) "." } } @if index > 0 { (restore(set.seq.0)) } }
        } })
    };
    let original =
        (!versions.is_empty()).then(|| html! { li.line { p { "The team file's own." } (restore(0)) } });
    list(
        versions.iter().enumerate().filter_map(version).chain(original),
        "It is as the team file has it. Agents change it with protocol.propose.",
    )
}

fn breakers(team: &Team) -> Markup {
    let row = |(it, halts): (&Breaker, bool)| {
        html! { tr {
            td { (word(&it.on)) } td { (word(&it.per)) } td { (it.limit) " in " (it.window_s) " s" } td { @if halts { "halts" } @else { "only warns" } }
        } }
    };
    table("Breakers", &["On", "Per", "Limit", "Effect"], team.breakers_in_force().map(row), "There are none.")
}
