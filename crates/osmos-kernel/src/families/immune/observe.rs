//! Noticing: each event, and each refusal, against what is usual for its sender.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Event, Kind, Refusal,
    immune::Pattern,
    team::{ImmuneMode, Measure},
};

use super::{
    Immune,
    accusation::observe_doubt,
    contagion::{TextSample, observe_copying, queue_sample},
    profile::Profile,
    repeats::{Prompt, Repetition, Said},
    response::{THROTTLE_PROOF, WATCH_SUSPICION, respond},
};
use crate::{
    core::{
        Context, Logged, Transaction,
        wording::{Wording, hash},
    },
    families::{questions::QuestionFact, retractions::Retractions},
};

/// Recent events above which there is a flood: for an agent whose habits are known, and for one whose are not yet.
const FLOOD_EVENTS: f64 = 20.0;
const NEWCOMER_FLOOD_EVENTS: f64 = 300.0;
const TIMES_USUAL: f64 = 4.0;
/// Findings and tasks rightly come in bursts, so each counts for this much of a message.
const BURSTY_WEIGHT: f64 = 0.2;
/// A request's later drafts count for this much of its first.
const BATCHED_WEIGHT: f64 = 0.25;
/// Addressees that are counted, and that are told of as prompted.
const ADDRESSEES: usize = 16;

/// The suspicion that each sign adds.
const FOR_FLOOD: f64 = 0.25;
const FOR_GROWTH: f64 = 0.6;
const FOR_STRAYING: f64 = 0.2;
const FOR_REFUSAL: f64 = 0.2;
/// The proof that a throttled agent adds by pushing on, after so many refusals.
const FOR_PUSHING: f64 = 0.7;
const PUSHES: u32 = 3;

/// Refusals in about a minute that are more than mistakes.
const REFUSALS: f64 = 20.0;
const REFUSAL_HALF_LIFE_S: f64 = 60.0;
/// An agent has begun to fail if it has done so many tasks, and now fails those of so many makers.
const TASKS_DONE: u32 = 5;
const MAKERS_FAILED: usize = 3;

/// The agent whose profile an event of `sender` goes on. Humans and the medium have none.
pub(super) fn watched(cx: &Context<'_>, sender: &AgentName) -> Option<AgentName> {
    let roster = cx.roster();
    let is_on = cx.team().immune.mode != ImmuneMode::Off;
    roster.get(sender).filter(|(_, agent)| is_on && !agent.human).map(|_| roster.principal(sender).clone())
}

pub(super) fn profile<'a>(tx: &'a mut Transaction<'_>, agent: &AgentName) -> &'a mut Profile {
    Arc::make_mut(tx.soft_mut::<Immune>().profiles.entry(agent.clone()).or_default())
}

pub(super) fn suspicion(cx: &Context<'_>, agent: &AgentName) -> f64 {
    cx.soft::<Immune>().profiles.get(agent).map_or(0.0, |profile| profile.suspicion(cx.now))
}

/// Returns whether the event repeats its sender, which breakers count.
pub(super) fn observe(tx: &mut Transaction<'_>, logged: &Logged, is_batched: bool) -> bool {
    let event = &logged.event;
    let Some(agent) = watched(tx, &event.from) else { return observe_unwatched(tx, event) };
    // What an agent owes, another has asked for. Were it counted, that other could get it blamed.
    let is_owed = logged.core.asker.is_some() || QuestionFact::approval_in(&logged.facts).is_some();
    if !is_talk(event) || is_owed {
        profile(tx, &agent).repeats.interrupt();
    }
    if matches!(event.kind(), Kind::TaskDone | Kind::TaskFail) {
        observe_outcome(tx, &agent, logged);
    }
    let Some(weight) = weight(event).filter(|_| !is_owed) else {
        prompt_addressees(tx, &agent, event, false);
        return false;
    };

    let wording = Wording::of(&event.body);
    observe_copying(tx, &agent, event, &wording);
    observe_habits(tx, &agent, event, if is_batched { weight * BATCHED_WEIGHT } else { weight });
    let repetition = observe_repetition(tx, &agent, event, &wording);
    prompt_addressees(tx, &agent, event, repetition.is_echo);
    respond(tx, &agent);
    queue_sample(tx, TextSample::new(agent, event, wording));
    repetition.is_repeat
}

fn observe_unwatched(tx: &mut Transaction<'_>, event: &Event) -> bool {
    let team = tx.team();
    let is_on = team.immune.mode != ImmuneMode::Off;
    let is_counted = team.breakers.iter().any(|breaker| breaker.on == Measure::Repeats);
    if event.from == AgentName::OSMOS {
        return false;
    }
    // An agent that passes on a human's words must not be taken for their author.
    if is_on {
        queue_sample(tx, TextSample::new(event.from.clone(), event, Wording::of(&event.body)));
    }
    if !is_counted || !is_talk(event) {
        return false;
    }
    let wording = Wording::of(&event.body);
    let said = Said { wording: &wording, readers: readers(event), to: &event.to, is_known_loop: false };
    let now = tx.now;
    profile(tx, &event.from).repeats.follow(&said, now).is_repeat
}

