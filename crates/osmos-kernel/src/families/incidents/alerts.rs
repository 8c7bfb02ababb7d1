//! Opening an incident, and folding alerts into it. Only its commander or a human ends one.

use osmos_model::{
    AgentName, Code, Event, Kind, Refusal, Resource, Room, Seq, body,
    incident::{Alert, AlertStatus, Open},
    limits,
    record::Rank,
    team::Who,
};
use serde_json::json;

use super::{Incident, IncidentFact, Incidents, Prints, labels::Labels};
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Transaction, Viewer},
    families::{
        claims::{ClaimFact, Claims},
        groups::{self, Groups},
        routing,
    },
};

pub(super) fn open_incident(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Open { .. } = body::read(&new.body)?;
    if let Some((seq, _)) = find_incident(cx, |incident| cx.rules().overlap(&new.about, &incident.about)) {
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
    mobilise(cx, new)
}

/// A repeat of an alert writes nothing, and returns the event that it repeats.
pub(super) fn alert(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let alert: Alert = body::read(&new.body)?;
    if alert.labels.is_empty() {
        return Err(Refusal::invalid(
            "this alert has no `labels`",
            r#"give some, such as {"alertname": "DiskFull"}"#,
        )
        .into());
    }
    let is_firing = alert.status != Some(AlertStatus::Resolved);
    let labels = Labels::of(&alert, cx.rules());
    let prints = labels.prints(&new.from, &cx.state().secret);
    let shared = [new.about.clone(), labels.shared_resources()].concat();
    for resource in labels.resources() {
        if new.about.len() < limits::ABOUT && !new.about.contains(&resource) {
            new.about.push(resource);
        }
    }
    let known = find_incident(cx, |incident| incident.alerts.contains_key(&prints.alert));
    if let Some((last, _)) = known
        .map(|(_, incident)| incident.alerts[&prints.alert])
        .filter(|(_, was_firing)| *was_firing == is_firing)
        && let Some(last) = cx.event(last)?
    {
        return Ok(Effects::repeat(last));
    }

    let is_related = |incident: &Incident| {
        let is_about = |resources: &[Resource]| cx.rules().overlap(resources, &incident.about);
        match incident.worst_alert {
            _ if incident.folds.contains(&prints.fold) => true,
            Some(_) => incident.scope == prints.scope && is_about(&shared),
            // An agent or a human has opened it on a resource.
            None => is_about(&new.about),
        }
    };
    let incident = known.or_else(|| find_incident(cx, is_related)).map(|(seq, _)| seq);

    if incident.is_some() || !is_firing {
        return file_alert(cx, new, incident, prints, is_firing);
    }

    let mut open = PendingEvent::by_medium(Kind::IncidentOpen, &json!({}))
        .saying(format!("An alert from {} has opened this incident.", new.from));
    open.about.clone_from(&new.about);
    let opening = mobilise(cx, open)?;
    Ok(Effects::after(move |tx| {
        let opened = tx.carry_out(opening)?;
        file_alert(tx, new, Some(opened.event.seq), prints, is_firing)
    }))
}

fn file_alert(
    cx: &Context<'_>,
    mut new: PendingEvent,
    incident: Option<Seq>,
    prints: Prints,
    is_firing: bool,
) -> Result<Effects, Stop> {
    new.body.shift_remove("incident");
    if let Some((seq, group)) = incident.and_then(|seq| Some((seq, cx.get::<Groups>().get(seq)?))) {
        new.set("incident", seq);
        new.derive_from(seq);
        // Whoever is about to act on its resources has to read it first. It stands even if it resolves.
        let is_known = cx.get::<Incidents>().get(seq).is_some_and(|it| it.alerts.contains_key(&prints.alert));
        let has_room = cx.get::<Claims>().len() < limits::LIVE_CLAIMS;
        if is_firing && !is_known && has_room && !new.about.is_empty() {
            new.facts.add(ClaimFact::ReportedTo(seq));
        }
        let severity = body::read::<Alert>(&new.body)?.severity();
        let is_milder = |it: &Incident| it.worst_alert.is_some() && it.severity < severity;
        if is_firing && cx.get::<Incidents>().get(seq).is_some_and(is_milder) {
            new.facts.add(IncidentFact::Worsened);
        }
        new.facts.add(IncidentFact::Alerted { incident: seq, prints, is_firing, severity });
        new.mail([group.lead.clone()], Rank::Addressed);
    }
    new.room = Room::MAIN;

    Ok(Effects::accept(new))
}

fn find_incident<'a>(cx: &'a Context<'_>, is_it: impl Fn(&Incident) -> bool) -> Option<(Seq, &'a Incident)> {
    cx.get::<Incidents>().0.iter().find(|(_, incident)| is_it(incident))
}

/// Posts the event that opens an incident, with a commander and a staff. With no agent to command, a human does.
fn mobilise(cx: &Context<'_>, open: PendingEvent) -> Result<Effects, Stop> {
    let rules = cx.rules().clone();
    let groups = cx.get::<Groups>();
    let commands = |agent: &&AgentName| groups.of(agent).filter(|(_, group)| group.lead == **agent).count();
    let able: Vec<_> = responders(cx, &rules.team.incidents.commander).collect();
    let least = able.iter().map(commands).min();
    let chosen = routing::most_skilled(
        cx,
        "commander",
        able.iter().copied().filter(|agent| Some(commands(agent)) == least),
    );
    let human = || cx.roster().humans().find(|human| *human != AgentName::ADMIN).unwrap_or(AgentName::ADMIN);
    let commander = chosen.map_or_else(human, |(agent, _)| agent);

    Ok(groups::found(cx, open.stating(IncidentFact::Opened), &commander, None, None)?.then(|tx, opened| {
        enlist_staff(tx, &opened.event);
        Ok(())
    }))
}

fn enlist_staff(tx: &mut Transaction<'_>, opened: &Event) {
    let seq = opened.seq;
    let opener = &opened.from;
    let rules = tx.rules().clone();
    for post in &rules.team.incidents.staff.0 {
        let who = Who(vec![post.clone()]);
        let outsiders = responders(tx, &who).filter(|agent| !groups::is_member(tx, seq, agent));
        // Past the span of control, the commander decides who else is needed.
        if let Some((agent, why)) = routing::most_skilled(tx, post.trim_start_matches("role:"), outsiders) {
            _ = groups::enlist(tx, seq, &agent, opener, &why);
        }
    }
    if *opener != AgentName::OSMOS && !tx.roster().is_human(opener) {
        _ = groups::enlist(tx, seq, &tx.roster().principal(opener).clone(), opener, "");
    }
}

fn responders<'a>(cx: &'a Context<'_>, who: &'a Who) -> impl Iterator<Item = &'a AgentName> {
    let viewers = Viewer::all(cx.state());
    let is_able = |viewer: &Viewer<'_>| {
        viewer.agent.parent.is_none() && viewer.is_among(who) && !cx.kernel().has_left(viewer.name, cx.now)
    };
    viewers.filter(is_able).map(|viewer| viewer.name)
}
