//! The graded response. Each step is an event with its evidence, wears off, and can be undone.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::word,
    body,
    immune::{Clear, Pattern, Step, Stepped},
    medium::Reopening,
    record::Rank,
    team::ImmuneMode,
    text::listed,
};

use super::{
    Immune, ImmuneFact,
    observe::{profile, watched},
};
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Transaction, wording::least},
    families::{
        claims::Claims,
        questions::Questions,
        retractions::DoubtFact,
        tasks::{self, Tasks},
    },
};

/// The suspicion at which the humans are told, and the proof at which an agent is first restrained.
pub(super) const WATCH_SUSPICION: f64 = 1.0;
pub(super) const THROTTLE_PROOF: f64 = 2.5;
/// Each step, the proof at which it is taken, and the seconds that it lasts.
const STEPS: [(Step, f64, u64); 4] = [
    (Step::Watch, 0.0, 600),
    (Step::Throttle, 2.0, 300),
    (Step::Hold, 4.0, 900),
    (Step::Quarantine, 7.0, 1_800),
];
/// The humans are told of one agent's pattern once in this time, since it may be that agent's honest work.
const REPORT_S: u64 = 86_400;

/// Under a throttle so many drafts pass at once. With this half-life of their use, about one passes in ten seconds.
const ALLOWANCE: f64 = 3.0;
const ALLOWANCE_HALF_LIFE_S: f64 = 17.0;
const THROTTLE_WAIT_S: u64 = 10;
/// Drafts that a held agent may have before the humans, and the proof that each further one adds.
const HELD_DRAFTS: usize = 4;
const FOR_INSISTING: f64 = 0.3;
/// The phrases by which a text is remembered.
const SIGNATURE: usize = 24;

/// The agent whose step applies to a draft, with that step and its event.
fn step_on(cx: &Context<'_>, new: &PendingEvent) -> Option<(AgentName, Step, Seq)> {
    let agent = watched(cx, &new.from)?;
    let (seq, step) = cx.get::<Immune>().enforced_on(&agent)?;
    let is_enforced = cx.team().immune.mode == ImmuneMode::Enforce;
    (is_enforced && !passes(cx, new, step)).then_some((agent, step, seq))
}

/// Whether a human has to review a draft, because its sender is held.
pub(crate) fn is_held(cx: &Context<'_>, new: &PendingEvent) -> bool {
    step_on(cx, new).is_some_and(|(_, step, _)| step == Step::Hold)
}

/// Refuses a draft that its sender's step doesn't allow.
pub(super) fn screen(tx: &mut Transaction<'_>, new: &PendingEvent) -> Result<(), Stop> {
    let Some((agent, step, seq)) = step_on(tx, new) else { return Ok(()) };
    let mut refusal = match step {
        Step::Free | Step::Watch => return Ok(()),
        Step::Throttle => {
            let now = tx.now;
            if profile(tx, &agent).allowance.add(1.0, now, ALLOWANCE_HALF_LIFE_S) <= ALLOWANCE {
                return Ok(());
            }
            let detail = format!("you keep repeating yourself, so you are being slowed, under {seq}");
            let mut refusal =
                Refusal::new(Code::Throttled, detail, "wait ten seconds, and post only what is new");
            refusal.facts.until = Some(tx.wall_now().plus_s(THROTTLE_WAIT_S));
            refusal
        }
        Step::Hold if tx.get::<Questions>().unapproved(&new.from).count() < HELD_DRAFTS => {
            return Ok(());
        }
        Step::Hold => {
            let detail = format!("you are held for review, under {seq}, and have drafts waiting");
            Refusal::new(Code::Throttled, detail, "wait for a human")
        }
        Step::Quarantine => {
            let detail = format!("you are in quarantine, under {seq}");
            Refusal::new(Code::Denied, detail, "stop; it wears off, and a human can end it")
        }
    };
    refusal.facts.event = Some(seq);
    if step == Step::Hold {
        return Err(Stop::with_sequel(refusal, move |tx, _| observe_insistence(tx, &agent)));
    }
    Err(refusal.into())
}

/// Whether a draft gets through a step untouched.
fn passes(cx: &Context<'_>, new: &PendingEvent, step: Step) -> bool {
    let kind = new.r#type.kind();
    let is_to_humans = !new.to.is_empty() && new.to.iter().all(|agent| cx.roster().is_human(agent));
    if new.needs_human || kind == Kind::IncidentAlert || (is_to_humans && kind.is_report()) {
        return true;
    }
    if step == Step::Quarantine {
        return matches!(
            kind,
            Kind::TaskRelease | Kind::IntentRelease | Kind::Retract | Kind::Usage | Kind::AgentResult
        );
    }
    // A call's intent has been screened already.
    let is_under_intent = kind == Kind::AgentCall && new.body.get("intent").is_some_and(|it| it.is_u64());
    kind.winds_down() || is_under_intent
}

/// An agent that is held for review has gone on posting.
fn observe_insistence(tx: &mut Transaction<'_>, agent: &AgentName) {
    let now = tx.now;
    profile(tx, agent).prove(FOR_INSISTING, now);
    respond(tx, agent);
}

