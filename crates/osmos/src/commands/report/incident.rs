//! One incident, as the timeline of its post-mortem.
//!
//! Much of what matters happens outside its room, by agents that never heard of it. So the timeline also has all that was about
//! its resources, from an hour before it opened, and what came of that.

use std::collections::{BTreeSet, VecDeque};

use osmos_client::Client;
use osmos_model::{
    AgentName, Event, Kind, Resource, Seq, Timestamp,
    incident::{Headline, Story},
    line, plain,
    text::listed,
};
use serde::Serialize;

use super::{
    QUOTED_CHARS,
    markup::{Column, Markup},
};
use crate::{
    commands::tail::each_event,
    failure::{Failure, Result},
};

const LEAD_UP_MS: u64 = 3_600_000;

#[derive(Serialize)]
pub(super) struct IncidentReport {
    space: String,
    #[serde(flatten)]
    story: Story,
    timeline: Vec<Event>,
    /// Only the admin reads every room.
    is_whole: bool,
}

pub(super) async fn read(client: &Client, incident: Seq) -> Result<IncidentReport> {
    let opening = client.event(incident).await?;
    if opening.kind() != Kind::IncidentOpen {
        return Err(Failure::invalid(format!("{incident} is no incident"), "`osmos report` lists them"));
    }
    let mut story = Story::begin(&opening);
    // Its resources are known only once all its alerts are, so the choice is made at the end.
    let mut candidates = VecDeque::new();
    let visit = |event: Event| {
        let is_in_time = story.end.is_none() && opening.time.ms_since(event.time) <= LEAD_UP_MS;
        story.add(&event);
        if is_in_time && !is_routine(&event) {
            candidates.push_back(event);
        }
        Ok(())
    };
    each_event(client, Seq(0), visit).await?;

    let mut timeline: Vec<Event> = Vec::new();
    let mut told = BTreeSet::from([incident]);
    let resources: Vec<_> = story.headline.about.iter().map(Resource::folded).collect();
    for event in candidates {
        let is_about_it = plain::stake(&event)
            .iter()
            .map(Resource::folded)
            .any(|own| resources.iter().any(|it| it.overlaps(&own)));
        let follows = ["event", "intent", "task"]
            .iter()
            .any(|field| event.cites(field).is_some_and(|seq| told.contains(&seq)));
        let stops_all = matches!(event.kind(), Kind::Halt | Kind::Resume);
        if event.seq == incident || story.owns(&event) || is_about_it || follows || stops_all {
            told.insert(event.seq);
            timeline.push(event);
        }
    }
    // A call says all that its intent and its release do.
    let is_call = |event: &&Event| event.kind() == Kind::AgentCall;
    let for_calls: BTreeSet<_> =
        timeline.iter().filter(is_call).filter_map(|call| call.cites("intent")).collect();
    timeline.retain(|event| match event.kind() {
        Kind::IntentRelease => event.cites("intent").is_none_or(|intent| !for_calls.contains(&intent)),
        _ => !for_calls.contains(&event.seq),
    });
    let is_whole = client.status().await?.you == AgentName::ADMIN;
    Ok(IncidentReport { space: client.space().to_owned(), story, timeline, is_whole })
}

/// Of the medium's notices, only those say something of their own which show that an agent was stopped, or kept waiting.
fn is_routine(event: &Event) -> bool {
    let is_telling =
        matches!(event.text("kind"), Some("conflict" | "blocked" | "reminder" | "runbook_failed"));
    event.kind().is_bookkeeping()
        || event.kind() == Kind::Usage
        || (event.kind() == Kind::Notice && !is_telling)
}

impl IncidentReport {
    pub(super) fn write(&self, markup: Markup) -> String {
        let Story { headline, hypotheses, plan, .. } = &self.story;
        let title = format!(
            "Incident {} in {}: {}",
            markup.seq(headline.incident),
            markup.escape(&self.space),
            markup.escape(&headline.title)
        );
        let mut text = markup.heading(1, &title);
        let item = |label: &str, said: &str| format!("- {} {said}\n", markup.bold(&format!("{label}:")));
        let section = |heading| format!("\n{}", markup.heading(2, heading));
        for (label, fact) in self.facts() {
            text += &item(label, &markup.escape(&fact));
        }
        if !hypotheses.is_empty() {
            text += &section("Hypotheses");
        }
        for inquiry in hypotheses {
            let label = format!("{} {}", markup.seq(inquiry.hypothesis.seq), markup.escape(inquiry.status()));
            text += &item(&label, &words(&inquiry.hypothesis, markup));
            for said in inquiry.evidence.iter().chain(&inquiry.verdict) {
                text += &format!("  - {}: {}\n", markup.escape(&said.from), words(said, markup));
            }
        }
        if let Some(plan) = plan {
            text += &format!("{}{}\n", section("The last plan"), words(plan, markup));
        }
        text += &section("Timeline");
        if !self.is_whole {
            text += "It leaves out what you may not read, such as guarded calls and their outcomes. The admin's report has those.\n\n";
        }
        text + &self.timeline_table(markup)
    }

    fn timeline_table(&self, markup: Markup) -> String {
        let columns = [
            Column::Words("Time"),
            Column::Numbers("From the start"),
            Column::Words("Event"),
            Column::Words("Who"),
            Column::Words("What"),
        ];
        let row = |event: &Event| {
            let mut what = words(event, markup);
            let stake = plain::stake(event);
            if !stake.is_empty() {
                what += &format!(" ({})", markup.escape(&line::resources(&stake)));
            }
            [
                event.time.to_second(),
                since(self.story.headline.opened, event.time),
                format!("{} {}", markup.seq(event.seq), markup.escape(&event.r#type)),
                markup.escape(&plain::sender(event)),
                what,
            ]
        };
        markup.table(columns, self.timeline.iter().map(row))
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let Story { headline, lead, members, alerts, end, .. } = &self.story;
        let Headline { severity, summary, about, opened, .. } = headline;
        let ended = end
            .as_ref()
            .map(|end| format!("{}, after {}", end.time.to_second(), span(end.time.ms_since(*opened))));
        let firing = alerts.iter().filter(|alert| Story::is_firing(alert)).count();
        let facts = [
            ("Severity", severity.clone()),
            ("Summary", summary.clone()),
            ("Resources", (!about.is_empty()).then(|| line::resources(about))),
            ("Opened", Some(opened.to_second())),
            ("Ended", ended.or(Some("not yet".into()))),
            ("Commander", lead.as_ref().map(ToString::to_string)),
            ("Members", Some(listed(members))),
            ("Alerts", Some(format!("{firing} firing, {} resolved", alerts.len() - firing))),
            ("Outcome", end.as_ref().map(|end| plain::gist_within(end, 4 * QUOTED_CHARS))),
        ];
        facts.into_iter().filter_map(|(label, fact)| Some((label, fact?))).collect()
    }
}

fn words(event: &Event, markup: Markup) -> String {
    markup.escape(&plain::gist_within(event, QUOTED_CHARS))
}

fn since(start: Timestamp, time: Timestamp) -> String {
    // Less than a second before the start would show as "-0:00:00".
    if start.ms_since(time) >= 1_000 {
        format!("-{}", span(start.ms_since(time)))
    } else {
        format!("+{}", span(time.ms_since(start)))
    }
}

/// Such as `1:02:03`.
fn span(ms: u64) -> String {
    let seconds = ms / 1_000;
    format!("{}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60)
}
