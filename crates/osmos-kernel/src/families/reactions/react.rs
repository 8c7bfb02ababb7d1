//! From a cause to tasks: matching, waiting for the rest, counting the round, and firing or failing.

use std::{collections::BTreeSet, sync::Arc};

use osmos_model::{
    AgentName, Code, Digest, Kind, Refusal, Seq,
    api::Outcome,
    limits,
    medium::{Matched, Signal, Signalled, Subject},
    record::{Rank, Source},
    team::Reaction,
    text::counted,
};
use serde_json::{Value, json};

use super::{
    ReactionFact, Reactions,
    phases::phased_goal,
    quorum::{self, sources_of},
    rights::{as_seen_for, check_proposers_rights},
    scope::Scope,
};
use crate::{
    core::{Context, Logged, PendingEvent, Stop, Transaction},
    families::{
        artifacts::{ArtifactFact, Artifacts},
        claims::Claims,
        retractions::Retractions,
        tasks::{self, Origin, Tasks},
    },
};

/// One reaction, on one subject.
struct Case<'a> {
    reaction: &'a Reaction,
    subject: Subject,
    /// The root that its tasks go under.
    root: Option<Seq>,
}

/// Only a lookup can stop this. A reaction that is refused is recorded, and its cause still commits.
pub(super) fn react_to(tx: &mut Transaction<'_>, cause: &Arc<Logged>, root: Option<Seq>) -> Result<(), Stop> {
    let rules = tx.rules().clone();
    for (name, reaction) in &rules.team.reactions {
        // Its failure is on record. Were it recorded for each task of the cascade, the cap would bound nothing.
        if tx.cascade.depth > 1 && tx.cascade.capped.contains(name) {
            continue;
        }
        let Some(cause) = &as_seen_for(tx, name, cause) else { continue };
        if cause.event.kind() == Kind::ProtocolPhase && cause.event.text("phase") == reaction.phase.as_deref()
        {
            begin_phase(tx, name, reaction, cause)?;
        }
        let mut scope = Scope::new(tx, cause).of(name);
        let mut triggers = Vec::new();
        for (index, trigger) in reaction.when.iter().enumerate() {
            triggers.extend(scope.matches(trigger)?.then_some(index));
        }
        if triggers.is_empty() {
            continue;
        }
        let Some(case) = case(tx, name, reaction, cause, root)? else { continue };
        if reaction.when.len() == 1 && reaction.quorum.is_none() && is_in_phase(tx, &case) {
            fire(tx, &case, cause, &[])?;
        } else {
            record_signal(tx, &case, cause, &triggers)?;
            fire_if_complete(tx, &case)?;
        }
    }
    Ok(())
}

fn begin_phase(
    tx: &mut Transaction<'_>,
    name: &str,
    reaction: &Reaction,
    phase: &Arc<Logged>,
) -> Result<(), Stop> {
    let goal = phase.event.cites("task").unwrap_or_default();
    let case = |subject| Case { reaction, subject, root: Some(goal) };
    if reaction.when.is_empty() {
        return fire(
            tx,
            &case(Subject { goal, reaction: name.to_owned(), same: Digest::default() }),
            phase,
            &[],
        );
    }
    let waiting: Vec<_> =
        tx.get::<Reactions>().of_goal(goal).filter(|subject| subject.reaction == name).cloned().collect();
    waiting.into_iter().try_for_each(|subject| fire_if_complete(tx, &case(subject)))
}

/// `None` if the reaction is for a phase that no goal has ahead of it.
fn case<'a>(
    cx: &Context<'_>,
    name: &str,
    reaction: &'a Reaction,
    cause: &Arc<Logged>,
    mut root: Option<Seq>,
) -> Result<Option<Case<'a>>, Stop> {
    let tasks = cx.get::<Tasks>();
    let phases = &cx.team().phases;
    if let Some(phase) = &reaction.phase {
        let place = |phase: &String| phases.iter().position(|other| other == phase);
        let Some((goal, _)) = phased_goal(cx, root).filter(|(_, current)| place(current) <= place(phase))
        else {
            return Ok(None);
        };
        root = Some(goal);
    }
    // Signals come from anywhere, so a quorum is not kept apart by goal unless it is for a phase.
    let is_goal =
        |root: &Seq| tasks.goals().any(|(goal, task)| goal == *root && cx.roster().is_human(&task.maker));
    let goal = root
        .filter(is_goal)
        .filter(|_| reaction.quorum.is_none() || reaction.phase.is_some())
        .unwrap_or_default();

    let mut scope = Scope::new(cx, cause).of(name);
    let mut values = Vec::new();
    for path in reaction.same() {
        let mut value = scope.find(path)?.map(|found| found.value).unwrap_or_default();
        if let Some(items) = value.as_array_mut() {
            items.sort_by_key(Value::to_string);
        }
        values.push(value.to_string().to_lowercase());
    }
    let same = cx.state().secret.keyed(&values.iter().map(String::as_bytes).collect::<Vec<_>>());
    Ok(Some(Case { reaction, subject: Subject { goal, reaction: name.to_owned(), same }, root }))
}