/// Takes the step that an agent's profile calls for, if that is further than it has gone.
pub(super) fn respond(tx: &mut Transaction<'_>, agent: &AgentName) {
    let now = tx.now;
    let current = tx.get::<Immune>().step_of(agent).unwrap_or_default();
    let profile = profile(tx, agent);
    let proof = profile.proof(now);
    let step = STEPS.into_iter().rfind(|(_, from, _)| proof >= *from).map_or(Step::Watch, |(step, ..)| step);
    let pattern = if step > Step::Watch { Pattern::Loop } else { profile.pattern };
    let is_news = profile.reported.get(&pattern).is_none_or(|at| at.plus_s(REPORT_S) <= now);
    let is_due = if step == Step::Watch {
        current <= step && is_news && profile.suspicion(now) >= WATCH_SUSPICION
    } else {
        current < step
    };
    if !is_due {
        return;
    }
    profile.reported.insert(pattern, now);
    let evidence = Vec::from(profile.evidence.clone());
    let signature = least(profile.phrases.iter().copied(), SIGNATURE);

    let mut cause = describe(pattern).to_owned();
    if !evidence.is_empty() {
        cause += &format!(", as in {}", listed(&evidence));
    }
    if step == Step::Watch {
        cause += &format!(". Nothing of its is refused; `osmos halt --agent {agent}` stops it");
    }
    let mut new = step_event(tx, agent, step, pattern, evidence, &cause);
    if step > Step::Watch
        && current <= Step::Watch
        && !tx.get::<Immune>().memory.knows(signature.iter().copied(), now)
    {
        new.facts.add(ImmuneFact::Remembered { agent: agent.clone(), phrases: signature });
    }
    tx.emit(new);
    if tx.get::<Immune>().enforced_on(agent).is_some_and(|(_, step)| step == Step::Quarantine) {
        reopen_tasks_of(tx, agent);
    }
}

fn reopen_tasks_of(tx: &mut Transaction<'_>, agent: &AgentName) {
    let state = tx.state();
    let names = state.roster.subagents(agent).chain([agent]);
    let held: Vec<_> =
        names.flat_map(|name| state.get::<Tasks>().held_by(name).map(|(seq, _)| seq)).collect();
    for task in held {
        tasks::lose_holder(tx, task, Reopening::Quarantined);
    }
}

pub(super) fn wear_off(tx: &mut Transaction<'_>, seq: Seq) {
    let Some(last) = tx.get::<Immune>().steps.get(seq).cloned() else {
        return tx.forget_timer(seq);
    };
    let step = STEPS.into_iter().map(|(step, ..)| step).rfind(|step| *step < last.step).unwrap_or_default();
    let mut new = step_event(tx, &last.agent, step, last.pattern, vec![seq], &format!("{seq} has worn off"));
    // The end of a restraint is news only to the agent.
    if step <= Step::Watch {
        new.to.clear();
        new.core.mail.clear();
    }
    if last.step > Step::Watch && !last.is_observed {
        new.tell(last.agent, Rank::Addressed);
    }
    tx.emit(new);
}

fn step_event(
    cx: &Context<'_>,
    agent: &AgentName,
    step: Step,
    pattern: Pattern,
    evidence: Vec<Seq>,
    cause: &str,
) -> PendingEvent {
    let state = cx.state();
    let observed = cx.team().immune.mode != ImmuneMode::Enforce;
    let verb = if observed { "would be" } else { "is" };
    let standing = if step == Step::Free { "free".into() } else { format!("under {}", word(&step)) };
    let stepped = Stepped { agent: agent.clone(), step, pattern, evidence, observed };
    let mut new = PendingEvent::by_medium(Kind::ImmuneStep, &stepped)
        .saying(format!("{agent} {verb} {standing}: {cause}."));
    new = new.telling(state.roster.humans(), Rank::Addressed);
    if step > Step::Watch && !observed {
        new.tell(agent.clone(), Rank::Urgent);
    }
    let lasts_s = STEPS.into_iter().find(|(other, ..)| *other == step).map(|(.., lasts_s)| lasts_s);
    new.stating(ImmuneFact::Stepped { agent: agent.clone(), step, pattern, is_observed: observed, lasts_s })
}

/// What the agent does from now on is learned afresh, so a change of habit that a human accepts is no drift.
pub(super) fn clear(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    match body::read(&new.body)? {
        Clear { agent: Some(typed), event: None } => {
            let agent = cx.principal_named(&typed)?;
            let responses = cx.get::<Immune>();
            let cells = responses.memory.of(&agent);
            let step = responses.of(&agent).map(|(seq, _)| seq);
            new.facts.add(ImmuneFact::Cleared(step.into_iter().chain(cells).collect()));
            new.set("agent", &agent);
            new.return_to(&agent);
            Ok(Effects::accept_checked(new).then(move |tx, _| {
                let senses = tx.soft_mut::<Immune>();
                senses.profiles.remove(&agent);
                senses.copied_texts = Default::default();
                Ok(())
            }))
        }
        Clear { agent: None, event: Some(claim) } if cx.get::<Claims>().get(claim, cx.now).is_some() => {
            cx.cited(&new.from, claim)?;
            new.facts.add(DoubtFact::Cleared(claim));
            Ok(Effects::accept_checked(new))
        }
        Clear { .. } => Err(Refusal::invalid(
            "this doesn't say what to clear",
            "give `agent`, or in `event` a live claim",
        )
        .into()),
    }
}

fn describe(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::Flood => "it posts far more than is usual for it",
        Pattern::Loop => "it keeps repeating itself",
        Pattern::Copying => "it has started or passed on a text that spreads from agent to agent",
        Pattern::Drift => "its sizes, types or partners have moved away from its usual ones",
        Pattern::Refusals => "it keeps posting what it may not",
        Pattern::Failures => "it has begun to fail at everyone's tasks",
        Pattern::Accusing => "it accuses many agents that nothing else points to",
        Pattern::Accused => "another agent has flagged it",
        Pattern::Contact => "it has been in touch with a suspect agent",
    }
}
