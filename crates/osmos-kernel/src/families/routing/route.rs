//! Choosing who gets a task, and saying why.

use std::cmp::Ordering;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Room, Seq,
    body::{self, Route},
    limits,
    medium::Notice,
    record::{Rank, Source},
    registry::{Standing, Volunteer},
};

use super::{RecordFact, Registry};
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Transaction},
    families::tasks::{self, Stage, TaskFact, Tasks},
};

/// What an agent that has never been tried gets on top of its estimate. It shrinks with each assignment.
const CHANCE: f64 = 0.5;
/// What each task that an agent has already takes off, so that a burst is shared.
const LOAD: f64 = 0.05;

/// Gives a task to the taker with the best score: its estimate, plus a chance if it is little tried,
/// less its load. What an agent says of itself only breaks ties.
pub(super) fn route(tx: &mut Transaction<'_>, seq: Seq) {
    let (state, Some(task)) = (tx.state(), tx.get::<Tasks>().get(seq)) else { return };
    let class = task.class.as_deref().unwrap_or_default();
    let score = |name: &AgentName| {
        let chance = CHANCE / (1.0 + 4.0 * state.get::<Registry>().given(class, name)).sqrt();
        let standing = state.get::<Registry>().standing(class, name, tx.now);
        let load = LOAD * state.get::<Tasks>().load(name) as f64;
        (standing.estimate + chance - load, standing, chance, load)
    };
    let is_willing = |name: &&AgentName| task.route == Some(Route::Record) || task.volunteers.contains(*name);
    let mut ranked: Vec<_> =
        tasks::takers_of(tx, task).map(|taker| taker.name).filter(is_willing).map(score).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| by_skill(&a.1, &b.1)));
    let Some((best, standing, chance, load)) = ranked.first() else {
        return tasks::open_to_all(tx, seq, "there is nobody to choose from");
    };

    let agent = &standing.agent;
    let mut new = tasks::assignment(tx, seq, Some(agent), format!("The task {seq} is assigned to {agent}. "));
    let next = ranked
        .get(1)
        .map(|(score, next, ..)| format!(" Next is {}, with {score:.2}.", next.agent))
        .unwrap_or_default();
    let why = format!(
        "It scores {best:.2}: {}, plus {chance:.2} for being little tried, less {load:.2} for its load.{next}",
        describe(standing)
    );
    explain(&mut new, seq, &why);
    new.facts.add(RecordFact::Routed { agent: agent.clone(), class: class.to_owned() });
    tx.emit(new);
}

/// The candidate with the best record in a class, and why. Of equals, it is the one in the fewest groups.
pub(crate) fn most_skilled<'a>(
    cx: &Context<'_>,
    class: &str,
    candidates: impl Iterator<Item = &'a AgentName>,
) -> Option<(AgentName, String)> {
    let state = cx.state();
    let groups = |standing: &Standing| cx.state().rooms_of(&standing.agent).len();
    let standings = candidates.map(|name| state.get::<Registry>().standing(class, name, cx.now));
    let best = standings.min_by(|a, b| by_skill(a, b).then_with(|| groups(a).cmp(&groups(b))))?;
    Some((best.agent.clone(), format!("Its record is the best: {}.", describe(&best))))
}

pub(super) fn call_for_volunteers(tx: &mut Transaction<'_>, seq: Seq) {
    let takers = tx.get::<Tasks>().get(seq).into_iter().flat_map(|task| tasks::takers_of(tx, task));
    let takers = takers.take(limits::LINKS).map(|taker| taker.name.clone()).collect();
    let text = format!("The task {seq} calls for volunteers. If you can do it well, post task.volunteer.");
    tx.notify(takers, Rank::Addressed, &Notice::Volunteers { task: seq }, text);
}

pub(super) fn volunteer(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Volunteer { task: seq, .. } = body::read(&new.body)?;
    tasks::cited_task(cx, &new.from, seq)?;
    let Some(task) = cx.get::<Tasks>().get(seq).filter(|task| task.calls_for_volunteers()) else {
        return Err(Refusal::new(
            Code::Taken,
            format!("{seq} is not calling for volunteers"),
            "if it is ready, take it",
        )
        .into());
    };
    if !tasks::takers_of(cx, task).any(|taker| *taker.name == new.from) {
        return Err(Refusal::new(
            Code::Denied,
            format!("you could not be given {seq}"),
            "leave it to its takers",
        )
        .into());
    }
    let is_last = tasks::takers_of(cx, task)
        .all(|taker| *taker.name == new.from || task.volunteers.contains(taker.name));
    let is_due = is_last && matches!(task.stage, Stage::Routing);
    new.set("task", seq);
    new.facts.add(TaskFact::Volunteered(seq));
    new.follow(seq, &task.room);
    Ok(Effects::accept(new).then(move |tx, _| {
        if is_due {
            route(tx, seq);
        }
        Ok(())
    }))
}

/// The better one first.
pub(super) fn by_skill(a: &Standing, b: &Standing) -> Ordering {
    b.estimate.total_cmp(&a.estimate).then(b.declared.cmp(&a.declared))
}

fn describe(Standing { estimate, uncertainty, successes, failures, .. }: &Standing) -> String {
    format!("{estimate:.2} ± {uncertainty:.2} from {successes} verified of {}", successes + failures)
}

/// Adds to an event's sentence what only those who may read the records are to see.
pub(crate) fn explain(new: &mut PendingEvent, seq: Seq, why: &str) {
    let records = Source {
        seq,
        from: AgentName::OSMOS,
        r#type: Kind::TaskVerify.into(),
        room: Room::MAIN,
        readers: Vec::new(),
        field: None,
    };
    new.write("text", why, vec![records]);
}
