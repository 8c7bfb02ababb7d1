//! The incidents, and one of them in full.

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Refusal, Room, Seq,
    api::{IntentStage, Outcome, TaskReport, word},
    group::GroupStatus,
    incident::{Headline, Inquiry, RunbookRun, Severity, Story},
    plain,
    text::{clip, counted, grouped, listed, one_line, printable},
};
use osmos_node::Holding;
use serde_json::Value;

use crate::console::{
    cards,
    layout::Page,
    parts::{act, gist, list, panel, resources, seq, tag, time},
    visit::Visit,
};

/// Ended incidents on one page, and alerts.
const PAGE: usize = 50;

pub(in crate::console) async fn incidents(visit: Visit) -> Page {
    let open = visit.caller.groups().await?.groups;
    let before = visit.seq("before")?.unwrap_or(Seq::MAX);
    let is_ended = |seq: &&Seq| **seq < before && open.iter().all(|group| group.group != **seq);
    let ended: Vec<_> = visit.incidents.iter().filter(is_ended).collect();
    let mut rows = Vec::new();
    for incident in ended.iter().take(PAGE) {
        rows.push(html! { li { (headline(&visit, &visit.caller.headline(**incident).await?)) } });
    }
    let content = html! {
        (panel("Open", &list(open_rows(&visit, &open), "No incident is open.")))
        (panel("Earlier", &html! {
            (list(rows, "None has ended."))
            @if ended.len() > PAGE {
                p.pad { a href=(visit.link("incidents", &[("before", &ended[PAGE - 1].0.to_string())])) { (grouped((ended.len() - PAGE) as u64)) " older" } }
            }
        }))
    };
    Ok(visit.page("incidents", "Incidents", &content))
}

/// A row for each incident among the open groups: the worst first, and then the newest.
pub(super) fn open_rows(visit: &Visit, groups: &[GroupStatus]) -> Vec<Markup> {
    let row = |group: &GroupStatus| {
        let status = group.incident.as_ref()?;
        let opening = group.event.as_ref()?;
        let named = Headline {
            title: status.title.clone(),
            severity: status.severity.clone(),
            summary: status.summary.clone(),
            about: status.about.clone(),
            ..Headline::of(opening, None)
        };
        Some(html! {
            li id={ "incident-" (group.group.0) } {
                (headline(visit, &named))
                p.quiet {
                    (group.lead) " commands. " (counted(status.firing, "alert")) " firing"
                    @if status.resolved > 0 { ", " (grouped(status.resolved as u64)) " resolved" } "."
                }
            }
        })
    };
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|group| group.incident.as_ref().map(|it| Severity::of(it.severity.as_deref())));
    groups.into_iter().rev().filter_map(row).collect()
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
    let mut questions = Vec::new();
    for question in visit.inbox.iter().filter(|question| is_open && concerns(&story, question)) {
        questions.push(cards::question(&visit, question, &[]).await?);
    }
    let mut runbooks = Vec::new();
    for run in &story.runbooks {
        runbooks.push(runbook(&visit, run).await?);
    }

    let content = html! {
        (panel("The incident", &summary(&visit, &story)))
        div.columns {
            div {
                @if !questions.is_empty() { (panel("Waiting for you", &html! { @for question in &questions { (question) } })) }
                (panel("Alerts", &alerts(&visit, &story)))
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
    let skipped = visit.get("alerts").and_then(|count| count.parse().ok()).unwrap_or(0).min(alerts.len());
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
    let page = format!("incidents/{}", story.headline.incident.0);
    let next = skipped + PAGE;
    html! {
        (list(alerts.iter().skip(skipped).take(PAGE).map(row), "It has no alert that you may read."))
        @if next < alerts.len() {
            p.pad { a href=(visit.link(&page, &[("alerts", &next.to_string())])) { (grouped((alerts.len() - next) as u64)) " more" } }
        }
    }
}

/// What whoever is on call opens first. An address is shown in full, since the alert's sender chose it.
fn leads(alert: &Event, named: &Headline) -> Markup {
    let annotation = |name: &str| alert.body.get("annotations")?.get(name)?.as_str();
    let description = annotation("description").filter(|it| named.summary.as_deref() != Some(it.trim()));
    let is_web = |address: &&str| address.starts_with("https://") || address.starts_with("http://");
    html! {
        @if let Some(description) = description { p.words.quiet { (printable(description)) } }
        @for (label, address) in [("Runbook", annotation("runbook_url")), ("Source", alert.text("url"))] {
            @if let Some(address) = address.filter(is_web) {
                p.words.quiet { (label) ": " a href=(address) rel="noreferrer" { (one_line(&clip(address, 100))) } }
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

async fn runbook(visit: &Visit, RunbookRun { start, steps }: &RunbookRun) -> Result<Markup, Refusal> {
    let mut reports = Vec::new();
    for step in steps {
        reports.push(visit.caller.task(step.seq).await?);
    }
    let standing = |report: &TaskReport| match (&report.open, report.outcome) {
        (Some(open), _) => {
            html! { (tag("note", word(&open.stage))) @if let Some(holder) = &open.holder { " " span.quiet { (holder) } } }
        }
        (None, Some(outcome)) => tag(if outcome == Outcome::Done { "good" } else { "bad" }, word(&outcome)),
        (None, None) => tag("", "ended"),
    };
    Ok(html! {
        li {
            div.head {
                (seq(visit, start.seq)) " " strong { (one_line(start.text("runbook").unwrap_or_default())) } " "
                span.quiet { @if let Some(alert) = start.cites("event") { "started by the alert " (seq(visit, alert)) } @else { "started by " (start.from) } }
                (resources(visit, &start.about)) " " (time(start.time))
            }
            ol.steps { @for report in &reports { li { a href=(visit.link_to(report.event.seq)) { (gist(&report.event)) } " " (standing(report)) } } }
        }
    })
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
                strong { (holder) } " " (tag(if *stage == IntentStage::Held { "note" } else { "warn" }, word(stage)))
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
