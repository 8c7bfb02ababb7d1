//! Choosing who gets a task, and saying why.

use std::{cmp::Ordering, sync::Arc};

use osmos_model::{
    AgentName, Code, Kind, Refusal, Room, Seq, Timestamp,
    body::{self, Route},
    limits,
    medium::Notice,
    record::{Logged, Rank, Source, Work},
    registry::{Standing, Volunteer},
};

use crate::{Kernel, Stop, Turn, coordination::Stage, gate::Viewer, turn::New};

/// What an agent that has never been tried gets on top of its estimate. It shrinks with each assignment.
const CHANCE: f64 = 0.5;
/// What each task that an agent has already takes off, so that a burst is shared.
const LOAD: f64 = 0.05;

impl Kernel {
    /// The agents that the medium may give work to.
    pub(crate) fn workers(&self, now: Timestamp) -> impl Iterator<Item = Viewer<'_>> {
        let viewers = Viewer::all(&self.state);
        viewers.filter(move |viewer| {
            !viewer.agent.human
                && viewer.agent.parent.is_none()
                && viewer.can_post(&Kind::TaskTake.into())
                && !self.has_left(viewer.name, now)
        })
    }
}

impl Turn<'_> {
    /// Gives a task to the taker with the best score: its estimate, plus a chance if it is little tried,
    /// less its load. What an agent says of itself only breaks ties.
    pub(crate) fn route(&mut self, seq: Seq) {
        let (state, Some(task)) = (self.state(), self.state().tasks.get(seq)) else { return };
        let class = task.class.as_deref().unwrap_or_default();
        let score = |name: &AgentName| {
            let chance = CHANCE / (1.0 + 4.0 * state.registry.given(class, name)).sqrt();
            let (standing, load) =
                (state.registry.standing(class, name, self.now), LOAD * state.tasks.load(name) as f64);
            (standing.estimate + chance - load, standing, chance, load)
        };
        let is_willing =
            |name: &&AgentName| task.route == Some(Route::Record) || task.volunteers.contains(*name);
        let mut ranked: Vec<_> =
            self.takers_of(task).map(|taker| taker.name).filter(is_willing).map(score).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| by_skill(&a.1, &b.1)));
        let Some((best, standing, chance, load)) = ranked.first() else {
            return self.open_to_all(seq, "there is nobody to choose from");
        };

        let agent = &standing.agent;
        let mut new = self.assignment(seq, Some(agent), format!("The task {seq} is assigned to {agent}. "));
        let next = ranked
            .get(1)
            .map(|(score, next, ..)| format!(" Next is {}, with {score:.2}.", next.agent))
            .unwrap_or_default();
        let why = format!(
            "It scores {best:.2}: {}, plus {chance:.2} for being little tried, less {load:.2} for its load.{next}",
            describe(standing)
        );
        new.explain(seq, &why);
        new.marks.work = Some(Box::new(Work {
            agent: agent.clone(),
            class: class.to_owned(),
            seconds: 0.0,
            tokens: 0,
            cost: 0.0,
        }));
        self.emit(new);
    }

    /// The candidate with the best record in a class, and why. Of equals, it is the one in the fewest groups.
    pub(crate) fn most_skilled<'a>(
        &self,
        class: &str,
        candidates: impl Iterator<Item = &'a AgentName>,
    ) -> Option<(AgentName, String)> {
        let (state, groups) =
            (self.state(), |standing: &Standing| self.state().groups.of(&standing.agent).count());
        let standings = candidates.map(|name| state.registry.standing(class, name, self.now));
        let best = standings.min_by(|a, b| by_skill(a, b).then_with(|| groups(a).cmp(&groups(b))))?;
        Some((best.agent.clone(), format!("Its record is the best: {}.", describe(&best))))
    }

    pub(crate) fn call_for_volunteers(&mut self, seq: Seq) {
        let takers = self.state().tasks.get(seq).into_iter().flat_map(|task| self.takers_of(task));
        let takers = takers.take(limits::LINKS).map(|taker| taker.name.clone()).collect();
        let text =
            format!("The task {seq} calls for volunteers. If you can do it well, post task.volunteer.");
        self.notify(takers, Rank::Addressed, &Notice::Volunteers { task: seq }, text);
    }

    pub(crate) fn volunteer(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Volunteer { task: seq, .. } = body::read(&new.body)?;
        self.cited_task(&new.from, seq)?;
        let Some(task) = self.state().tasks.get(seq).filter(|task| task.calls_for_volunteers()) else {
            return Err(Refusal::new(
                Code::Taken,
                format!("{seq} is not calling for volunteers"),
                "if it is ready, take it",
            )
            .into());
        };
        if !self.takers_of(task).any(|taker| *taker.name == new.from) {
            return Err(Refusal::new(
                Code::Denied,
                format!("you could not be given {seq}"),
                "leave it to its takers",
            )
            .into());
        }
        let is_last =
            self.takers_of(task).all(|taker| *taker.name == new.from || task.volunteers.contains(taker.name));
        let is_due = is_last && matches!(task.stage, Stage::Routing);
        new.set("task", seq);
        new.follow(seq, &task.room);
        let volunteered = self.accept(new)?;
        if is_due {
            self.route(seq);
        }
        Ok(volunteered)
    }
}

impl New {
    /// Adds to its sentence what only those who may read the records are to see.
    pub(crate) fn explain(&mut self, seq: Seq, why: &str) {
        let records = Source {
            seq,
            from: AgentName::OSMOS,
            r#type: Kind::TaskVerify.into(),
            room: Room::MAIN,
            readers: Vec::new(),
            field: None,
        };
        self.write("text", why, vec![records]);
    }
}

/// The better one first.
pub(super) fn by_skill(a: &Standing, b: &Standing) -> Ordering {
    b.estimate.total_cmp(&a.estimate).then(b.declared.cmp(&a.declared))
}

fn describe(Standing { estimate, uncertainty, successes, failures, .. }: &Standing) -> String {
    format!("{estimate:.2} ± {uncertainty:.2} from {successes} verified of {}", successes + failures)
}
