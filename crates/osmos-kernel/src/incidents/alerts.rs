//! Opening an incident, and folding alerts into it. Only its commander or a human ends one.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Resource, Room, Seq, body,
    incident::{Alert, AlertStatus, Open},
    limits,
    record::{Logged, Rank},
    team::Who,
};
use serde_json::json;

use super::{Incident, labels::Labels};
use crate::{Stop, Turn, gate::Viewer, turn::New};

impl Turn<'_> {
    pub(crate) fn open_incident(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Open { .. } = body::read(&new.body)?;
        if let Some((seq, _)) =
            self.find_incident(|incident| self.state().rules.overlap(&new.about, &incident.about))
        {
            let mut refusal = Refusal::new(
                Code::Conflict,
                format!("the incident {seq} is open on the same resource"),
                "post what you know as a claim about it",
            );
            refusal.facts.event = Some(seq);
            return Err(refusal.into());
        }
        if !new.room_is_chosen {
            new.room = Room::MAIN;
        }
        self.mobilise(new)
    }

    /// A repeat of an alert writes nothing, and returns the event that it repeats.
    pub(crate) fn alert(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let alert: Alert = body::read(&new.body)?;
        if alert.labels.is_empty() {
            return Err(Refusal::invalid(
                "this alert has no `labels`",
                r#"give some, such as {"alertname": "DiskFull"}"#,
            )
            .into());
        }
        let is_firing = alert.status != Some(AlertStatus::Resolved);
        let labels = Labels::of(&alert, &self.state().rules);
        let prints = labels.prints(&new.from, &self.state().secret);
        let shared = [new.about.clone(), labels.shared_resources()].concat();
        for resource in labels.resources() {
            if new.about.len() < limits::ABOUT && !new.about.contains(&resource) {
                new.about.push(resource);
            }
        }
        let known = self.find_incident(|incident| incident.alerts.contains_key(&prints.alert));
        if let Some((last, _)) = known
            .map(|(_, incident)| incident.alerts[&prints.alert])
            .filter(|(_, was_firing)| *was_firing == is_firing)
            && let Some(last) = self.event(last)?
        {
            return Ok(last);
        }

        let is_related = |incident: &Incident| {
            let is_about = |resources: &[Resource]| self.state().rules.overlap(resources, &incident.about);
            match incident.first_alert {
                _ if incident.folds.contains(&prints.fold) => true,
                Some(_) => incident.scope == prints.scope && is_about(&shared),
                // An agent or a human has opened it on a resource.
                None => is_about(&new.about),
            }
        };
        let mut incident = known.or_else(|| self.find_incident(is_related)).map(|(seq, _)| seq);
        if incident.is_none() && is_firing {
            let mut open = New::by_medium(Kind::IncidentOpen, &json!({}))
                .saying(format!("An alert from {} has opened this incident.", new.from));
            open.about.clone_from(&new.about);
            incident = Some(self.mobilise(open)?.event.seq);
        }
        new.body.shift_remove("incident");
        if let Some((seq, group)) = incident.and_then(|seq| Some((seq, self.state().groups.get(seq)?))) {
            new.set("incident", seq);
            new.derive_from(seq);
            new.mail([group.lead.clone()], Rank::Addressed);
        }
        (new.room, new.marks.group, new.marks.prints) = (Room::MAIN, incident, Some(Box::new(prints)));
        self.accept(new)
    }

    fn find_incident(&self, is_it: impl Fn(&Incident) -> bool) -> Option<(Seq, &Incident)> {
        self.state()
            .groups
            .iter()
            .find_map(|(seq, group)| Some((seq, group.incident.as_ref().filter(|it| is_it(it))?)))
    }

    /// Posts the event that opens an incident, with a commander and a staff. With no agent to command, a human does.
    fn mobilise(&mut self, open: New) -> Result<Arc<Logged>, Stop> {
        let (rules, groups) = (self.state().rules.clone(), &self.state().groups);
        let commands =
            |agent: &&AgentName| groups.of(agent).filter(|(_, group)| group.lead == **agent).count();
        let able: Vec<_> = self.responders(&rules.team.incidents.commander).collect();
        let least = able.iter().map(commands).min();
        let chosen = self
            .most_skilled("commander", able.iter().copied().filter(|agent| Some(commands(agent)) == least));
        let human = || {
            self.state().roster.humans().find(|human| *human != AgentName::ADMIN).unwrap_or(AgentName::ADMIN)
        };
        let commander = chosen.map_or_else(human, |(agent, _)| agent);

        let opened = self.found(open, &commander)?;
        let (seq, opener) = (opened.event.seq, &opened.event.from);
        for post in &rules.team.incidents.staff.0 {
            let who = Who(vec![post.clone()]);
            let outsiders = self.responders(&who).filter(|agent| !self.is_member(seq, agent));
            // Past the span of control, the commander decides who else is needed.
            if let Some((agent, why)) = self.most_skilled(post.trim_start_matches("role:"), outsiders) {
                _ = self.enlist(seq, &agent, opener, &why);
            }
        }
        if *opener != AgentName::OSMOS && !self.state().roster.is_human(opener) {
            _ = self.enlist(seq, &self.state().roster.principal(opener).clone(), opener, "");
        }
        Ok(opened)
    }

    fn responders<'a>(&'a self, who: &'a Who) -> impl Iterator<Item = &'a AgentName> {
        let viewers = Viewer::all(self.state());
        let is_able = |viewer: &Viewer<'_>| {
            viewer.agent.parent.is_none()
                && viewer.is_among(who)
                && !self.kernel.has_left(viewer.name, self.now)
        };
        viewers.filter(is_able).map(|viewer| viewer.name)
    }
}
