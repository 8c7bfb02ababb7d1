//! One event, with its lineage.

use maud::{Markup, html};
use osmos_model::{Body, Event, Kind, Seq, api::word, text::listed};

use super::task;
use crate::console::{
    cards, change,
    layout::Page,
    lineage,
    parts::{all_resources, fields, heading, panel},
    reading,
    visit::Visit,
};

const MAY_BE_VETOED: [Kind; 5] =
    [Kind::Intent, Kind::Claim, Kind::Constraint, Kind::Proposal, Kind::Decision];
/// The types whose `text` or `result` is written to be read.
const PROSE: [Kind; 6] =
    [Kind::Message, Kind::Reply, Kind::Note, Kind::Summary, Kind::TaskNote, Kind::TaskDone];

pub(in crate::console) async fn event(visit: Visit) -> Page {
    let event = visit.caller.event(visit.seq("seq")?.unwrap_or_default()).await?;
    if matches!(event.kind(), Kind::Task | Kind::Delegate) {
        return task::task(visit, event.seq).await;
    }
    let asked = Vec::from_iter(visit.awaits(event.seq).then_some(&event));
    let question = cards::questions(&visit, &asked).await?;
    // A question's card has it already.
    let change = if asked.is_empty() { change::of(&visit, &event).await? } else { None };
    let whole = whole(&visit, &event).await;
    let picture = lineage::picture(&visit, &event).await?;
    let causes = lineage::causes(&visit, &event).await;
    let effects = lineage::effects(&visit, event.seq, "What followed", &[]).await?;
    let content = html! {
        @if !asked.is_empty() { (panel("Waiting for you", &question)) }
        (panel("The event", &whole))
        @if let Some(change) = change { (panel("What it changes", &html! { div.pad { (change) } })) }
        (picture)
        (causes)
        (effects)
    };
    Ok(visit.page("timeline", &format!("{} {}", event.r#type, event.seq), &content))
}

pub(super) async fn whole(visit: &Visit, event: &Event) -> Markup {
    let kind = event.kind();
    let mut body = Body::clone(&event.body);
    let diff = matches!(kind, Kind::DocEdit | Kind::TaskChange).then(|| body.shift_remove("diff")).flatten();
    let prose = PROSE
        .contains(&kind)
        .then(|| body.shift_remove("result").or_else(|| body.shift_remove("text")))
        .flatten();
    let delivery = visit.caller.delivery(event.seq).await.map(|it| it.to).unwrap_or_default();
    let is_void = kind == Kind::Claim && !visit.caller.stands(event);
    html! {
        div.pad {
            (heading(visit, event))
            @if let Some(prose) = &prose { (reading::result(visit, prose)) }
            @if !body.is_empty() { (fields(visit, Some(kind), &body)) }
            @if let (Kind::DocEdit, Some(diff)) = (kind, &diff) { (reading::diff(diff.as_str().unwrap_or_default())) }
            (all_resources(visit, &event.about))
            @if !delivery.is_empty() {
                p.quiet.words { @for (agent, progress) in &delivery { (agent) ": " (word(progress)) ". " } }
            } @else if !event.to.is_empty() {
                p.quiet.words { "To " (listed(&event.to)) "." }
            }
            p.quiet.words { "In the room " (event.room) ", with the id " code { (event.id) } }
            div.line {
                a.button href=(visit.link("now", &[("at", &event.seq.0.to_string())])) { "See the space as it was then" }
                @if MAY_BE_VETOED.contains(&kind) && !is_void { (confirm_link(visit, Kind::Veto, event.seq, "Veto")) }
            }
        }
    }
}

/// It leads to a page with the consequences, and posts nothing itself.
pub(super) fn confirm_link(visit: &Visit, kind: Kind, subject: Seq, label: &str) -> Markup {
    let address = visit.link("confirm", &[("type", kind.name()), ("subject", &subject.0.to_string())]);
    html! { @if visit.may(kind) { a.button.danger href=(address) { (label) "…" } } }
}
