//! Withdrawing a claim or a constraint, and warning those who have relied on it.

use std::collections::BTreeMap;

use osmos_model::{
    AgentName, Code, Event, Kind, Refusal, Seq, body, medium::Notice, record::Rank, text::listed,
};

use super::Retractions;
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Transaction},
    families::{
        claims::{ClaimFact, Claims},
        constraints::{ConstraintFact, Constraints},
        tasks::Tasks,
    },
};

/// How many of its suspect events one notice names. Each is marked wherever it is read.
const NAMED: usize = 20;

pub(super) fn retract(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Retract { event: seq, .. } = body::read(&new.body)?;
    let cited = cx.cited(&new.from, seq)?;
    if cited.event.from != new.from && !cx.roster().is_human(&new.from) {
        let hint = "post a claim of your own, with it in `disputes`";
        return Err(Refusal::new(
            Code::Denied,
            format!("{seq} is {}'s {}", cited.event.from, cited.event.r#type),
            hint,
        )
        .into());
    }
    new.set("event", seq);
    new.follow(seq, &cited.event.room);
    withdraw(cx, new, &cited.event)
}

/// Posts `new`, which ends a claim or a constraint, and tells all who may have relied on that.
pub(crate) fn withdraw(cx: &Context<'_>, mut new: PendingEvent, withdrawn: &Event) -> Result<Effects, Stop> {
    let seq = withdrawn.seq;
    if cx.get::<Constraints>().get(seq, cx.now).is_some() {
        return Ok(Effects::accept(new.stating(ConstraintFact::Ended(seq))));
    }
    let told = match cx.get::<Claims>().get(seq, cx.now) {
        Some(claim) => {
            let readers = claim.readers.iter().chain([&claim.from]);
            readers
                .filter(|agent| **agent != new.from && cx.can_read(agent, &claim.heading()))
                .cloned()
                .collect()
        }
        // It has expired or been superseded, and what was built on it stands.
        None if withdrawn.kind() == Kind::Claim && cx.get::<Retractions>().is_relied_on(seq) => Vec::new(),
        None => {
            let hint = "name a claim that has not been retracted, and that is live or has been built on";
            return Err(Refusal::invalid(format!("{seq} is not a live claim"), hint).into());
        }
    };
    new.core.outcome_of = Some(seq);
    new.facts.add(ClaimFact::Retracted(seq));

    Ok(Effects::accept(new).then(move |tx, retraction| {
        let by = &retraction.event.from;
        let at = retraction.event.seq;
        let text = format!("{by} retracted the claim {seq}, in {at}. Don't rely on it.");
        tx.notify(told, Rank::Addressed, &Notice::Retracted { event: seq }, text);
        warn_of_derived(tx, seq, by);
        Ok(())
    }))
}

/// Tells each agent which of the events that it has read rest on `claim`. That names nothing which
/// it has not been shown, so no closed room gives anything away.
pub(crate) fn warn_of_derived(tx: &mut Transaction<'_>, claim: Seq, except: &AgentName) {
    let reliance = tx.get::<Retractions>();
    let mut read = BTreeMap::<_, Vec<_>>::new();
    for (seq, derived) in reliance.derived.rows(reliance.resting_on(claim)) {
        let holder = tx
            .get::<Tasks>()
            .get(seq)
            .and_then(|task| task.holder())
            .filter(|holder| !derived.readers.contains(*holder));
        for agent in derived.readers.iter().chain(holder).filter(|agent| *agent != except) {
            read.entry(agent.clone()).or_default().push(seq);
        }
    }
    for (agent, events) in read {
        warn(tx, agent, events);
    }
}

pub(crate) fn warn(tx: &mut Transaction<'_>, agent: AgentName, events: Vec<Seq>) {
    if tx.roster().get(&agent).is_some()
        && let Some(notice) = warning(agent, events)
    {
        tx.emit(notice);
    }
}

/// Tells `agent` not to rely on `events`, if there are any.
pub(super) fn warning(agent: AgentName, mut events: Vec<Seq>) -> Option<PendingEvent> {
    if events.is_empty() {
        return None;
    }
    let more =
        if events.len() > NAMED { format!(" and {} more", events.len() - NAMED) } else { String::new() };
    events.truncate(NAMED);
    let text =
        format!("Don't rely on {}{more}: a claim behind that is retracted or in doubt.", listed(&events));
    Some(PendingEvent::notice(&Notice::Suspect { events }, text).telling([agent], Rank::Addressed))
}
