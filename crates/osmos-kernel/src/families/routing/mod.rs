//! Each agent's record by class of task. Only another's verdict earns a success.

mod route;
mod verify;

use std::{collections::BTreeSet, sync::Arc};

use imbl::{OrdMap, OrdSet};
use osmos_model::{AgentName, Kind, Room, Seq, Timestamp, limits, registry::Standing, spend::Spend};
use serde::{Deserialize, Serialize};

use self::route::call_for_volunteers;
use crate::{
    core::{BareEvent, Fact, Family, Logged, Rule, State, Timer, Transaction},
    families::tasks::{Stage, Task, TaskFact, Tasks, Work},
};

pub(crate) use self::route::{explain, most_skilled};

/// What an agent's earlier outcomes keep of their weight at each new one, so about ten count.
const KEPT_PER_OUTCOME: f64 = 0.9;
/// What its past assignments keep of theirs at each one to anybody, so one that lost out is tried again.
const KEPT_PER_ASSIGNMENT: f64 = 0.99;
const HALF_LIFE_MS: f64 = 30.0 * 86_400_000.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Registry {
    classes: OrdMap<String, Class>,
    declared: OrdMap<AgentName, Arc<BTreeSet<String>>>,
    pub(crate) spend: OrdMap<AgentName, Spend>,
    /// The rooms in which it was reported.
    pub(crate) spent_in: OrdSet<Room>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Class {
    records: OrdMap<AgentName, Record>,
    /// How many of its tasks were ever routed.
    routed: u64,
    touched: Timestamp,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Record {
    successes: u64,
    failures: u64,
    /// The weights of its successes and of all its outcomes, as of `at`.
    wins: f64,
    trials: f64,
    at: Timestamp,
    /// Means under the same weights: seconds, tokens and money.
    takes: [f64; 3],
    /// The weight of its assignments, as of when its class had routed so many.
    given: (f64, u64),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RecordFact {
    /// The classes of task that its sender says it can do.
    Declared(BTreeSet<String>),
    /// The medium has chosen `agent` for a task.
    Routed { agent: AgentName, class: String },
    /// Another's verdict on finished work. Work with no class goes on no record.
    Judged { is_success: bool, work: Option<Box<Work>> },
}

impl Fact for RecordFact {
    const FAMILY: &'static str = "routing";
}

impl Family for Registry {
    type Fact = RecordFact;
    type Soft = ();

    const RULES: &[Rule] = &[
        Rule::of(Kind::AgentDeclare, verify::declare),
        Rule::of(Kind::TaskVerify, verify::verify),
        Rule::of(Kind::TaskVolunteer, route::volunteer),
    ];

    fn overhear(&mut self, event: &BareEvent<'_>, _: &State) {
        if let Some(charge) = TaskFact::charge_in(event.facts) {
            self.spend.entry(charge.spender.clone()).or_default().add(charge.spend);
            self.spent_in.insert(event.room.clone());
        }
        // An agent's own word is enough for a failure, and never for a success.
        if let Some(work) = TaskFact::attempt_in(event.facts)
            && event.kind() == Kind::TaskFail
        {
            self.credit(work, false, event.time);
        }
    }

    fn apply(&mut self, fact: &RecordFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            RecordFact::Declared(classes) => {
                _ = self.declared.insert(event.from.clone(), Arc::new(classes.clone()));
            }
            RecordFact::Routed { agent, class } => {
                let class = self.class(class, event.time);
                class.routed += 1;
                let record = class.records.entry(agent.clone()).or_default();
                record.given = (record.given(class.routed) + 1.0, class.routed);
            }
            RecordFact::Judged { is_success, work } => {
                if let Some(work) = work {
                    self.credit(work, *is_success, event.time);
                }
            }
        }
    }

    fn forget_agent(&mut self, agent: &AgentName) {
        self.forget(agent);
    }

    fn follow(tx: &mut Transaction<'_>, Logged { event, .. }: &Logged) {
        if tx.get::<Tasks>().get(event.seq).is_some_and(Task::calls_for_volunteers) {
            call_for_volunteers(tx, event.seq);
        }
    }

    fn advance(tx: &mut Transaction<'_>) -> bool {
        let Some(task) = tx.get::<Tasks>().next_unrouted() else { return false };
        route::route(tx, task);
        true
    }

    /// The subject is a task, so the tasks say when to look at it again.
    fn timer(state: &State, subject: Seq, now: Timestamp) -> Option<Timer> {
        let is_calling = matches!(state.get::<Tasks>().get(subject)?.stage, Stage::Routing);
        is_calling.then(|| Timer::new("volunteers", now.plus_s(limits::VOLUNTEER_S), route::route))
    }
}

impl Registry {
    pub(crate) fn standing(&self, class: &str, agent: &AgentName, now: Timestamp) -> Standing {
        let record =
            self.classes.get(class).and_then(|class| class.records.get(agent)).copied().unwrap_or_default();
        let Record { successes, failures, wins, trials, takes: [seconds, tokens, cost], .. } =
            record.aged(now);
        // The mean and the deviation of a beta distribution that starts out flat.
        let estimate = (wins + 1.0) / (trials + 2.0);
        Standing {
            agent: agent.clone(),
            estimate,
            uncertainty: (estimate * (1.0 - estimate) / (trials + 3.0)).sqrt(),
            successes,
            failures,
            seconds,
            tokens,
            cost,
            declared: self.declared.get(agent).is_some_and(|classes| classes.contains(class)),
        }
    }

    pub(crate) fn classes(&self) -> impl Iterator<Item = &String> {
        self.classes.keys()
    }

    /// How much `agent` has lately been given of this class.
    fn given(&self, class: &str, agent: &AgentName) -> f64 {
        self.classes
            .get(class)
            .and_then(|class| Some(class.records.get(agent)?.given(class.routed)))
            .unwrap_or(0.0)
    }

    /// What the agent has spent stays, since that is part of the totals.
    pub(crate) fn forget(&mut self, agent: &AgentName) {
        self.declared.remove(agent);
        let known = self.classes.iter().filter(|(_, class)| class.records.contains_key(agent));
        for name in known.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.classes.get_mut(&name).and_then(|class| class.records.remove(agent));
        }
    }

    fn credit(&mut self, work: &Work, is_success: bool, now: Timestamp) {
        let records = &mut self.class(&work.class, now).records;
        records.entry(work.agent.clone()).or_default().add(work, is_success, now);
    }

    /// Past the cap, the class that was touched longest ago gives way.
    fn class(&mut self, name: &str, now: Timestamp) -> &mut Class {
        if self.classes.len() >= limits::CLASSES && !self.classes.contains_key(name) {
            let oldest =
                self.classes.iter().min_by_key(|(_, class)| class.touched).map(|(name, _)| name.clone());
            oldest.and_then(|oldest| self.classes.remove(&oldest));
        }
        let class = self.classes.entry(name.to_owned()).or_default();
        class.touched = now;
        class
    }
}

impl Record {
    fn aged(self, now: Timestamp) -> Self {
        let kept = (-(now.ms_since(self.at) as f64) / HALF_LIFE_MS).exp2();
        Self { wins: self.wins * kept, trials: self.trials * kept, at: now, ..self }
    }

    fn given(&self, routed: u64) -> f64 {
        self.given.0 * KEPT_PER_ASSIGNMENT.powf((routed - self.given.1) as f64)
    }

    fn add(&mut self, work: &Work, is_success: bool, now: Timestamp) {
        *self = self.aged(now);
        self.wins = self.wins * KEPT_PER_OUTCOME + f64::from(u8::from(is_success));
        self.trials = self.trials * KEPT_PER_OUTCOME + 1.0;
        *(if is_success { &mut self.successes } else { &mut self.failures }) += 1;
        for (mean, took) in self.takes.iter_mut().zip([work.seconds, work.tokens as f64, work.cost]) {
            *mean += (took - *mean) / self.trials;
        }
    }
}
