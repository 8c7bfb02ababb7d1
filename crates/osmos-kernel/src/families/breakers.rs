//! Circuit breakers: they count, halt, probe and recover. The counts are soft, and only the halts are logged.

use imbl::OrdMap;
use osmos_model::{
    AgentName, Event, Kind, Seq, Timestamp,
    api::word,
    body,
    governance::Scope,
    limits,
    medium::Notice,
    record::Rank,
    team::{Breaker, Measure, Per},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    core::{Cause, Context, Family, Logged, NoFact, PendingEvent, State, Stop, Timer, Transaction},
    families::{
        halts::{self, HaltFact, HaltTerms, Halts},
        immune::Immune,
    },
};

/// A window is counted in so many parts, so it slides in steps of that size.
const PARTS: u64 = 16;
/// Past so many meters, those whose windows are empty are dropped.
const METERS: usize = 20_000;
/// The share of its limit that trips a breaker again during a probe.
const ON_PROBE: f64 = 0.25;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Breakers;

/// For each measure, scope and window: when each part of it ends, and what was counted in that part.
pub(crate) type Meters = OrdMap<(Measure, Scope, u64), Vec<(Timestamp, f64)>>;

impl Family for Breakers {
    type Fact = NoFact;
    type Soft = Meters;

    fn watch(tx: &mut Transaction<'_>, cause: &Cause) -> Result<(), Stop> {
        meter(tx, &cause.logged, cause.root);
        Ok(())
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Halts>().seqs().collect()
    }

    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let halts = state.get::<Halts>();
        let until = halts.get(subject).or(halts.probes.get(subject))?.until?;
        Some(Timer::new("breaker", until, probe).unpausable())
    }
}

fn meter(tx: &mut Transaction<'_>, logged: &Logged, root: Option<Seq>) {
    let now = tx.now;
    let is_repeat = tx.soft::<Immune>().last_repeat == logged.event.seq;
    let rules = tx.rules().clone();
    let event = &logged.event;
    for (breaker, acts) in rules.team.breakers_in_force() {
        let Some(reading) = reading(tx, breaker.on, event, is_repeat) else { continue };
        let Some(scope) = scope_of(tx, breaker.per, event, root)
            .filter(|scope| tx.get::<Halts>().on([scope.clone()]).is_none())
        else {
            continue;
        };
        let key = (breaker.on, scope.clone(), breaker.window_s);
        let probe = tx.get::<Halts>().probes.iter().find(|(_, probe)| {
            acts && probe.scope == scope && probe.trip.is_some_and(|(it, _)| it.on == breaker.on)
        });
        let probe = probe.and_then(|(seq, probe)| Some((seq, probe.trip?.1)));
        if let Reading::Adds(amount) = reading {
            let total = count(tx.soft_mut::<Breakers>(), key.clone(), amount, now);
            let limit = if probe.is_some() { breaker.limit * ON_PROBE } else { breaker.limit };
            if total < limit {
                continue;
            }
            trip(tx, breaker, scope, total, probe, acts);
        }
        tx.soft_mut::<Breakers>().remove(&key);
    }
}

/// What an event does to a measure.
enum Reading {
    Adds(f64),
    /// The count starts afresh.
    Progress,
}

fn reading(cx: &Context<'_>, on: Measure, event: &Event, is_repeat: bool) -> Option<Reading> {
    let kind = event.kind();
    let usage = || (kind == Kind::Usage).then(|| body::read::<body::Usage>(&event.body).ok()).flatten();
    let is_success = matches!(kind, Kind::TaskDone | Kind::ArtifactApproved);
    let is_output = matches!(kind, Kind::DocEdit | Kind::ArtifactSubmitted | Kind::Decision);
    let one_if = |counts: bool| counts.then_some(Reading::Adds(1.0));
    match on {
        Measure::Failures if is_success => Some(Reading::Progress),
        Measure::Failures => {
            let has_lapsed = kind == Kind::TaskReopened && event.text("cause") == Some("lapsed");
            one_if(kind == Kind::TaskFail || has_lapsed)
        }
        Measure::Repeats if is_success || is_output => Some(Reading::Progress),
        Measure::Repeats => one_if(is_repeat),
        Measure::Tokens => Some(Reading::Adds(usage()?.total_tokens() as f64)),
        Measure::Cost => Some(Reading::Adds(usage()?.cost?)),
        Measure::Events => {
            let is_agents = event.from != AgentName::OSMOS && !cx.roster().is_human(&event.from);
            one_if(is_agents && kind != Kind::IncidentAlert)
        }
    }
}

