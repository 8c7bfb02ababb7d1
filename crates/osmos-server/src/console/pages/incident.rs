//! The incidents, and one of them in full.

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Room, Seq,
    api::IntentStage,
    group::GroupStatus,
    incident::{Headline, IncidentStatus, Inquiry, RunbookRun, Severity, Story},
    plain,
    text::{counted, grouped, listed, one_line, printable},
};
use osmos_node::Holding;
use serde_json::Value;

use super::task;
use crate::console::{
    cards,
    layout::Page,
    paging::Paged,
    parts::{act, gist, label, list, panel, resources, seq, tag, time, title},
    reading,
    visit::Visit,
};

const ROWS: usize = 20;

pub(in crate::console) async fn incidents(visit: Visit) -> Page {
    let open = visit.caller.groups().await?.groups;
    let is_ended = |seq: &&Seq| open.iter().all(|group| group.group != **seq);
    let ended = Paged::of(&visit, "Earlier", visit.incidents.iter().filter(is_ended), ROWS);
    let mut rows = Vec::new();
    for incident in &ended.items {
        rows.push(html! { li { (headline(&visit, &visit.caller.headline(**incident).await?)) } });
    }
    let content = html! {
        (open_panel(&visit, "Open", &open, Some("No incident is open.")))
        (ended.list(rows, "None has ended."))
    };
    Ok(visit.page("incidents", "Incidents", &content))
}

/// The incidents among the open groups: the worst first, and then the newest. With no text for `empty`, none is no panel.
pub(super) fn open_panel(
    visit: &Visit,
    title: &'static str,
    groups: &[GroupStatus],
    empty: Option<&str>,
) -> Markup {
    let mut incidents =
        Vec::from_iter(groups.iter().filter_map(|it| Some((it, it.incident.as_ref()?, it.event.as_ref()?))));
    incidents.sort_by_key(|(_, status, _)| Severity::of(status.severity.as_deref()));
    let page = Paged::of(visit, title, incidents.into_iter().rev(), ROWS / 2);
    let row = |(group, status, opening): &(&GroupStatus, &IncidentStatus, &Event)| {
        let named = Headline {
            title: status.title.clone(),
            severity: status.severity.clone(),
            summary: status.summary.clone(),
            about: status.about.clone(),
            ..Headline::of(opening, None)
        };
        html! {
            li id={ "incident-" (group.group.0) } {
                (headline(visit, &named))
                p.quiet {
                    (group.lead) " commands. " (counted(status.firing, "alert")) " firing"
                    @if status.resolved > 0 { ", " (grouped(status.resolved as u64)) " resolved" } "."
                }
            }
        }
    };
    match empty {
        Some(empty) => page.rows(row, empty),
        None => page.rows_if_any(row),
    }
}

fn headline(visit: &Visit, headline: &Headline) -> Markup {
    html! {
        div.head {
            a href=(visit.link_to_incident(headline.incident)) { strong { (headline.incident) " " (headline.title) } }
            " " (severity(headline)) (resources(visit, &headline.about)) " " (time(headline.opened))
        }
        @if let Some(summary) = &headline.summary { p.words { (summary) } }
    }
}

fn severity(headline: &Headline) -> Markup {
    let tone = match headline.level() {
        Severity::Info => "note",
        Severity::Warning => "warn",
        Severity::Error | Severity::Critical => "bad",
    };
    html! { @if let Some(severity) = &headline.severity { (tag(tone, severity)) } }
}

pub(in crate::console) async fn incident(visit: Visit) -> Page {
    let caller = &visit.caller;
    let story = caller.story(visit.seq("seq")?.unwrap_or_default()).await?;
    let named = &story.headline;
    let is_open = story.end.is_none();
    let holds = if is_open { caller.holders(&named.about).await? } else { Vec::new() };
    let asked = Vec::from_iter(visit.inbox.iter().filter(|question| is_open && concerns(&story, question)));
    let asked = Paged::of(&visit, "Waiting for you", asked, ROWS);
    let questions = cards::questions(&visit, &asked.items).await?;
    let mut runbooks = Vec::new();
    for run in &story.runbooks {
        runbooks.push(runbook(&visit, run).await);
    }

    let content = html! {
        (panel("The incident", &summary(&visit, &story)))
        div.columns {
            div {
                @if !asked.is_empty() { (asked.panel(&questions)) }
                (alerts(&visit, &story))
                (panel("Hypotheses", &list(story.hypotheses.iter().map(|it| hypothesis(&visit, it)), "Nobody has proposed a cause.")))
                (panel("Runbooks", &list(runbooks, "No runbook has been started.")))
            }
            div {
                (panel("Command", &command(&visit, &story)))
                (panel("The plan", &plan(&visit, story.plan.as_ref())))
                @if is_open { (panel("Holds", &list(holds.iter().map(|it| hold(&visit, it)), "None of its resources is held or reserved."))) }
            }
        }
    };
    Ok(visit.page("incidents", &format!("Incident {}: {}", named.incident, named.title), &content))
}

fn concerns(story: &Story, question: &Event) -> bool {
    let about = &story.headline.about;
    story.owns(question)
        || plain::stake(question).iter().any(|one| about.iter().any(|other| one.overlaps(other)))
}

fn summary(visit: &Visit, Story { headline, end, .. }: &Story) -> Markup {
    let room = Room::of_group(headline.incident);
    html! {
        div.pad {
            div.head {
                @if end.is_some() { (tag("good", "ended")) } @else { (tag("bad", "open")) }
                " " (severity(headline)) (resources(visit, &headline.about))
            }
            @if let Some(summary) = &headline.summary { p.words { (summary) } }
            p.quiet {
                "Opened " (time(headline.opened))
                @if let Some(end) = end { ", and ended " (time(end.time)) " by " (end.from) } ". "
                a href=(visit.link("timeline", &[("room", &room)])) { "Read its room" } ". For a post-mortem, run "
                code { "osmos report --incident " (headline.incident.0) } "."
            }
            @if let Some(end) = end { p.words { strong { "Outcome: " } (plain::gist_within(end, 2_000)) } }
        }
    }
}

