//! A question for the viewer, with what speaks for each side, and the means to answer it.

use std::collections::BTreeSet;

use maud::{Markup, html};
use osmos_model::{
    Body, Draft, Event, EventType, Kind, Refusal, Seq,
    api::Stakes,
    body, links,
    medium::Escalation,
    plain::{self, Copied},
    text::{counted, listed, one_line, printable},
};
use serde_json::{Value, json};

use super::{
    change,
    parts::{act, all_resources, fields, gist, heading, linked, named, resources, seq, tag, time},
    shown,
    visit::Visit,
};

/// Of each kind of evidence, so many are in sight. The rest are behind a click.
const IN_SIGHT: usize = 4;

pub(super) async fn questions(visit: &Visit, events: &[&Event]) -> Result<Markup, Refusal> {
    let dissent = if events.is_empty() { Vec::new() } else { visit.caller.dissent().await?.events };
    let mut cards = Vec::new();
    for event in events {
        cards.push(question(visit, event, &dissent).await?);
    }
    Ok(html! { @for card in cards { (card) } })
}

async fn question(visit: &Visit, event: &Event, dissent: &[Event]) -> Result<Markup, Refusal> {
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
    let is_shown = |seq: &Seq| *seq == event.seq || claims.iter().any(|claim| claim.seq == *seq);
    let may_be_more = [&claims, &neighbours, &also_asked].iter().any(|list| list.len() == Stakes::LISTED);
    let subjects = subjects(visit, event).await;
    let change = change::of(visit, event).await?;
    let answers = answers(visit, event).await?;
    Ok(html! {
        article.question id={ "question-" (event.seq.0) } {
            h3 { (title) }
            @for headline in &headlines {
                p.words { (tag("bad", "incident")) " " a href=(visit.link_to_incident(headline.incident)) { (headline) } }
            }
            @if change.is_none() { (subjects) }
            div.sides {
                (side(visit, if is_contest { "If you approve" } else { "" }, event))
                @for rival in &rivals { (side(visit, "If you refuse", rival)) }
            }
            @if let Some(change) = change { (change) }
            @if unseen > 0 {
                p { (tag("warn", "Take care")) " Intents that approving would end, and that are not shown to you here: " strong { (unseen) } }
            }
            (evidence(visit, "On the same resource", &neighbours))
            (evidence(visit, "Also waits for approval", &also_asked))
            (evidence(visit, "Evidence", &claims))
            @if may_be_more {
                p.quiet { "These are the first " (Stakes::LISTED) " of each kind. The timeline has all on" (resources(visit, &about)) }
            }
            @for it in dissent.iter().filter(bears_on_it) {
                h4 { "Dissent" }
                (if it.parents.iter().all(is_shown) { dispute(visit, it) } else { disagreement(visit, it) })
            }
            (answers)
        }
    })
}

/// The task or the event that a question is about, by name.
async fn subjects(visit: &Visit, question: &Event) -> Markup {
    let body = Copied::in_question(question).map_or(Body::clone(&question.body), |draft| draft.body);
    let mut lines = Vec::new();
    for subject in links::subjects(&body) {
        lines.push(named(visit, subject).await);
    }
    html! { @for line in lines { p.words { "About " (line) } } }
}

fn evidence(visit: &Visit, title: &str, events: &[Event]) -> Markup {
    let (first, rest) = events.split_at(events.len().min(IN_SIGHT));
    let sides = |events: &[Event]| html! { div.sides { @for event in events { (side(visit, "", event)) } } };
    html! {
        @if !first.is_empty() { h4 { (title) } (sides(first)) }
        @if !rest.is_empty() { details { summary { (rest.len()) " more" } (sides(rest)) } }
    }
}

