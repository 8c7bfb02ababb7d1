//! The real kernel and node, under seeded faults, on virtual time. Scripted agents record what they are told,
//! and a model that shares no code with the kernel checks that and the log against the design's invariants.
//!
//! `OSMOS_SEEDS=0..10000` runs other seeds. One seed replays its whole run.

mod actors;
mod books;
mod disk;
mod every_type;
mod history;
mod model;
mod promises;
mod world;

use std::{collections::BTreeMap, ops::Range, thread};

use osmos_model::Kind;
use parking_lot::Mutex;

use self::history::{History, Violation};

/// A fault that is put in on purpose, to show that the model would see it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Plant {
    LosesACommit,
    TearsACommit,
    ForgetsKeys,
    WidensAGate,
    SharesEveryHold,
    FilesClaimsElsewhere,
    HidesALapse,
    AcknowledgesEarly,
    DropsReceipts,
    SleepsThroughMail,
    HonoursOldTokens,
    NarrowsAHalt,
    LetsAgentsAnswer,
    SkipsARewrite,
}

fn check(history: &History) -> Result<(), Violation> {
    promises::check(history)?;
    books::check(history)?;
    // The model knows nothing of reassignments, reviews or vetoes, which also end holds.
    if history.is_wide { Ok(()) } else { model::check(history) }
}

fn seeds() -> Range<u64> {
    let given = std::env::var("OSMOS_SEEDS").unwrap_or("0..120".into());
    let (first, end) = given.split_once("..").expect("write OSMOS_SEEDS=FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_invariants_hold_under_every_seed() {
    let (met, next) = (Mutex::new(BTreeMap::<String, usize>::new()), Mutex::new(seeds()));
    let work = || {
        while let Some(seed) = { next.lock().next() } {
            let history = world::run(seed, None);
            check(&history)
                .unwrap_or_else(|violation| panic!("OSMOS_SEEDS={seed}..{}: {violation:#?}", seed + 1));
            history.happenings().for_each(|what| *met.lock().entry(what).or_default() += 1);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work));
    });
    let met = met.into_inner();
    println!("{met:?}");
    // A run in which nothing goes wrong would pass too.
    let wanted = "crash, failed commit, ambiguous commit, failed read, damaged snapshot, lost reply, duplicate, \
        clock jump, task.done, task.reopened, task.closed, intent.ended, answer, halt, retract, token.revoked, \
        stale_view, awaiting_human, conflict, not_holder, halted, denied, unauthenticated, unavailable";
    let wanted = wanted.split(", ").chain(Kind::POSTED.iter().map(|kind| kind.name()));
    let unmet = Vec::from_iter(wanted.filter(|what| !met.contains_key(*what)));
    assert!(unmet.is_empty() || seeds().count() < 100, "no seed met {unmet:?}");
}

#[test]
fn a_seed_replays_its_run() {
    let log = |seed| world::run(seed, None).log;
    assert!(log(7) == log(7) && log(7) != log(8));
}

#[test]
fn the_model_sees_each_fault_that_is_planted() {
    for (plant, rule) in [
        (Plant::LosesACommit, "what anyone was told is in the log"),
        (Plant::TearsACommit, "an array commits whole"),
        (Plant::ForgetsKeys, "a key makes one event"),
        (Plant::WidensAGate, "nobody reads past its gates"),
        (Plant::SharesEveryHold, "a resource has one holder"),
        (Plant::FilesClaimsElsewhere, "an agent looks before it acts"),
        (Plant::HidesALapse, "a task has one holder"),
        (Plant::AcknowledgesEarly, "mail is delivered"),
        (Plant::DropsReceipts, "mail that is acknowledged stays delivered"),
        (Plant::SleepsThroughMail, "mail ends a wait"),
        (Plant::HonoursOldTokens, "a revoked token opens nothing"),
        (Plant::NarrowsAHalt, "a halt stops new work"),
        (Plant::LetsAgentsAnswer, "the sender comes from the token"),
        (Plant::SkipsARewrite, "an erasure accounts for each changed body"),
    ] {
        let seeds = (0..120).filter(|seed| world::is_wide(*seed) == (plant == Plant::SkipsARewrite));
        let mut seen = seeds.filter_map(|seed| check(&world::run(seed, Some(plant))).err());
        assert!(seen.any(|violation| violation.rule == rule), "{plant:?} passed");
    }
}