/// Those that fire come first.
fn alerts(visit: &Visit, story: &Story) -> Markup {
    let mut alerts: Vec<_> = story.alerts.iter().collect();
    alerts.sort_by_key(|alert| !Story::is_firing(alert));
    let row = |alert: &&Event| {
        let named = Headline::of_alert(alert);
        html! {
            li {
                div.head {
                    (seq(visit, alert.seq)) " " strong { (named.title) } " "
                    @if Story::is_firing(alert) { (tag("bad", "firing")) } @else { (tag("good", "resolved")) }
                    " " (severity(&named)) (resources(visit, &alert.about)) " " (time(alert.time))
                }
                @if let Some(summary) = &named.summary { p.words { (summary) } }
                (leads(alert, &named))
            }
        }
    };
    Paged::of(visit, "Alerts", alerts, ROWS).rows(row, "It has no alert that you may read.")
}

/// What whoever is on call opens first. An address is shown in full, since the alert's sender chose it.
fn leads(alert: &Event, named: &Headline) -> Markup {
    let annotation = |name: &str| alert.body.get("annotations")?.get(name)?.as_str();
    let description = annotation("description").filter(|it| named.summary.as_deref() != Some(it.trim()));
    html! {
        @if let Some(description) = description { p.words.quiet { (printable(description)) } }
        @for (label, address) in [("Runbook", annotation("runbook_url")), ("Source", alert.text("url"))] {
            @if let Some(address) = address {
                p.words.quiet { (label) ": " (reading::web_link(address)) }
            }
        }
    }
}

fn hypothesis(visit: &Visit, inquiry: &Inquiry) -> Markup {
    let Inquiry { hypothesis, evidence, verdict } = inquiry;
    let tone = match inquiry.status() {
        "supported" => "good",
        "refuted" => "bad",
        _ => "note",
    };
    html! {
        li {
            div.head {
                (seq(visit, hypothesis.seq)) " " (tag(tone, one_line(inquiry.status()))) " "
                span.quiet { "owned by " (hypothesis.text("owner").unwrap_or(&hypothesis.from)) }
            }
            p.words { strong { (gist(hypothesis)) } }
            @for said in evidence.iter().chain(verdict) { p.words { (seq(visit, said.seq)) " " (said.from) ": " (gist(said)) } }
        }
    }
}

async fn runbook(visit: &Visit, RunbookRun { start, steps }: &RunbookRun) -> Markup {
    let mut rows = Vec::new();
    for step in steps {
        let standing = task::standing_of(visit, step.seq).await;
        rows.push(html! { li { a href=(visit.link_to(step.seq)) { (title(step)) } " " (standing) } });
    }
    html! {
        li {
            div.head {
                (seq(visit, start.seq)) " " strong { (one_line(start.text("runbook").unwrap_or_default())) } " "
                span.quiet { @if let Some(alert) = start.cites("event") { "started by the alert " (seq(visit, alert)) } @else { "started by " (start.from) } }
                (resources(visit, &start.about)) " " (time(start.time))
            }
            ol.steps { @for row in rows { (row) } }
        }
    }
}

fn command(visit: &Visit, story: &Story) -> Markup {
    let others: Vec<_> = story.members.iter().filter(|member| Some(*member) != story.lead.as_ref()).collect();
    let ending = html! {
        textarea name="summary" rows="1" required aria-label="How it ended" placeholder="How it ended" {}
        button { "End the incident" }
    };
    html! {
        div.pad {
            @if let Some(lead) = &story.lead { p { strong { (lead) } @if story.end.is_some() { " commanded." } @else { " commands." } } }
            p.words { @if others.is_empty() { "It has no staff." } @else { "Its staff: " (listed(others)) "." } }
            @if story.end.is_none() && visit.is_human() && visit.may(Kind::GroupDissolve) {
                p.quiet { "Ending it cancels its open tasks. An alert that still fires opens a new one." }
                (act(visit, Kind::GroupDissolve, &[("group", &story.headline.incident.0)], &ending))
            }
        }
    }
}

fn plan(visit: &Visit, plan: Option<&Event>) -> Markup {
    let Some(plan) = plan else { return html! { p.empty { "The commander has made no plan." } } };
    let items = |field: &str| plan.body.get(field).and_then(Value::as_array).into_iter().flatten();
    let text = |value: &Value| one_line(value.as_str().unwrap_or_default());
    html! {
        div.pad {
            div.head { (seq(visit, plan.seq)) " " strong { (plan.from) } " " (time(plan.time)) }
            ol.steps { @for objective in items("objectives") { li.words { (text(objective)) } } }
            @for assignment in items("assignments") { p.words { strong { (text(&assignment["agent"])) } ": " (text(&assignment["title"])) } }
        }
    }
}

fn hold(visit: &Visit, Holding { holder, stage, until, event }: &Holding) -> Markup {
    html! {
        li {
            div.head {
                strong { (holder) } " " (tag(if *stage == IntentStage::Held { "note" } else { "warn" }, label(stage)))
                @if let Some(event) = event { (resources(visit, &event.about)) }
                @if let Some(until) = until { span.end.quiet { "until " (time(*until)) } }
            }
            @match event {
                Some(event) => p.words { (seq(visit, event.seq)) " " (gist(event)) },
                None => p.quiet { "What it does is in a room that you are not in." },
            }
        }
    }
}
