//! What a group keeps when it is an incident: its alerts and its hypotheses.

mod alerts;
mod inquiry;
mod labels;
mod runbooks;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Digest, Kind, Resource, Seq, Timestamp,
    incident::{Finding, Severity},
    limits,
};
use serde::{Deserialize, Serialize};

use crate::{
    core::{
        BareEvent, Cause, Context, Fact, Family, PendingEvent, Reader, Rule, State, Stop, Table, Transaction,
        is_default,
    },
    families::{
        claims::{ClaimFact, Claims},
        groups::GroupFact,
    },
};

/// The open incidents, each by the seq of its group.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Incidents(Table<Incident>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Incident {
    pub(crate) about: Vec<Resource>,
    pub(crate) opened: Timestamp,
    /// The runbooks that its alerts have started, each with the resources that it was for.
    started: Vec<(String, Vec<Resource>)>,
    /// Each distinct alert's newest event, and whether it is firing.
    pub(crate) alerts: OrdMap<Digest, (Seq, bool)>,
    folds: OrdSet<Digest>,
    /// The environment of its first alert.
    scope: Option<Digest>,
    /// The first of its most severe alerts, which gives it its name.
    pub(crate) worst_alert: Option<Seq>,
    severity: Severity,
    pub(crate) hypotheses: OrdMap<Seq, Hypothesis>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hypothesis {
    pub owner: AgentName,
    pub status: Finding,
    pub supporting: Vec<Seq>,
    pub opposing: Vec<Seq>,
}

/// What makes an alert a repeat of another, and what puts two in one incident. Each is a keyed hash of labels.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Prints {
    alert: Digest,
    fold: Digest,
    /// Its environment, if its labels name one.
    #[serde(default, skip_serializing_if = "is_default")]
    scope: Option<Digest>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum IncidentFact {
    /// The group that the event forms is an incident.
    Opened,
    /// The group that the event ends was an incident. Logs before format 4 have only the group's own fact.
    Ended(Seq),
    Alerted {
        incident: Seq,
        prints: Prints,
        is_firing: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        severity: Severity,
    },
    /// The event is an alert that is more severe than its incident was.
    Worsened,
    /// An alert has started this runbook, on the event's resources.
    RunbookStarted {
        incident: Seq,
        runbook: String,
    },
    Hypothesised {
        incident: Seq,
        owner: AgentName,
    },
    EvidenceGiven {
        incident: Seq,
        hypothesis: Seq,
        supports: bool,
    },
    Weighed {
        incident: Seq,
        hypothesis: Seq,
        status: Finding,
    },
}

impl Fact for IncidentFact {
    const FAMILY: &'static str = "incidents";
}

impl Family for Incidents {
    type Fact = IncidentFact;
    type Soft = ();

    const FILLS_IN: &[&str] = &["incident"];

    const RULES: &[Rule] = &[
        Rule::of(Kind::IncidentOpen, alerts::open_incident),
        Rule::of(Kind::IncidentAlert, alerts::alert),
        Rule::of(Kind::IncidentHypothesis, inquiry::hypothesise),
        Rule::of(Kind::IncidentEvidence, inquiry::give_evidence),
        Rule::of(Kind::IncidentVerdict, inquiry::weigh_evidence),
        Rule::of(Kind::IncidentRunbook, runbooks::start),
    ];

    fn react(tx: &mut Transaction<'_>, cause: &Cause) -> Result<(), Stop> {
        runbooks::start_for_alert(tx, &cause.logged)
    }

    fn brief_lines(reader: &Reader<'_>) -> String {
        runbooks::for_commander(reader)
    }

    fn has_incident_on(state: &State, about: &[Resource]) -> bool {
        state.get::<Self>().on(state, about).next().is_some()
    }

    fn stamp(cx: &Context<'_>, new: &mut PendingEvent) {
        let ended = new
            .facts
            .of()
            .filter_map(|fact| if let GroupFact::Ended(group) = fact { Some(*group) } else { None });
        for incident in Vec::from_iter(ended.filter(|group| cx.get::<Self>().get(*group).is_some())) {
            new.facts.add(ClaimFact::SettledFor(incident));
            new.facts.add(IncidentFact::Ended(incident));
        }
    }