pub(super) fn disagreement(visit: &Visit, dissent: &Event) -> Markup {
    let sides = dissent.body.get("sides").and_then(Value::as_array).into_iter().flatten();
    html! {
        (heading(visit, dissent))
        (dispute(visit, dissent))
        div.sides { @for said in sides.filter_map(Value::as_object) { div.side { (fields(visit, Some(Kind::Dissent), said)) } } }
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
    let words = |text: &str| html! { (heading(visit, event)) p.words { (linked(visit, text)) } };
    let content = match (Copied::in_question(event), event.kind()) {
        (Some(draft), _) => html! {
            div.head { (seq(visit, event.seq)) " " strong { (plain::asker(event)) } (resources(visit, &draft.about)) " " (time(event.time)) }
            (deed(visit, &draft.r#type, &draft.body))
            @for constraint in &draft.crosses { p { (tag("warn", "It crosses a constraint")) } (fields(visit, None, constraint)) }
            p.quiet { (linked(visit, plain::why_asked(event))) }
        },
        (None, Kind::IncidentAlert) => words(&gist(event)),
        (None, Kind::Escalation) => words(event.text("text").unwrap_or_default()),
        (None, Kind::Intent) if event.body.contains_key("args") => {
            html! { (heading(visit, event)) (deed(visit, &event.r#type, &event.body)) }
        }
        (None, kind) => {
            let mut body = Body::clone(&event.body);
            // The card has its task, and its commit with the diff.
            body.retain(|name, _| {
                kind != Kind::TaskSubmit || !["task", "lease", "commit"].contains(&name.as_str())
            });
            // Its buttons have the options.
            let has_choices = matches!(kind, Kind::Request | Kind::Proposal)
                && visit.awaits(event.seq)
                && visit.may(Kind::Answer);
            body.retain(|name, _| name != "options" || !has_choices);
            let lead = ["action", "question", "text"].into_iter().find(|field| event.text(field).is_some());
            let lead = lead.and_then(|field| body.shift_remove(field));
            html! {
                (heading(visit, event))
                @if let Some(Value::String(lead)) = lead { p.words { (linked(visit, &printable(&lead))) } }
                @if !body.is_empty() { (fields(visit, Some(kind), &body)) }
            }
        }
    };
    html! { div.side { @if !label.is_empty() { h4 { (label) } } (content) (all_resources(visit, &plain::stake(event))) } }
}

/// What a draft would do: its action, and then each argument and every other field that a human could care about.
fn deed(visit: &Visit, r#type: &str, body: &Body) -> Markup {
    let kind = r#type.parse::<EventType>().ok().map(|r#type| r#type.kind());
    let mut rest = body.clone();
    let is_act = matches!(kind, Some(Kind::Intent | Kind::AgentCall));
    let named =
        ["action", "tool"].into_iter().find(|field| is_act && body.get(*field).is_some_and(Value::is_string));
    let action = match (named.and_then(|field| rest.shift_remove(field)), kind) {
        (Some(action), _) => one_line(action.as_str().unwrap_or_default()),
        (None, Some(Kind::TaskDone)) => "finish this task".into(),
        (None, Some(Kind::TaskCancel)) => "cancel this task".into(),
        (None, Some(Kind::Task | Kind::Delegate)) => "post a new task".into(),
        (None, _) => format!("post {type}"),
    };
    let args = body.get("args").and_then(Value::as_object).filter(|_| is_act);
    if args.is_some() {
        rest.retain(|name, _| name != "args" && !plain::CALL_PLUMBING.contains(&name.as_str()));
    }
    html! {
        p.words { strong { (action) } }
        @if let Some(args) = args { (fields(visit, None, args)) }
        @if !rest.is_empty() { (fields(visit, kind, &rest)) }
    }
}

async fn answers(visit: &Visit, event: &Event) -> Result<Markup, Refusal> {
    let at = event.seq.0;
    let options = event.body.get("options").and_then(Value::as_array).into_iter().flatten();
    let options = Vec::from_iter(options.filter_map(Value::as_str));
    let choices =
        html! { @for option in &options { button name="option" value=(option) { (one_line(option)) } } };
    let verdicts = |yes: &str, no: &str| {
        html! { button.primary name="approve" value="yes" { (yes) } button name="approve" value="no" { (no) } }
    };
    let answer = |label: &str, buttons: Markup| {
        act(visit, Kind::Answer, &[("event", &at)], &html! { (remark("text", label)) (buttons) })
    };
    let voters = event.body.get("voters").and_then(Value::as_array);
    let is_voter = voters.is_some_and(|voters| voters.iter().any(|voter| *voter == *visit.status.you));
    let optional = "A remark, if you like";
    Ok(match event.kind() {
        Kind::Proposal | Kind::ProtocolPropose if is_voter => ballot(visit, event, &choices).await?,
        Kind::Proposal => html! {
            p.quiet { "You are not among its voters. Your answer goes to " (event.from) ", and is not counted as a vote." }
            (answer(optional, choices))
        },
        Kind::TaskSubmit => answer("Your remarks", verdicts("Accept", "Send back")),
        _ if !visit.may(Kind::Answer) && !event.needs_human => act(
            visit,
            Kind::Reply,
            &[("event", &at)],
            &html! { (remark("text", "Your reply")) button.primary { "Reply" } },
        ),
        Kind::Escalation => {
            html! { (meanings(visit, event).await) (answer(optional, verdicts("Approve", "Refuse"))) }
        }
        Kind::Intent | Kind::ProtocolPropose => answer(optional, verdicts("Approve", "Refuse")),
        _ if !options.is_empty() => answer(optional, choices),
        _ => answer("Your answer", html! { button { "Send" } (verdicts("Approve", "Refuse")) }),
    })
}

/// A text area, since Enter in a field would press the first button, and approve.
pub(super) fn remark(name: &str, label: &str) -> Markup {
    html! { textarea name=(name) rows="1" aria-label=(label) placeholder=(label) {} }
}

async fn ballot(visit: &Visit, proposal: &Event, choices: &Markup) -> Result<Markup, Refusal> {
    let round = visit.caller.children(proposal.seq, &[Kind::ProposalRound]).await?.pop();
    let began = shown::round(round.as_ref().map_or(proposal.seq, |round| round.seq));
    let controls = html! { (remark("reason", "A reason, if you like")) (choices) };
    Ok(html! {
        @if let Some(round) = &round {
            @let tally = round.body.get("tally").and_then(Value::as_object).into_iter().flatten();
            p.words {
                (tag("warn", format!("Round {}", round.body.get("round").unwrap_or(&Value::Null))))
                " The last round decided nothing, so everyone votes again. Its votes were: "
                (one_line(&listed(tally.map(|(option, votes)| format!("{option} {votes}"))))) ". " (seq(visit, round.seq))
            }
        }
        (act(visit, Kind::Vote, &[("proposal", &proposal.seq.0), (shown::FIELD, &began)], &controls))
    })
}

/// What a yes and a no would do, for a question of the medium's own.
async fn meanings(visit: &Visit, question: &Event) -> Markup {
    let (yes, no) = match body::read(&question.body) {
        Ok(Escalation::OutcomeUnknown { .. } | Escalation::KeepsLapsing { .. }) => {
            ("tries the task again", "fails it")
        }
        Ok(Escalation::LongHold { .. } | Escalation::Deadlock { .. }) => {
            ("lets its holder go on", "takes it from its holder")
        }
        Ok(Escalation::KeepsFailing { .. }) => {
            ("allows another repair", "fails the task that was to deliver it")
        }
        Ok(Escalation::Starved { .. }) => {
            ("lets the agent act on what it has read so far", "leaves it waiting")
        }
        Ok(Escalation::Approval { .. }) | Err(_) => return html! {},
    };
    let refusal = Draft::new(Kind::Answer, json!({"event": question.seq, "approve": false}));
    let ended = visit.caller.consequences(refusal).await.map_or(0, |all| all.tasks.len() + all.hidden_tasks);
    html! {
        p {
            "Approve " (yes) ". Refuse " (no)
            @if ended > 1 { ", " strong { "and ends " (counted(ended - 1, "other task")) " with it" } } "."
        }
    }
}
