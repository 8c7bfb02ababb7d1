//! Finding an incident's cause.

use osmos_model::{
    Code, Refusal, Room, Seq, body,
    incident::{self, Evidence, Finding, Verdict},
    limits,
    record::Rank,
};

use super::{Hypothesis, Incident, IncidentFact, Incidents};
use crate::{
    core::{Context, Effects, PendingEvent, Stop},
    families::groups::{self, Groups},
};

pub(super) fn hypothesise(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, group) = groups::follow_group(cx, &mut new)?;
    let incident::Hypothesis { owner, .. } = body::read(&new.body)?;
    if incident_of(cx, seq)?.hypotheses.len() >= limits::HYPOTHESES {
        return Err(Refusal::new(
            Code::Throttled,
            format!("{seq} has {} hypotheses", limits::HYPOTHESES),
            "give evidence on those",
        )
        .into());
    }
    let owner = match owner {
        Some(typed) => groups::member_of(cx, seq, &typed)?,
        None => cx.roster().principal(&new.from).clone(),
    };
    new.set("owner", &owner);
    new.facts.add(IncidentFact::Hypothesised { incident: seq, owner: owner.clone() });
    new.mail([owner, group.lead.clone()], Rank::Addressed);
    Ok(Effects::accept(new))
}

pub(super) fn give_evidence(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Evidence { hypothesis: seq, supports, .. } = body::read(&new.body)?;
    let (incident, hypothesis) = follow_hypothesis(cx, &mut new, seq)?;
    if hypothesis.supporting.len() + hypothesis.opposing.len() >= limits::HYPOTHESES {
        let detail = format!("{seq} has {} pieces of evidence", limits::HYPOTHESES);
        return Err(Refusal::new(Code::Throttled, detail, "ask its owner for a verdict").into());
    }
    new.mail([hypothesis.owner.clone()], Rank::Addressed);
    new.facts.add(IncidentFact::EvidenceGiven { incident, hypothesis: seq, supports });
    Ok(Effects::accept(new))
}

pub(super) fn weigh_evidence(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Verdict { hypothesis: seq, status, .. } = body::read(&new.body)?;
    let (group, hypothesis) = follow_hypothesis(cx, &mut new, seq)?;
    if hypothesis.owner != new.from && !groups::commands(cx, &new.from, group) {
        return Err(Refusal::new(
            Code::Denied,
            format!("{} owns {seq}", hypothesis.owner),
            "give evidence, with incident.evidence",
        )
        .into());
    }
    let grounds = match status {
        Finding::Open => None,
        Finding::Supported => Some(&hypothesis.supporting),
        Finding::Refuted => Some(&hypothesis.opposing),
    };
    if grounds.is_some_and(Vec::is_empty) {
        return Err(Refusal::invalid(
            format!("no evidence on {seq} is on that side"),
            "post it first, with incident.evidence",
        )
        .into());
    }
    new.facts.add(IncidentFact::Weighed { incident: group, hypothesis: seq, status });
    for evidence in grounds.into_iter().flatten() {
        new.derive_from(*evidence);
    }
    new.mail(
        cx.get::<Groups>().get(group).into_iter().flat_map(|group| group.members.keys().cloned()),
        Rank::Addressed,
    );
    Ok(Effects::accept(new))
}

/// The hypothesis that a draft names, and its incident. The draft goes to that room.
fn follow_hypothesis<'a>(
    cx: &'a Context<'_>,
    new: &mut PendingEvent,
    seq: Seq,
) -> Result<(Seq, &'a Hypothesis), Stop> {
    // A hypothesis is posted in its incident's room.
    let group = cx.cited(&new.from, seq)?.event.room.as_group().unwrap_or_default();
    let is_in = cx.reader(&new.from)?.viewer.is_in(&Room::of_group(group));
    let found =
        cx.get::<Incidents>().get(group).and_then(|incident| incident.hypotheses.get(&seq)).filter(|_| is_in);
    let missing = || {
        Refusal::invalid(
            format!("{seq} is not a hypothesis of an open incident of yours"),
            "give the seq of an incident.hypothesis",
        )
    };
    new.set("hypothesis", seq);
    new.derive_from(seq);
    new.room = Room::of_group(group);

    Ok((group, found.ok_or_else(missing)?))
}

pub(super) fn incident_of<'a>(cx: &'a Context<'_>, seq: Seq) -> Result<&'a Incident, Refusal> {
    cx.get::<Incidents>().get(seq).ok_or_else(|| {
        Refusal::invalid(
            format!("the group {seq} is not an incident"),
            "post a claim, or open one with incident.open",
        )
    })
}
