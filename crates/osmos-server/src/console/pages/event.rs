//! One event, with its lineage.

use std::collections::{BTreeMap, BTreeSet};

use maud::html;
use osmos_model::{Event, Kind, Refusal, Seq, api::word};

use crate::console::{
    cards, change,
    graph::{Graph, Node},
    layout::Page,
    parts::{act, diff, fields, gist, heading, panel},
    visit::Visit,
};

/// Causes, and effects, that are drawn.
const KIN: usize = 24;

pub(in crate::console) async fn event(visit: Visit) -> Page {
    let mut event = visit.caller.event(visit.seq("seq")?.unwrap_or_default()).await?;
    if matches!(event.kind(), Kind::Task | Kind::Delegate) {
        event = visit.caller.task(event.seq).await?.event;
    }
    let at = event.seq.0;
    let mut body = osmos_model::Body::clone(&event.body);
    let changes = (event.kind() == Kind::DocEdit).then(|| body.shift_remove("diff")).flatten();
    if event.kind() == Kind::TaskChange {
        body.shift_remove("diff");
    }
    let question = match visit.inbox.iter().find(|it| it.seq == event.seq) {
        Some(question) => Some(cards::question(&visit, question, &[]).await?),
        None => None,
    };
    // A question's card has it already.
    let change = if question.is_none() { change::of(&visit, &event).await? } else { None };
    let delivery = visit.caller.delivery(event.seq).await.map(|it| it.to).unwrap_or_default();
    let may_be_vetoed = matches!(
        event.kind(),
        Kind::Task
            | Kind::Delegate
            | Kind::Intent
            | Kind::Claim
            | Kind::Constraint
            | Kind::Proposal
            | Kind::Decision
    );
    let lineage = lineage(&visit, &event)
        .await?
        .draw("Lineage", "It derives from nothing that you may read, and nothing has followed from it.");
    let content = html! {
        @if let Some(question) = question { (panel("Waiting for you", &question)) }
        (panel("The event", &html! {
            div.pad {
                (heading(&visit, &event))
                (fields(&body))
                @if let Some(changes) = changes.as_ref().and_then(|it| it.as_str()) { (diff(changes)) }
                @if !delivery.is_empty() { p.quiet { @for (agent, progress) in &delivery { (agent) ": " (word(progress)) ". " } } }
                p.quiet.words { "In the room " (event.room) ", with the id " code { (event.id) } }
                div.line {
                    a.button href=(visit.link("now", &[("at", &at.to_string())])) { "See the space as it was then" }
                    @if may_be_vetoed { (act(&visit, Kind::Veto, &[("event", &at)], &html! { button.danger { "Veto" } })) }
                }
            }
        }))
        @if let Some(change) = change { (panel("What it changes", &html! { div.pad { (change) } })) }
        (panel("Lineage", &lineage))
    };
    Ok(visit.page("timeline", &format!("{} {}", event.r#type, event.seq), &content))
}

async fn lineage(visit: &Visit, event: &Event) -> Result<Graph, Refusal> {
    let mut kin = BTreeMap::from([(event.seq, event.clone())]);
    let mut wanted = BTreeSet::from_iter(event.parents.iter().copied());
    for _ in 0..KIN {
        let Some(seq) = wanted.pop_last() else { break };
        // One that is hidden is left out, as one that is missing would be.
        if let Ok(cause) = visit.caller.event(seq).await {
            wanted.extend(&cause.parents);
            kin.insert(seq, cause);
        }
    }
    let mut reached = BTreeSet::from([event.seq]);
    let follows = |later: &Event| {
        later.parents.iter().any(|parent| reached.contains(parent)) && reached.insert(later.seq)
    };
    kin.extend(
        visit.caller.after(event.seq, KIN, follows).await?.into_iter().map(|effect| (effect.seq, effect)),
    );

    let mut graph = Graph::default();
    let id = Seq::to_string;
    for (seq, it) in &kin {
        let tone = if *seq == event.seq {
            "own"
        } else if it.suspect {
            "bad"
        } else {
            ""
        };
        graph.add(Node {
            id: id(seq),
            title: format!("{seq} {}", it.r#type),
            detail: format!("{}: {}", it.from, gist(it)),
            link: Some(visit.link_to(*seq)),
            tone,
        });
        for parent in &it.parents {
            graph.connect(&id(parent), &id(seq));
        }
    }
    Ok(graph)
}