fn scope_of(cx: &Context<'_>, per: Per, event: &Event, root: Option<Seq>) -> Option<Scope> {
    let roster = cx.roster();
    let agent = || {
        if event.kind() == Kind::Usage
            && let Some(typed) = event.text("agent")
        {
            return roster.resolve(typed).ok();
        }
        if event.kind() == Kind::TaskReopened { event.to.first() } else { Some(&event.from) }
    };
    match per {
        Per::Space => Some(Scope::Space),
        Per::Room => Some(Scope::Room(event.room.clone())),
        Per::Tree => root.map(Scope::Tree),
        Per::Agent => agent()
            .filter(|agent| roster.get(agent).is_some_and(|(_, it)| !it.human))
            .map(|agent| Scope::Agent(roster.principal(agent).clone())),
    }
}

/// Each probe that fails doubles the pause, until only a human can end it.
fn trip(
    tx: &mut Transaction<'_>,
    breaker: &Breaker,
    scope: Scope,
    total: f64,
    probe: Option<(Seq, u32)>,
    acts: bool,
) {
    let measure = word(&breaker.on);
    let strikes = probe.map_or(0, |(_, strikes)| strikes + 1);
    let cause = format!(
        "its {measure} reached {} within {} s{}",
        (total * 100.0).round() / 100.0,
        breaker.window_s,
        if probe.is_some() { ", on probe" } else { "" }
    );
    if !acts {
        let text = format!("Look at {scope}: {cause}. It is not halted.");
        return tx.notify(tx.roster().humans().collect(), Rank::Addressed, &Notice::WouldTrip, text);
    }
    let pause_s = Some(breaker.pause_s << strikes).filter(|pause_s| *pause_s > 0 && strikes < limits::PROBES);
    let next = pause_s
        .map_or("Only a human can resume it.".into(), |pause_s| format!("It is tried again in {pause_s} s."));
    let mut halt = PendingEvent::by_medium(Kind::Halt, &json!({"breaker": measure, "scope": scope}))
        .saying(format!("A breaker has halted {scope}: {cause}. {next}"));
    halts::announce(tx, &mut halt, &scope);
    if let Some((probe, _)) = probe {
        halt.facts.add(HaltFact::Ended(probe));
    }
    tx.emit(halt.stating(HaltFact::Halted(HaltTerms {
        scope,
        trip: Some((*breaker, strikes)),
        lasts_s: pause_s,
    })));
}

/// Ends a breaker's pause with a probe, or its probe with a recovery.
fn probe(tx: &mut Transaction<'_>, seq: Seq) {
    let halts = tx.get::<Halts>();
    let Some((halt, (breaker, strikes))) =
        halts.get(seq).or(halts.probes.get(seq)).and_then(|halt| Some((halt, halt.trip?)))
    else {
        return;
    };
    let scope = halt.scope.clone();
    let measure = word(&breaker.on);
    if halts.get(seq).is_none() {
        let text = format!("The breaker on the {measure} of {scope} has recovered.");
        let recovered =
            PendingEvent::notice(&Notice::Recovered, text).telling(tx.roster().humans(), Rank::Addressed);
        tx.emit(recovered.stating(HaltFact::Ended(seq)));
        return;
    }
    let text =
        format!("Work may go on in {scope}, on probe: a quarter of the limit on {measure} halts it again.");
    let mut resume =
        PendingEvent::by_medium(Kind::Resume, &json!({"event": seq, "probe": true})).saying(text);
    halts::announce(tx, &mut resume, &scope);
    let terms = HaltTerms { scope, trip: Some((breaker, strikes)), lasts_s: Some(breaker.window_s) };
    _ = tx.carry_out(halts::end_halts(tx, resume.stating(HaltFact::Probing(terms)), vec![seq]));
}

/// Adds `amount`, and returns the window's total.
fn count(meters: &mut Meters, key: (Measure, Scope, u64), amount: f64, now: Timestamp) -> f64 {
    if meters.len() > METERS {
        let live = std::mem::take(meters)
            .into_iter()
            .filter(|(key, parts)| parts.last().is_some_and(|(end, _)| end.plus_s(key.2) > now));
        *meters = live.take(METERS / 2).collect();
    }
    let window_s = key.2;
    let parts = meters.entry(key).or_default();
    parts.retain(|(end, _)| end.plus_s(window_s) > now);
    match parts.last_mut().filter(|(end, _)| *end > now) {
        Some((_, total)) => *total += amount,
        None => parts.push((now.plus_ms(window_s * 1000 / PARTS), amount)),
    }
    parts.iter().map(|(_, total)| total).sum()
}
