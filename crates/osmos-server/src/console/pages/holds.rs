//! Who held each resource when, as a chart.

use std::collections::BTreeMap;

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Resource, Timestamp,
    api::IntentStage,
    text::{clip, one_line},
};

use crate::console::{
    parts::{gist, time},
    visit::Visit,
};

/// The newest events of intents that are read, and the resources that are drawn.
pub(super) const EVENTS: usize = 400;
const RESOURCES: usize = 24;

struct Span<'a> {
    intent: &'a Event,
    from: Timestamp,
    to: Timestamp,
    is_held: bool,
}

/// `recent` is newest first.
pub(super) fn chart(visit: &Visit, recent: &[Event]) -> Markup {
    let now = visit.caller.now();
    let mut lanes = BTreeMap::<&Resource, Vec<Span<'_>>>::new();
    let standing = || visit.status.intents.iter();
    let intents: BTreeMap<_, _> = recent
        .iter()
        .filter(|it| it.kind() == Kind::Intent)
        .chain(standing().map(|it| &it.event))
        .map(|it| (it.seq, it))
        .collect();
    for intent in intents.into_values().rev() {
        let when = |kinds: &[Kind]| {
            recent
                .iter()
                .find(|it| kinds.contains(&it.kind()) && it.cites("intent") == Some(intent.seq))
                .map(|it| it.time)
        };
        let stage = standing().find(|it| it.event.seq == intent.seq).map(|it| it.stage);
        let is_at_once = !intent.needs_human && !intent.body.contains_key("start");
        let began = when(&[Kind::IntentBegin])
            .or((is_at_once || stage == Some(IntentStage::Held)).then_some(intent.time));
        let Some(end) = when(&[Kind::IntentRelease, Kind::IntentEnded]).or(stage.map(|_| now)) else {
            continue;
        };
        for resource in intent.about.iter().take(4) {
            if lanes.len() < RESOURCES || lanes.contains_key(resource) {
                let reserved = (!is_at_once).then_some(Span {
                    intent,
                    from: intent.time,
                    to: began.unwrap_or(end),
                    is_held: false,
                });
                lanes.entry(resource).or_default().extend(
                    reserved.into_iter().chain(began.map(|from| Span {
                        intent,
                        from,
                        to: end,
                        is_held: true,
                    })),
                );
            }
        }
    }
    let Some(start) = lanes.values().flatten().map(|span| span.from).min() else {
        return html! { p.empty { "No resource has been held lately. An agent holds one with an intent." } };
    };
    let end = lanes.values().flatten().map(|span| span.to).max().unwrap_or(now);
    let share =
        |from: Timestamp, to: Timestamp| 99.0 * to.ms_since(from) as f64 / end.ms_since(start).max(1) as f64;
    html! {
        div.lanes {
            @for (resource, spans) in &lanes {
                @let holders = Vec::from_iter(std::collections::BTreeSet::from_iter(spans.iter().map(|span| &span.intent.from)));
                @for holder in holders.into_iter().take(6) {
                    div.head { a.resource href=(visit.link("timeline", &[("about", resource)])) { (one_line(&clip(resource, 32))) } " " strong { (holder) } }
                    svg height="24" width="100%" {
                        @for Span { intent, from, to, is_held } in spans.iter().filter(|span| span.intent.from == *holder).take(60) {
                            a href=(visit.link_to(intent.seq)) {
                                title { (intent.seq) " " (if *is_held { "held" } else { "reserved" }) ": " (gist(intent)) }
                                rect.held[*is_held] x=(format!("{:.1}%", share(start, *from))) y="4" width=(format!("{:.1}%", share(*from, *to).max(0.8))) height="16" rx="3" {}
                            }
                        }
                    }
                }
            }
            span.quiet { "Filled is held, and outlined is reserved." }
            div.line.quiet { (time(start)) (time(end)) }
        }
    }
}