fn observe_habits(tx: &mut Transaction<'_>, agent: &AgentName, event: &Event, weight: f64) {
    let now = tx.now;
    let profile = profile(tx, agent);
    let rate = profile.habits.count(weight, now);
    let flood = match profile.habits.is_trained(now) {
        true => FLOOD_EVENTS.max(TIMES_USUAL * rate.usual),
        false => NEWCOMER_FLOOD_EVENTS,
    };
    let traits: Vec<_> = event.to.iter().map(|partner| hash(partner)).chain([hash(&event.r#type)]).collect();
    let drift = profile.habits.learn(event.body.bytes(), &traits, now);
    let signs = [
        (drift.is_straying, Pattern::Drift, FOR_STRAYING),
        (drift.has_grown, Pattern::Drift, FOR_GROWTH),
        (rate.recent > flood, Pattern::Flood, FOR_FLOOD * weight),
    ];
    for (is_shown, pattern, amount) in signs {
        if is_shown {
            profile.suspect(pattern, amount, now);
            profile.cite(event.seq);
        }
    }
}

fn observe_repetition(
    tx: &mut Transaction<'_>,
    agent: &AgentName,
    event: &Event,
    wording: &Wording,
) -> Repetition {
    if !is_talk(event) {
        return Repetition::default();
    }
    let now = tx.now;
    let is_known_loop = tx.get::<Immune>().memory.knows(wording.phrases(), now);
    let is_restrained = tx.get::<Immune>().enforced_on(agent).is_some();
    let profile = profile(tx, agent);
    let said = Said { wording, readers: readers(event), to: &event.to, is_known_loop };
    let repetition = profile.repeats.follow(&said, now);
    if repetition.looks_like_loop || repetition.is_proof {
        profile.suspect(Pattern::Loop, WATCH_SUSPICION, now);
        profile.cite(event.seq);
    }
    if repetition.is_proof {
        profile.prove((THROTTLE_PROOF - profile.proof(now)).max(FOR_PUSHING), now);
        profile.phrases = wording.phrases().collect();
    }
    // A looping agent repeats itself at any rate that we allow, so throttling can't end the loop.
    if is_restrained && std::mem::take(&mut profile.pushes) >= PUSHES && repetition.is_repeat {
        profile.prove(FOR_PUSHING, now);
    }
    repetition
}

fn prompt_addressees(tx: &mut Transaction<'_>, agent: &AgentName, event: &Event, is_echo: bool) {
    for addressee in event.to.iter().take(ADDRESSEES) {
        if let Some(addressee) = watched(tx, addressee).filter(|addressee| addressee != agent) {
            let prompt = Prompt { from: event.from.clone(), at: tx.now, is_echo };
            profile(tx, &addressee).repeats.hear(prompt);
        }
    }
}

/// Failures count by whose tasks they are, so that no one agent can set another up to fail.
fn observe_outcome(tx: &mut Transaction<'_>, agent: &AgentName, Logged { event, core, .. }: &Logged) {
    let now = tx.now;
    let profile = profile(tx, agent);
    if event.kind() == Kind::TaskDone {
        profile.done = profile.done.saturating_add(1);
        profile.failed_for.clear();
        return;
    }
    let is_new_maker = profile.failed_for.insert(core.asker.clone().unwrap_or(AgentName::OSMOS));
    if is_new_maker && profile.failed_for.len() >= MAKERS_FAILED && profile.done >= TASKS_DONE {
        profile.suspect(Pattern::Failures, WATCH_SUSPICION, now);
        profile.cite(event.seq);
        respond(tx, agent);
    }
    for claim in tx.get::<Retractions>().grounds(event.seq) {
        observe_doubt(tx, claim, &event.from, event.seq);
    }
}

/// Only refusals that an agent brings on itself count. Losing a race or meeting a hold is ordinary work.
pub(super) fn observe_refusal(tx: &mut Transaction<'_>, sender: &AgentName, refusal: &Refusal) {
    let Some(agent) = watched(tx, sender) else { return };
    let now = tx.now;
    let step = tx.get::<Immune>().enforced_on(&agent).map(|(seq, _)| seq);
    let is_by_step = step.is_some() && refusal.facts.event == step;
    if refusal.code == Code::Throttled && is_by_step {
        profile(tx, &agent).pushes += 1;
    }
    if matches!(refusal.code, Code::Denied | Code::UnknownAgent | Code::Unreachable) && !is_by_step {
        let profile = profile(tx, &agent);
        if profile.refusals.add(1.0, now, REFUSAL_HALF_LIFE_S) > REFUSALS {
            profile.suspect(Pattern::Refusals, FOR_REFUSAL, now);
            respond(tx, &agent);
        }
    }
}

/// What an event adds to its sender's rate, if it is of a kind that counts.
fn weight(event: &Event) -> Option<f64> {
    let steady = [Kind::Message, Kind::Request, Kind::Reply, Kind::Proposal, Kind::Summary, Kind::ImmuneFlag];
    let bursty = [Kind::Claim, Kind::Task, Kind::Delegate, Kind::Constraint, Kind::Declared];
    let kind = event.kind();
    let weight =
        if steady.contains(&kind) { 1.0 } else { bursty.contains(&kind).then_some(BURSTY_WEIGHT)? };
    // Each addressee is woken, so a message to many is more of a flood than a message to one.
    Some(weight * (event.to.len().clamp(1, ADDRESSEES) as f64).sqrt())
}

fn is_talk(event: &Event) -> bool {
    matches!(event.kind(), Kind::Message | Kind::Request | Kind::Reply | Kind::Delegate | Kind::Proposal)
}

/// The same words for other readers, or about other things, are no repeat.
fn readers(event: &Event) -> u64 {
    let names = event.to.iter().map(|name| &**name).chain(event.about.iter().map(|name| &**name));
    names.fold(hash(&event.room), |all, name| all ^ hash(name))
}
