//! A question for the viewer, with what speaks for each side, and the means to answer it.

use std::collections::BTreeSet;

use maud::{Markup, html};
use osmos_model::{
    Body, Event, Kind, Refusal, Seq,
    plain::{self, Copied},
    text::{listed, one_line},
};
use osmos_node::Stakes;
use serde_json::Value;

use super::{
    change,
    parts::{act, fields, gist, heading, resources, seq, tag, time},
    visit::Visit,
};

/// Claims, and intents that are not at stake, that a question shows.
const CLAIMS: usize = 4;

pub(super) async fn question(visit: &Visit, event: &Event, dissent: &[Event]) -> Result<Markup, Refusal> {
    let about = plain::stake(event);
    let Stakes { rivals, unseen, neighbours, claims, also_asked, incidents } =
        visit.caller.stakes(event).await?;
    let mut headlines = Vec::new();
    for incident in incidents {
        // One that the viewer's gates hide is left out.
        headlines.extend(visit.caller.headline(incident).await.ok());
    }
    let is_contest = !rivals.is_empty() || unseen > 0;
    let title = match (is_contest, &rivals[..]) {
        (false, _) => plain::question_title(event),
        (true, []) => format!("{} contests another agent", event.from),
        (true, _) => format!(
            "{} contests {}",
            event.from,
            listed(BTreeSet::from_iter(rivals.iter().map(|it| &it.from)))
        ),
    };
    let bears_on_it = |it: &&Event| it.about.iter().any(|one| about.iter().any(|other| one.overlaps(other)));
    let is_shown = |seq: &Seq| *seq == event.seq || claims.iter().take(CLAIMS).any(|claim| claim.seq == *seq);
    let change = change::of(visit, event).await?;
    Ok(html! {
        article.question id={ "question-" (event.seq.0) } {
            h3 { (title) }
            @for headline in &headlines {
                p.words { (tag("bad", "incident")) " " a href=(visit.link_to_incident(headline.incident)) { (headline) } }
            }
            div.sides {
                (side(visit, if is_contest { "If you approve" } else { "" }, event))
                @for rival in &rivals { (side(visit, "If you refuse", rival)) }
                @for other in neighbours.iter().take(CLAIMS) { (side(visit, "On the same resource", other)) }
                @for other in also_asked.iter().take(CLAIMS) {
                    div.side { h4 { "Also waits for approval" } p.words { a href=(visit.link(&format!("questions/{}", other.seq.0), &[])) { (gist(other)) } } }
                }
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

/// A question that has been answered, or that is for others.
pub(super) fn settled(visit: &Visit, event: &Event) -> Markup {
    html! { div.pad { h3 { (plain::question_title(event)) } (side(visit, "", event)) } }
}

fn side(visit: &Visit, label: &str, event: &Event) -> Markup {
    let content = match Copied::in_question(event) {
        Some(draft) => html! {
            div.head { (seq(visit, event.seq)) " " strong { (plain::asker(event)) } (resources(visit, &draft.about)) " " (time(event.time)) }
            (deed(&draft.r#type, &draft.body))
            @for constraint in &draft.crosses { p { (tag("warn", "It crosses a constraint")) } (fields(constraint)) }
            p.quiet { (plain::why_asked(event)) }
        },
        None if event.kind() == Kind::IncidentAlert => {
            html! { (heading(visit, event)) p.words { (gist(event)) } }
        }
        None if event.kind() == Kind::Intent && event.body.contains_key("args") => {
            html! { (heading(visit, event)) (deed(&event.r#type, &event.body)) }
        }
        None => {
            let mut body = Body::clone(&event.body);
            // The hash of a draft says nothing to a person, who has its copy.
            body.retain(|name, _| {
                event.kind() != Kind::Escalation || !["kind", "draft"].contains(&name.as_str())
            });
            html! { (heading(visit, event)) (fields(&body)) }
        }
    };
    html! { div.side { @if !label.is_empty() { h4 { (label) } } (content) } }
}

/// What a draft would do: its action, and then each argument and every other field that a human could care about.
fn deed(r#type: &str, body: &Body) -> Markup {
    let mut rest = body.clone();
    let is_act = [Kind::Intent, Kind::AgentCall].iter().any(|kind| kind.name() == r#type);
    let named =
        ["action", "tool"].into_iter().find(|field| is_act && body.get(*field).is_some_and(Value::is_string));
    let Some(action) = named.and_then(|field| rest.shift_remove(field)) else {
        return html! { p { strong { "post " (r#type) } } (fields(body)) };
    };
    let args = body.get("args").and_then(Value::as_object);
    if args.is_some() {
        rest.retain(|name, _| !["args", "seal", "ttl_s"].contains(&name.as_str()));
    }
    html! {
        p.words { strong { (one_line(action.as_str().unwrap_or_default())) } }
        @if let Some(args) = args { (fields(args)) }
        @if !rest.is_empty() { (fields(&rest)) }
    }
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
