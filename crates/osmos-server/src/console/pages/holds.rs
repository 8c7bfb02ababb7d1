//! Who held each resource when, as a chart.

use std::collections::BTreeMap;

use maud::{Markup, html};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Resource, Seq, Timestamp,
    api::IntentStage,
    text::{clip, one_line},
};
use osmos_node::Selection;

use crate::console::{
    paging::Paged,
    parts::{gist, seq, time},
    visit::Visit,
};

const KINDS: [Kind; 4] = [Kind::Intent, Kind::IntentBegin, Kind::IntentRelease, Kind::IntentEnded];
/// The newest events of intents that are read. An intent that stands is drawn however old it is.
const EVENTS: usize = 400;
const LANES: usize = 12;

struct Span<'a> {
    intent: &'a Event,
    from: Timestamp,
    to: Timestamp,
    is_held: bool,
    /// That of its intent, if that has not ended.
    stage: Option<IntentStage>,
}

/// A lane for each holder of each resource. Those that are still held come first.
pub(super) async fn chart(visit: &Visit) -> Result<Markup, Refusal> {
    let recent = visit.caller.list(&Selection::of(&KINDS), Seq::MAX, EVENTS).await?;
    let now = visit.caller.now();
    let standing = visit.status.intents.iter().map(|it| &it.event);
    let intents = recent.items.iter().filter(|it| it.kind() == Kind::Intent).chain(standing);
    let mut lanes = BTreeMap::<(&Resource, &AgentName), Vec<Span<'_>>>::new();
    for intent in BTreeMap::from_iter(intents.map(|it| (it.seq, it))).into_values() {
        for resource in &intent.about {
            lanes.entry((resource, &intent.from)).or_default().extend(spans(
                visit,
                intent,
                &recent.items,
                now,
            ));
        }
    }
    let mut lanes = Vec::from_iter(lanes.into_iter().filter(|(_, spans)| !spans.is_empty()));
    let urgency = |span: &Span<'_>| (span.stage == Some(IntentStage::Held), span.stage.is_some(), span.to);
    lanes.sort_by_key(|(_, spans)| std::cmp::Reverse(spans.iter().map(urgency).max()));
    let page = Paged::of(visit, "Resources and their holders", lanes, LANES);

    let spans = || page.items.iter().flat_map(|(_, spans)| spans);
    let Some((start, end)) = spans().map(|span| span.from).min().zip(spans().map(|span| span.to).max())
    else {
        return Ok(page
            .panel(&html! { p.empty { "No resource has been held. An agent holds one with an intent." } }));
    };
    let percent =
        |from: Timestamp, to: Timestamp| 99.0 * to.ms_since(from) as f64 / end.ms_since(start).max(1) as f64;
    let bar = |Span { intent, from, to, is_held, .. }: &Span<'_>| {
        let (x, width) = (percent(start, *from), percent(*from, *to).max(0.8));
        html! {
            a href=(visit.link_to(intent.seq)) {
                title { (intent.seq) " " (if *is_held { "held" } else { "not yet held" }) ": " (gist(intent)) }
                rect.held[*is_held] x=(format!("{x:.1}%")) y="4" width=(format!("{width:.1}%")) height="16" rx="3" {}
            }
        }
    };
    Ok(page.panel(&html! {
        div.lanes {
            @for ((resource, holder), spans) in &page.items {
                div.head {
                    a.resource href=(visit.link("timeline", &[("about", resource)])) { (one_line(&clip(resource, 32))) } " " strong { (holder) }
                }
                svg height="24" width="100%" { @for span in spans { (bar(span)) } }
            }
            span.quiet { "Filled is held, and outlined is reserved or asks a human." }
            div.line.quiet { (time(start)) (time(end)) }
        }
        @if let Some(since) = recent.older { p.empty { "It has what is held now, and what has been held since " (seq(visit, since)) "." } }
    }))
}

/// The time for which an intent was reserved, and that for which it was held.
fn spans<'a>(visit: &Visit, intent: &'a Event, recent: &[Event], now: Timestamp) -> Vec<Span<'a>> {
    let when = |kinds: &[Kind]| {
        let is_its = |it: &&Event| kinds.contains(&it.kind()) && it.cites("intent") == Some(intent.seq);
        recent.iter().find(is_its).map(|it| it.time)
    };
    let stage = visit.status.intents.iter().find(|it| it.event.seq == intent.seq).map(|it| it.stage);
    let Some(end) = when(&[Kind::IntentRelease, Kind::IntentEnded]).or(stage.map(|_| now)) else {
        return Vec::new();
    };
    let is_at_once = !intent.needs_human && !intent.body.contains_key("start");
    let began = when(&[Kind::IntentBegin])
        .or((is_at_once || stage == Some(IntentStage::Held)).then_some(intent.time));
    let span = |from, to, is_held| Span { intent, from, to, is_held, stage };
    let reserved = (!is_at_once).then(|| span(intent.time, began.unwrap_or(end), false));
    reserved.into_iter().chain(began.map(|from| span(from, end, true))).collect()
}
