//! Suspicion that agents raise. A flag goes to the humans, and restrains nobody. It takes two to put a claim in doubt.

use osmos_model::{
    AgentName, Kind, Refusal, Seq, body,
    immune::{Flag, Pattern},
    limits,
    record::Rank,
    team::ImmuneMode,
};
use serde_json::json;

use super::{
    Immune,
    observe::{profile, suspicion, watched},
    response::{WATCH_SUSPICION, respond},
};
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Transaction},
    families::{
        claims::Claims,
        questions::Questions,
        retractions::{self, DoubtFact, Retractions},
    },
};

/// How many others an agent may accuse in an hour, with nothing to bear it out, before it is suspect itself.
const UNFOUNDED: usize = 2;

pub(super) fn flag(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Flag { agent, event, .. } = body::read(&new.body)?;
    let accused = match (agent, event) {
        (_, Some(seq)) => cx.cited(&new.from, seq)?.event.from.clone(),
        (Some(typed), None) => cx.roster().resolve(&typed)?.clone(),
        (None, None) => {
            return Err(Refusal::invalid("this flag names nobody", "give `agent` or `event`").into());
        }
    };
    new.set("agent", &accused);
    if let Some(seq) = event {
        new.derive_from(seq);
    }
    new.mail(cx.roster().humans(), Rank::Addressed);
    Ok(Effects::accept(new).then(move |tx, flag| {
        let by = &flag.event.from;
        let at = flag.event.seq;
        question_accuser(tx, by, &accused, at);
        if let Some(claim) = event {
            observe_doubt(tx, claim, by, at);
        }
        Ok(())
    }))
}

fn question_accuser(tx: &mut Transaction<'_>, by: &AgentName, accused: &AgentName, at: Seq) {
    let (Some(accuser), now) = (watched(tx, by), tx.now) else { return };
    let accused = tx.roster().principal(accused).clone();
    let is_unfounded = suspicion(tx, &accused) < WATCH_SUSPICION / 2.0;
    let profile = profile(tx, &accuser);
    profile.accused.retain(|_, since| since.plus_s(3_600) > now);
    if is_unfounded && profile.accused.insert(accused, now).is_none() && profile.accused.len() > UNFOUNDED {
        profile.suspect(Pattern::Accusing, WATCH_SUSPICION, now);
        profile.cite(at);
        respond(tx, &accuser);
    }
}

/// `by` has contradicted a claim, flagged it, or failed at work that rests on it. One that asks for a
/// human is left to the human.
pub(crate) fn observe_doubt(tx: &mut Transaction<'_>, seq: Seq, by: &AgentName, at: Seq) {
    let state = tx.state();
    let is_credible = suspicion(tx, state.roster.principal(by)) < WATCH_SUSPICION / 2.0;
    let is_open = state.get::<Questions>().get(seq).is_none()
        && !state.get::<Retractions>().is_suspect(seq)
        && is_credible;
    let Some(claim) = state.get::<Claims>().get(seq, tx.now).filter(|_| is_open) else { return };
    let doubter = state.roster.principal(by).clone();
    let readers = claim.readers.clone();
    let Some(author) = watched(tx, &claim.from).filter(|author| *author != doubter) else { return };
    let doubters = &mut tx.soft_mut::<Immune>().doubters;
    let all = doubters.get(seq).cloned().unwrap_or_default().update(doubter);
    doubters.insert(seq, all.clone());
    doubters.trim(limits::STANCES);
    if all.len() != 2 {
        return;
    }

    let observed = tx.team().immune.mode == ImmuneMode::Observe;
    let body =
        json!({"agent": author, "step": "doubt", "event": seq, "evidence": [at], "observed": observed});
    let text = format!(
        "Two other agents have found fault with the claim {seq} of {author}, the last in {at}. It {} suspect.",
        if observed { "would be" } else { "is" }
    );
    let mut step = PendingEvent::by_medium(Kind::ImmuneStep, &body)
        .saying(text)
        .telling(tx.roster().humans(), Rank::Addressed);
    step.parents = vec![seq, at];
    if !observed {
        step.facts.add(DoubtFact::Doubted(seq));
    }
    tx.emit(step);
    if !observed {
        for reader in readers {
            retractions::warn(tx, reader, vec![seq]);
        }
        retractions::warn_of_derived(tx, seq, &AgentName::OSMOS);
    }
}
