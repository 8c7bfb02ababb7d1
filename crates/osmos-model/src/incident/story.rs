//! An incident as its events tell it. It is folded from what one reader sees, so it serves for one that has ended too.

use std::{collections::BTreeMap, fmt};

use serde::Serialize;
use serde_json::Value;

use super::Severity;
use crate::{
    AgentName, Event, Kind, Resource, Room, Seq, Timestamp,
    text::{clip, one_line},
};

const TITLE_CHARS: usize = 120;
const SUMMARY_CHARS: usize = 400;

/// What an incident is called. Each text is on one line.
#[derive(Clone, Debug, Serialize)]
pub struct Headline {
    pub incident: Seq,
    pub title: String,
    pub severity: Option<String>,
    pub summary: Option<String>,
    pub about: Vec<Resource>,
    pub opened: Timestamp,
}

#[derive(Serialize)]
pub struct Story {
    #[serde(flatten)]
    pub headline: Headline,
    pub lead: Option<AgentName>,
    pub members: Vec<AgentName>,
    /// The newest event of each distinct alert, in the order in which they first came.
    pub alerts: Vec<Event>,
    pub hypotheses: Vec<Inquiry>,
    pub plan: Option<Event>,
    pub runbooks: Vec<RunbookRun>,
    pub end: Option<Event>,
    #[serde(skip)]
    opening: Event,
    #[serde(skip)]
    worst: Option<Severity>,
    /// Each alert's place in `alerts`, by its sender and labels.
    #[serde(skip)]
    places: BTreeMap<String, usize>,
}

#[derive(Serialize)]
pub struct Inquiry {
    pub hypothesis: Event,
    pub evidence: Vec<Event>,
    pub verdict: Option<Event>,
}

#[derive(Serialize)]
pub struct RunbookRun {
    pub start: Event,
    /// The tasks that it made.
    pub steps: Vec<Event>,
}

impl Headline {
    /// What an agent opened it with comes before what its worst alert says.
    pub fn of(opening: &Event, worst_alert: Option<&Event>) -> Self {
        let text = |field: &str, of_alert: &[&str], chars: usize| {
            let alerted = || of_alert.iter().find_map(|path| text_at(worst_alert?, path));
            let text = text_at(opening, field).or_else(alerted)?;
            Some(one_line(&clip(&text.replace('\n', " "), chars)))
        };
        let summaries =
            ["annotations.summary", "annotations.description", "annotations.message", "annotations"];
        Self {
            incident: opening.seq,
            title: text("title", &["labels.alertname"], TITLE_CHARS)
                .unwrap_or("An alert with no name".into()),
            severity: text("severity", &["labels.severity", "labels.priority"], TITLE_CHARS),
            summary: text("summary", &summaries, SUMMARY_CHARS),
            about: opening.about.clone(),
            opened: opening.time,
        }
    }

    /// What one alert says of itself.
    pub fn of_alert(alert: &Event) -> Self {
        Self::of(alert, Some(alert))
    }

    pub fn level(&self) -> Severity {
        Severity::of(self.severity.as_deref())
    }
}

/// Such as `DiskFull (critical): /var is 97% full`.
impl fmt::Display for Headline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.title)?;
        if let Some(severity) = &self.severity {
            write!(f, " ({severity})")?;
        }
        self.summary.iter().try_for_each(|summary| write!(f, ": {summary}"))
    }
}

impl Story {
    /// `opening` is an `incident.open`.
    pub fn begin(opening: &Event) -> Self {
        let lead = agent_in(opening, "lead");
        Self {
            headline: Headline::of(opening, None),
            members: Vec::from_iter(lead.clone()),
            lead,
            alerts: Vec::new(),
            hypotheses: Vec::new(),
            plan: None,
            runbooks: Vec::new(),
            end: None,
            opening: opening.clone(),
            worst: None,
            places: BTreeMap::new(),
        }
    }

    /// The types that [`Self::add`] takes anything from.
    pub const KINDS: [Kind; 12] = [
        Kind::IncidentAlert,
        Kind::IncidentHypothesis,
        Kind::IncidentEvidence,
        Kind::IncidentVerdict,
        Kind::IncidentRunbook,
        Kind::GroupJoined,
        Kind::GroupRelease,
        Kind::GroupAccept,
        Kind::GroupPlan,
        Kind::GroupDissolve,
        Kind::GroupEnded,
        Kind::Task,
    ];