fn is_in_phase(cx: &Context<'_>, case: &Case<'_>) -> bool {
    let current = cx.get::<Tasks>().get(case.subject.goal).and_then(|goal| goal.phase());
    case.reaction.phase.is_none() || case.reaction.phase.as_ref() == current
}

/// A claim that has ended, or an approval of a version that has been replaced, no longer counts.
fn stands(cx: &Context<'_>, case: &Case<'_>, signal: &Signal) -> bool {
    let is_recent =
        case.reaction.quorum.as_ref().is_none_or(|quorum| signal.time.plus_s(quorum.window_s) >= cx.now);
    let is_member = signal.agent == AgentName::OSMOS || cx.roster().get(&signal.agent).is_some();
    let kind = signal.r#type.kind();
    let has_lapsed = kind == Kind::Claim && cx.get::<Claims>().get(signal.event, cx.now).is_none();
    let is_withdrawn = kind == Kind::ArtifactApproved
        && signal.version.is_some_and(|version| !cx.get::<Artifacts>().upholds(version, signal.event));
    is_recent
        && (is_member || case.reaction.quorum.is_none())
        && !cx.get::<Retractions>().is_suspect(signal.event)
        && !has_lapsed
        && !is_withdrawn
}

fn record_signal(
    tx: &mut Transaction<'_>,
    case: &Case<'_>,
    cause: &Logged,
    triggers: &[usize],
) -> Result<(), Stop> {
    let watch = tx.get::<Reactions>().get(&case.subject);
    let event = &cause.event;
    let quorum = case.reaction.quorum.as_ref();
    let is_met =
        |trigger: &&usize| watch.signals.iter().any(|it| it.trigger == **trigger && stands(tx, case, it));
    let signal = Signal {
        event: event.seq,
        r#type: event.r#type.clone(),
        time: tx.now,
        version: ArtifactFact::judged_in(&cause.facts),
        trigger: *triggers.iter().find(|trigger| !is_met(trigger)).unwrap_or(&triggers[0]),
        agent: tx.roster().principal(&event.from).clone(),
        sources: if quorum.is_some() { sources_of(tx, cause)? } else { BTreeSet::new() },
    };
    let is_replaced = |old: &Signal| match quorum {
        Some(_) => old.agent == signal.agent,
        None => case.reaction.when.len() > 1 && old.trigger == signal.trigger,
    };
    let drops = watch
        .signals
        .iter()
        .filter(|old| is_replaced(old) || !stands(tx, case, old))
        .map(|old| old.event)
        .collect();
    let unlatches = quorum.is_none_or(|quorum| watch.last_signal.plus_s(quorum.window_s) < tx.now);
    tx.emit(PendingEvent::by_medium(
        Kind::ProtocolSignal,
        &Signalled { subject: case.subject.clone(), signal, drops, unlatches },
    ));
    Ok(())
}

fn fire_if_complete(tx: &mut Transaction<'_>, case: &Case<'_>) -> Result<(), Stop> {
    let watch = tx.get::<Reactions>().get(&case.subject);
    let signals: Vec<_> = watch.signals.iter().filter(|signal| stands(tx, case, signal)).collect();
    let events = || signals.iter().map(|signal| signal.event);
    let rounds: Vec<Vec<Seq>> = match (&case.reaction.quorum, case.reaction.when.len()) {
        _ if watch.is_latched || !is_in_phase(tx, case) => Vec::new(),
        (Some(quorum), _) => quorum::reached(quorum, signals.clone(), tx.now).into_iter().collect(),
        (None, 1) => events().map(|event| vec![event]).collect(),
        (None, triggers) => (signals.len() == triggers).then(|| events().collect()).into_iter().collect(),
    };
    tx.history.require_events(
        rounds.iter().filter_map(|round| round.last().copied()).filter(|seq| *seq <= tx.base_head()),
    )?;
    for round in rounds {
        let last = round.last().map(|last| tx.event(*last)).transpose()?.flatten();
        if let Some(last) = last.and_then(|last| as_seen_for(tx, &case.subject.reaction, &last)) {
            fire(tx, case, &last, &round)?;
        }
    }
    Ok(())
}

