//! What a group keeps when it is an incident: its alerts and its hypotheses.

mod alerts;
mod inquiry;
mod labels;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Digest, Kind, Refusal, Resource, Seq, body,
    incident::{Alert, AlertStatus, Evidence, Finding, Verdict},
    limits,
    record::Logged,
};
use serde::{Deserialize, Serialize};

use crate::{
    core::{Family, Rule, State, Table},
    families::groups::Groups,
};

/// The open incidents, each by the seq of its group.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Incidents(Table<Incident>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Incident {
    about: Vec<Resource>,
    /// Each distinct alert's newest event, and whether it is firing.
    pub(crate) alerts: OrdMap<Digest, (Seq, bool)>,
    folds: OrdSet<Digest>,
    /// The environment of its first alert.
    scope: Option<Digest>,
    pub(crate) first_alert: Option<Seq>,
    pub(crate) hypotheses: OrdMap<Seq, Hypothesis>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hypothesis {
    pub owner: AgentName,
    pub status: Finding,
    pub supporting: Vec<Seq>,
    pub opposing: Vec<Seq>,
}

impl Family for Incidents {
    type Soft = ();

    const RULES: &[Rule] = &[
        Rule::of(Kind::IncidentOpen, alerts::open_incident),
        Rule::of(Kind::IncidentAlert, alerts::alert),
        Rule::of(Kind::IncidentHypothesis, inquiry::hypothesise),
        Rule::of(Kind::IncidentEvidence, inquiry::give_evidence),
        Rule::of(Kind::IncidentVerdict, inquiry::weigh_evidence),
        Rule::of(Kind::IncidentRunbook, inquiry::start_runbook),
    ];

    fn apply(&mut self, logged: &Logged, earlier: &State) -> Result<(), Refusal> {
        let event = &logged.event;
        if event.kind() == Kind::IncidentOpen {
            self.0.insert(event.seq, Incident { about: event.about.clone(), ..Incident::default() });
        }
        let Some(group) = logged.marks.group else { return Ok(()) };
        if earlier.get::<Groups>().get(group).is_none() {
            self.0.remove(group);
        }
        self.0.get_mut(group).map_or(Ok(()), |incident| incident.take_in(logged))
    }
}

impl Incidents {
    pub(crate) fn get(&self, group: Seq) -> Option<&Incident> {
        self.0.get(group)
    }
}

impl Incident {
    fn take_in(&mut self, Logged { event, marks }: &Logged) -> Result<(), Refusal> {
        match (event.kind(), &marks.prints) {
            (Kind::IncidentAlert, Some(prints))
                if self.alerts.len() < limits::ALERTS || self.alerts.contains_key(&prints.alert) =>
            {
                let is_firing = body::read::<Alert>(&event.body)?.status != Some(AlertStatus::Resolved);
                self.alerts.insert(prints.alert, (event.seq, is_firing));
                self.folds.insert(prints.fold);
                if self.first_alert.is_none() {
                    self.first_alert = Some(event.seq);
                    self.scope = prints.scope;
                }
                for resource in &event.about {
                    if self.about.len() < limits::ABOUT && !self.about.contains(resource) {
                        self.about.push(resource.clone());
                    }
                }
            }
            (Kind::IncidentHypothesis, _) => {
                let owner = event.text("owner").unwrap_or_default().parse()?;
                self.hypotheses.insert(
                    event.seq,
                    Hypothesis { owner, status: Finding::Open, supporting: Vec::new(), opposing: Vec::new() },
                );
            }
            (Kind::IncidentEvidence, _) => {
                let Evidence { hypothesis, supports, .. } = body::read(&event.body)?;
                let side = self
                    .hypotheses
                    .get_mut(&hypothesis)
                    .map(|it| if supports { &mut it.supporting } else { &mut it.opposing });
                if let Some(side) = side {
                    side.push(event.seq);
                }
            }
            (Kind::IncidentVerdict, _) => {
                let Verdict { hypothesis, status, .. } = body::read(&event.body)?;
                if let Some(it) = self.hypotheses.get_mut(&hypothesis) {
                    it.status = status;
                }
            }
            _ => {}
        }
        Ok(())
    }
}
