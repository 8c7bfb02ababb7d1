//! A question for the viewer, with what speaks for each side, and the means to answer it.

use std::collections::BTreeSet;

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Refusal, Resource, Seq,
    text::{listed, one_line},
};
use osmos_node::Stakes;
use serde::Deserialize;
use serde_json::Value;

use super::{
    change,
    parts::{act, fields, gist, heading, seq, tag},
    visit::Visit,
};

/// Claims, and intents that are not at stake, that a question shows.
const CLAIMS: usize = 4;

pub(super) async fn question(visit: &Visit, event: &Event, dissent: &[Event]) -> Result<Markup, Refusal> {
    let copied = event.body.get("copy").and_then(|copy| Vec::<Resource>::deserialize(&copy["about"]).ok());
    let about = copied.filter(|_| event.kind() == Kind::Escalation).unwrap_or(event.about.clone());
    let Stakes { rivals, unseen, neighbours, claims } = visit.caller.stakes(event.seq, &about).await?;
    let is_contest = !rivals.is_empty() || unseen > 0;
    let title = match event.kind() {
        _ if !rivals.is_empty() => format!(
            "{} contests {}",
            event.from,
            listed(BTreeSet::from_iter(rivals.iter().map(|it| &it.from)))
        ),
        _ if is_contest => format!("{} contests another agent", event.from),
        Kind::Intent => format!("{} asks to act", event.from),
        Kind::TaskSubmit => format!("{} hands in its work", event.from),
        Kind::Escalation => "The medium asks".into(),
        Kind::Proposal => format!("{} calls a vote", event.from),
        Kind::ProtocolPropose => format!("{} would change the protocol", event.from),
        _ => format!("{} asks", event.from),
    };
    let bears_on_it = |it: &&Event| it.about.iter().any(|one| about.iter().any(|other| one.overlaps(other)));
    let is_shown = |seq: &Seq| *seq == event.seq || claims.iter().take(CLAIMS).any(|claim| claim.seq == *seq);
    let change = change::of(visit, event).await?;
    Ok(html! {
        article.question id={ "question-" (event.seq.0) } {
            h3 { (title) }
            div.sides {
                (side(visit, if is_contest { "If you approve" } else { "" }, event))
                @for rival in &rivals { (side(visit, "If you refuse", rival)) }
                @for other in neighbours.iter().take(CLAIMS) { (side(visit, "On the same resource", other)) }
            }
            @if let Some(change) = change { (change) }
            @if unseen > 0 { p { (tag("warn", "Take care")) " Intents that approving would end, and that are not shown to you here: " strong { (unseen) } } }
            @if !claims.is_empty() { h4 { "Evidence" } div.sides { @for claim in claims.iter().take(CLAIMS) { (side(visit, "", claim)) } } }
            @for it in dissent.iter().filter(bears_on_it).take(2) {
                h4 { "Dissent" }
                (if it.parents.iter().all(is_shown) { dispute(visit, it) } else { disagreement(visit, it) })
            }
            (answers(visit, event))
        }
    })
}

pub(super) fn disagreement(visit: &Visit, dissent: &Event) -> Markup {
    let sides = dissent
        .body
        .get("sides")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_object);
    html! {
        (heading(visit, dissent))
        (dispute(visit, dissent))
        div.sides { @for said in sides.take(6) { div.side { (fields(said)) } } }
    }
}

/// Dissent in a line, with links to its sides.
pub(super) fn dispute(visit: &Visit, dissent: &Event) -> Markup {
    html! { p { (gist(dissent)) @for parent in &dissent.parents { " " (seq(visit, *parent)) } } }
}

fn side(visit: &Visit, label: &str, event: &Event) -> Markup {
    let mut body = osmos_model::Body::clone(&event.body);
    // The hash of a draft says nothing to a person, who has its copy.
    body.retain(|name, _| event.kind() != Kind::Escalation || !["kind", "draft"].contains(&name.as_str()));
    html! { div.side { @if !label.is_empty() { h4 { (label) } } (heading(visit, event)) (fields(&body)) } }
}

fn answers(visit: &Visit, event: &Event) -> Markup {
    let options = Vec::from_iter(
        event.body.get("options").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str),
    );
    let choices =
        html! { @for option in &options { button name="option" value=(option) { (one_line(option)) } } };
    // A text area, since Enter in a field would press the first button, and approve.
    let remark = |name: &str, label: &str| html! { textarea name=(name) rows="1" aria-label=(label) placeholder=(label) {} };
    let yes_or_no = matches!(event.kind(), Kind::Intent | Kind::Escalation | Kind::ProtocolPropose);
    let at = event.seq.0;
    let verdicts = html! { button.primary name="approve" value="yes" { "Approve" } button name="approve" value="no" { "Refuse" } };
    match event.kind() {
        Kind::Proposal | Kind::ProtocolPropose if !event.needs_human => act(
            visit,
            Kind::Vote,
            &[("proposal", &at)],
            &html! { (remark("reason", "A reason, if you like")) (choices) },
        ),
        Kind::TaskSubmit => act(
            visit,
            Kind::Answer,
            &[("event", &at)],
            &html! {
                (remark("text", "Your remarks"))
                button.primary name="approve" value="yes" { "Accept" }
                button name="approve" value="no" { "Send back" }
            },
        ),
        _ if !visit.may(Kind::Answer) && !event.needs_human => act(
            visit,
            Kind::Reply,
            &[("event", &at)],
            &html! { (remark("text", "Your reply")) button.primary { "Reply" } },
        ),
        _ if yes_or_no => act(
            visit,
            Kind::Answer,
            &[("event", &at)],
            &html! { (remark("text", "A remark, if you like")) (verdicts) },
        ),
        _ if !options.is_empty() => act(
            visit,
            Kind::Answer,
            &[("event", &at)],
            &html! { (remark("text", "A remark, if you like")) (choices) },
        ),
        _ => act(
            visit,
            Kind::Answer,
            &[("event", &at)],
            &html! { (remark("text", "Your answer")) button { "Send" } (verdicts) },
        ),
    }
}