/// Makes all of the reaction's tasks or none. Its paths start at `cause`, the last of its `signals`.
fn fire(tx: &mut Transaction<'_>, case: &Case<'_>, cause: &Arc<Logged>, signals: &[Seq]) -> Result<(), Stop> {
    let reaction = case.reaction;
    let rounds = tx.get::<Reactions>().get(&case.subject).rounds;
    if reaction.rounds.is_some() || !signals.is_empty() {
        let matched = Matched {
            subject: case.subject.clone(),
            drops: signals.to_vec(),
            latches: reaction.quorum.is_some(),
        };
        tx.emit(PendingEvent::by_medium(Kind::ProtocolMatched, &matched));
    }
    if let Some(cap) = reaction.rounds.filter(|cap| rounds >= *cap) {
        let refusal = Refusal::new(
            Code::Throttled,
            format!("it has had its {} on this subject", counted(cap as usize, "round")),
            "the cap is its `rounds`",
        );
        record_failure(tx, case, cause, &refusal, Vec::new(), rounds == cap);
        return Ok(());
    }

    let mut scope = Scope::new(tx, cause).of(&case.subject.reaction);
    let tasks = scope.tasks(&reaction.task, reaction.each.as_deref());
    let touched = scope.touched;
    let before = tx.savepoint();
    match tasks.and_then(|tasks| offer_all(tx, case, tasks, signals, cause.event.seq)) {
        Err(Stop::Refused(refusal, _)) => {
            tx.return_to(before);
            if tx.cascade.made > limits::REACTION_TASKS || tx.cascade.bytes.get() > limits::TEMPLATE_BYTES {
                tx.cascade_mut().capped.insert(case.subject.reaction.clone());
            }
            record_failure(tx, case, cause, &refusal, touched, true);
            Ok(())
        }
        settled => settled,
    }
}

fn offer_all(
    tx: &mut Transaction<'_>,
    case: &Case<'_>,
    tasks: Vec<PendingEvent>,
    signals: &[Seq],
    cause: Seq,
) -> Result<(), Stop> {
    tx.cascade_mut().made += tasks.len();
    if tx.cascade.depth > limits::REACTION_DEPTH || tx.cascade.made > limits::REACTION_TASKS {
        let hint = "a reaction may be feeding itself; `osmos check` finds loops";
        return Err(Refusal::new(Code::Throttled, "one request has set off too many reactions", hint).into());
    }
    for mut task in tasks {
        task.set("reaction", &case.subject.reaction);
        for signal in signals.iter().chain([&cause]) {
            task.derive_from(*signal);
        }
        task.facts.add(ReactionFact::Fired(case.subject.reaction.clone()));
        check_proposers_rights(tx, &case.subject.reaction, &task)?;
        tx.carry_out(tasks::offer_from(tx, task, Origin { root: case.root, ..Origin::default() })?)?;
    }
    Ok(())
}

/// A goal in phases fails with its reaction, or it would end as done with that work missing.
fn record_failure(
    tx: &mut Transaction<'_>,
    case: &Case<'_>,
    cause: &Logged,
    refusal: &Refusal,
    mut touched: Vec<Source>,
    is_news: bool,
) {
    let name = &case.subject.reaction;
    let outcome = if refusal.code == Code::Throttled { "capped" } else { "failed" };
    let mut new = PendingEvent::by_medium(
        Kind::ProtocolFailed,
        &json!({"reaction": name, "outcome": outcome, "event": cause.event.seq}),
    )
    .telling(tx.roster().humans().filter(|_| is_news), Rank::Addressed);
    touched.dedup();
    new.write("cause", &format!("{}; {}", refusal.detail, refusal.hint), touched);
    new.follow(cause.event.seq, &cause.event.room);
    let failure = tx.emit(new).event.seq;
    if case.reaction.phase.is_some() {
        tasks::close_task(
            tx,
            case.subject.goal,
            Outcome::Failed,
            &format!("the reaction {name} could not make its tasks, as {failure} says"),
        );
    }
}