    fn overhear(&mut self, event: &BareEvent<'_>, _: &State) {
        for fact in event.facts.of() {
            if let GroupFact::Ended(group) = fact {
                self.0.remove(*group);
            }
        }
    }

    fn apply(&mut self, fact: &IncidentFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            IncidentFact::Opened => {
                let incident =
                    Incident { about: event.about.to_vec(), opened: event.time, ..Incident::default() };
                self.0.insert(event.seq, incident);
            }
            IncidentFact::RunbookStarted { incident, runbook } => {
                self.0.change(*incident, |incident| {
                    incident.started.push((runbook.clone(), event.about.to_vec()));
                });
            }
            IncidentFact::Ended(_) | IncidentFact::Worsened => {}
            IncidentFact::Alerted { incident, prints, is_firing, severity } => {
                if let Some(incident) = self.0.get_mut(*incident) {
                    incident.add_alert(event, prints, *is_firing, *severity);
                }
            }
            IncidentFact::Hypothesised { incident, owner } => {
                let hypothesis = Hypothesis {
                    owner: owner.clone(),
                    status: Finding::Open,
                    supporting: Vec::new(),
                    opposing: Vec::new(),
                };
                if let Some(incident) = self.0.get_mut(*incident) {
                    incident.hypotheses.insert(event.seq, hypothesis);
                }
            }
            IncidentFact::EvidenceGiven { incident, hypothesis, supports } => {
                if let Some(hypothesis) = self.hypothesis_mut(*incident, *hypothesis) {
                    let side = if *supports { &mut hypothesis.supporting } else { &mut hypothesis.opposing };
                    side.push(event.seq);
                }
            }
            IncidentFact::Weighed { incident, hypothesis, status } => {
                if let Some(hypothesis) = self.hypothesis_mut(*incident, *hypothesis) {
                    hypothesis.status = *status;
                }
            }
        }
    }
}

impl Incidents {
    pub(crate) fn get(&self, group: Seq) -> Option<&Incident> {
        self.0.get(group)
    }

    /// Oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Seq, &Incident)> {
        self.0.iter()
    }

    /// The open incidents on any of these resources, oldest first.
    pub(crate) fn on<'a>(&'a self, state: &'a State, about: &'a [Resource]) -> impl Iterator<Item = Seq> {
        // An incident keeps only its first resources. Its alerts have them all.
        let alerted = state.get::<Claims>().groups_about(&state.rules.reach(about));
        let is_on = move |(seq, incident): &(Seq, &Incident)| {
            alerted.contains(seq) || state.rules.overlap(about, &incident.about)
        };
        self.0.iter().filter(is_on).map(|(seq, _)| seq)
    }

    fn hypothesis_mut(&mut self, incident: Seq, hypothesis: Seq) -> Option<&mut Hypothesis> {
        self.0.get_mut(incident)?.hypotheses.get_mut(&hypothesis)
    }
}

impl Incident {
    pub(crate) fn firing(&self) -> usize {
        self.alerts.values().filter(|(_, is_firing)| *is_firing).count()
    }

    fn add_alert(&mut self, event: &BareEvent<'_>, prints: &Prints, is_firing: bool, severity: Severity) {
        if self.alerts.len() >= limits::ALERTS && !self.alerts.contains_key(&prints.alert) {
            return;
        }
        self.alerts.insert(prints.alert, (event.seq, is_firing));
        self.folds.insert(prints.fold);
        if self.worst_alert.is_none() {
            self.scope = prints.scope;
        }
        if self.worst_alert.is_none() || (is_firing && severity > self.severity) {
            self.worst_alert = Some(event.seq);
            self.severity = severity;
        }
        for resource in event.about {
            if self.about.len() < limits::ABOUT && !self.about.contains(resource) {
                self.about.push(resource.clone());
            }
        }
    }
}