    /// Whether an event is the incident's own: in its room, one of its alerts, or its end.
    pub fn owns(&self, event: &Event) -> bool {
        let incident = self.headline.incident;
        let is_outside = matches!(event.kind(), Kind::IncidentAlert | Kind::GroupDissolve | Kind::GroupEnded);
        match is_outside {
            true => event.cites("incident").or(event.cites("group")) == Some(incident),
            false => event.room == Room::of_group(incident),
        }
    }

    /// Takes in any later event, in the order of the log.
    pub fn add(&mut self, event: &Event) {
        if !self.owns(event) {
            return;
        }
        match event.kind() {
            Kind::IncidentAlert => self.add_alert(event),
            Kind::IncidentHypothesis => {
                self.hypotheses.push(Inquiry {
                    hypothesis: event.clone(),
                    evidence: Vec::new(),
                    verdict: None,
                });
            }
            Kind::IncidentEvidence | Kind::IncidentVerdict => self.weigh(event),
            Kind::IncidentRunbook => {
                self.runbooks.push(RunbookRun { start: event.clone(), steps: Vec::new() });
            }
            Kind::Task => {
                if let Some(run) = self.runbooks.iter_mut().find(|run| event.parents.contains(&run.start.seq))
                {
                    run.steps.push(event.clone());
                }
            }
            Kind::GroupJoined => {
                self.join(agent_in(event, "agent"), event.body.get("lead") == Some(&true.into()));
            }
            Kind::GroupAccept => self.join(Some(event.from.clone()), true),
            Kind::GroupRelease => {
                let gone = agent_in(event, "agent").unwrap_or(event.from.clone());
                self.members.retain(|member| *member != gone);
            }
            Kind::GroupPlan => self.plan = Some(event.clone()),
            Kind::GroupDissolve | Kind::GroupEnded => self.end = Some(event.clone()),
            // The rest is talk and work, which its timeline has.
            _ => {}
        }
    }

    pub fn is_firing(alert: &Event) -> bool {
        alert.text("status") != Some("resolved")
    }

    fn add_alert(&mut self, alert: &Event) {
        let level = Some(Headline::of_alert(alert).level());
        if level > self.worst && Self::is_firing(alert) {
            self.worst = level;
            let about = std::mem::take(&mut self.headline.about);
            self.headline = Headline { about, ..Headline::of(&self.opening, Some(alert)) };
        }
        let mut identity = serde_json::json!([alert.from, alert.body.get("labels")]);
        identity.sort_all_objects();
        let place = *self.places.entry(identity.to_string()).or_insert(self.alerts.len());
        if let Some(earlier) = self.alerts.get_mut(place) {
            *earlier = alert.clone();
            return;
        }
        self.alerts.push(alert.clone());
        for resource in &alert.about {
            if !self.headline.about.contains(resource) {
                self.headline.about.push(resource.clone());
            }
        }
    }

    fn weigh(&mut self, event: &Event) {
        let subject = event.cites("hypothesis");
        let Some(inquiry) = self.hypotheses.iter_mut().find(|it| Some(it.hypothesis.seq) == subject) else {
            return;
        };
        if event.kind() == Kind::IncidentVerdict {
            inquiry.verdict = Some(event.clone());
        } else {
            inquiry.evidence.push(event.clone());
        }
    }

    fn join(&mut self, agent: Option<AgentName>, leads: bool) {
        let Some(agent) = agent else { return };
        if leads {
            self.lead = Some(agent.clone());
        }
        if !self.members.contains(&agent) {
            self.members.push(agent);
        }
    }
}

impl Inquiry {
    /// `open`, `supported` or `refuted`.
    pub fn status(&self) -> &str {
        self.verdict.as_ref().and_then(|verdict| verdict.text("status")).unwrap_or("open")
    }
}

fn text_at<'a>(event: &'a Event, path: &str) -> Option<&'a str> {
    let value = match path.split_once('.') {
        Some((field, inner)) => event.body.get(field)?.get(inner),
        None => event.body.get(path),
    };
    value.and_then(Value::as_str).map(str::trim).filter(|text| !text.is_empty())
}

fn agent_in(event: &Event, field: &str) -> Option<AgentName> {
    event.text(field)?.parse().ok()
}
