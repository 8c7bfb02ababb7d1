//! Groups, as one reader may see them.

use osmos_model::{
    AgentName, Event, Kind, Resource, Room, Seq, Timestamp,
    api::IntentStage,
    group::{GroupStatus, Groups},
    incident::{Finding, Headline, HypothesisStatus, IncidentStatus},
    limits,
};

use crate::{
    core::{History, Reader, Seen, Stop},
    families::{
        groups::{self, Group},
        incidents::{Hypothesis, Incidents},
        intents::{Intent, Intents},
        talk::Talk,
    },
};

pub struct Holding {
    pub holder: AgentName,
    pub stage: IntentStage,
    pub until: Option<Timestamp>,
    /// The intent, unless the reader's gates hide it.
    pub event: Option<Event>,
}

impl Reader<'_> {
    /// The open groups whose rooms the reader is in.
    pub fn groups(&self, history: &History) -> Result<Groups, Stop> {
        let state = &self.kernel.state;
        let open: Vec<_> = state
            .get::<groups::Groups>()
            .iter()
            .filter(|(seq, _)| self.viewer.is_in(&Room::of_group(*seq)))
            .collect();
        history.require_events(open.iter().flat_map(|(seq, group)| self.pinned(*seq, group)))?;
        let event = |seq: Seq| -> Option<Event> {
            self.see(history.events.get(&seq)?.as_ref()?).map(Seen::into_event)
        };
        let status = |(seq, group): (Seq, &Group)| {
            let describe = |at: &Seq| {
                let Hypothesis { owner, status, supporting, opposing } = self.hypothesis(seq, *at)?;
                Some(HypothesisStatus { event: event(*at)?, owner, status, supporting, opposing })
            };
            let incident = state.get::<Incidents>().get(seq).map(|incident| {
                let alerts = || {
                    incident.alerts.values().filter(|_| self.viewer.reads(Kind::IncidentAlert, &Room::MAIN))
                };
                let firing = alerts().filter(|(_, is_firing)| *is_firing).count();
                let headline = self.headline(history, seq).ok().flatten();
                IncidentStatus {
                    title: headline.as_ref().map_or(format!("The incident {seq}"), |it| it.title.clone()),
                    severity: headline.as_ref().and_then(|it| it.severity.clone()),
                    summary: headline.as_ref().and_then(|it| it.summary.clone()),
                    about: headline.map(|it| it.about).unwrap_or_default(),
                    firing,
                    resolved: alerts().count() - firing,
                    hypotheses: incident.hypotheses.keys().filter_map(describe).collect(),
                }
            });
            GroupStatus {
                group: seq,
                event: event(seq),
                room: Room::of_group(seq),
                lead: group.lead.clone(),
                members: group.members.keys().cloned().collect(),
                under: group.under,
                plan: group.plan.and_then(event),
                successor: group.successor(state.get::<Talk>()).map(|(_, successor)| successor.clone()),
                incident,
            }
        };
        Ok(Groups { groups: open.into_iter().map(status).collect() })
    }

    /// `None` if the incident has ended, or the reader's gates hide its opening.
    pub fn headline(&self, history: &History, seq: Seq) -> Result<Option<Headline>, Stop> {
        let Some(incident) = self.kernel.state.get::<Incidents>().get(seq) else { return Ok(None) };
        history.require_events([seq].into_iter().chain(incident.worst_alert))?;
        let event = |seq: Seq| self.see(history.events.get(&seq)?.as_ref()?).map(Seen::into_event);
        let alert = incident.worst_alert.and_then(event);
        let mut headline = event(seq).map(|opening| Headline::of(&opening, alert.as_ref()));
        // The alerts' resources are as hidden as the alerts.
        if let (Some(headline), Some(_)) = (&mut headline, alert) {
            headline.about.clone_from(&incident.about);
        }
        Ok(headline)
    }

    /// Who holds these resources, or has reserved them. A guarded call's intent is in a private room, so a human learns of
    /// that what a refusal would tell any agent.
    pub fn holders(&self, history: &History, about: &[Resource]) -> Result<Vec<Holding>, Stop> {
        let state = &self.kernel.state;
        let intents =
            Vec::from_iter(state.get::<Intents>().about(&state.rules.reach(about)).take(limits::PAGE_EVENTS));
        history.require_events(intents.iter().map(|(seq, _)| *seq))?;
        let holding = |(seq, intent): (Seq, &Intent)| {
            let event =
                history.events.get(&seq)?.as_ref().and_then(|logged| self.see(logged)).map(Seen::into_event);
            (event.is_some() || self.viewer.agent.human).then(|| Holding {
                holder: intent.holder.clone(),
                stage: intent.stage,
                until: self.kernel.until(seq),
                event,
            })
        };
        Ok(intents.into_iter().filter_map(holding).collect())
    }

    /// What each member should have in mind, the most needed first.
    pub fn pinned(&self, seq: Seq, group: &Group) -> Vec<Seq> {
        let room = Room::of_group(seq);
        let plan =
            group.plan.filter(|_| group.lead == *self.name() || self.viewer.reads(Kind::GroupPlan, &room));
        let mut pinned = Vec::from_iter(plan.into_iter().chain([seq]));
        if let Some(incident) = self.kernel.state.get::<Incidents>().get(seq) {
            pinned.extend(incident.worst_alert);
            pinned.extend(
                incident
                    .hypotheses
                    .keys()
                    .rev()
                    .filter(|_| self.viewer.reads(Kind::IncidentHypothesis, &room)),
            );
        }
        pinned
    }

    /// Without the verdict and the evidence, if the reader's gates hide those.
    pub fn hypothesis(&self, group: Seq, seq: Seq) -> Option<Hypothesis> {
        let mut found = self.kernel.state.get::<Incidents>().get(group)?.hypotheses.get(&seq)?.clone();
        if !self.viewer.reads(Kind::IncidentVerdict, &Room::of_group(group)) {
            found.status = Finding::Open;
        }
        if !self.viewer.reads(Kind::IncidentEvidence, &Room::of_group(group)) {
            found.supporting = Vec::new();
            found.opposing = Vec::new();
        }
        Some(found)
    }
}
