//! The immune layer tells the humans of an agent that looks faulty, and restrains one that is proved to loop.
//! What it learns of agents is soft state, and only its steps and its memories are logged.

mod accusation;
mod contagion;
mod fading;
mod habits;
mod memory;
mod observe;
mod profile;
mod repeats;
mod response;

use std::sync::{Arc, Mutex};

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Kind, Refusal, Seq, Timestamp,
    immune::{Pattern, Step},
    limits,
};
use serde::{Deserialize, Serialize};

use self::{
    contagion::CopiedTexts,
    memory::{Cell, Memory},
    observe::observe_refusal,
    profile::Profile,
    response::{screen, wear_off},
};
use crate::core::{
    BareEvent, Cause, Fact, Family, PendingEvent, Rule, State, Stop, Table, Timer, Transaction,
};

pub(crate) use self::{accusation::observe_doubt, response::is_held};

/// What a restart forgets, and learns again.
#[derive(Clone, Default)]
pub(crate) struct Senses {
    /// A subagent's events count as its parent's.
    profiles: OrdMap<AgentName, Arc<Profile>>,
    /// It is given only events that stand, so the kernel's copies can share it.
    copied_texts: Arc<Mutex<CopiedTexts>>,
    /// Who has found fault with each claim.
    doubters: Table<OrdSet<AgentName>>,
    /// The newest event in which an agent repeated itself, which breakers count.
    pub(crate) last_repeat: Seq,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Immune {
    /// By the seq of its event.
    steps: Table<Response>,
    by_agent: OrdMap<AgentName, Seq>,
    memory: Memory,
}

#[derive(Clone, Serialize, Deserialize)]
struct Response {
    agent: AgentName,
    step: Step,
    pattern: Pattern,
    is_observed: bool,
    until: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ImmuneFact {
    /// It takes the place of the agent's last step. With no `lasts_s`, the agent is free.
    Stepped { agent: AgentName, step: Step, pattern: Pattern, is_observed: bool, lasts_s: Option<u64> },
    /// Hashes of some phrases of a loop of the agent's.
    Remembered { agent: AgentName, phrases: Vec<u64> },
    /// A human has ended these steps and memories.
    Cleared(Vec<Seq>),
}

impl Fact for ImmuneFact {
    const FAMILY: &'static str = "immune";
}

impl Family for Immune {
    type Fact = ImmuneFact;
    type Soft = Senses;

    const RULES: &[Rule] =
        &[Rule::of(Kind::ImmuneFlag, accusation::flag), Rule::of(Kind::ImmuneClear, response::clear)];

    fn apply(&mut self, fact: &ImmuneFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            ImmuneFact::Stepped { agent, step, pattern, is_observed, lasts_s } => {
                self.forget(agent);
                let Some(lasts_s) = lasts_s else { return };
                let response = Response {
                    agent: agent.clone(),
                    step: *step,
                    pattern: *pattern,
                    is_observed: *is_observed,
                    until: event.time.plus_s(*lasts_s),
                };
                self.by_agent.insert(agent.clone(), event.seq);
                self.steps.insert(event.seq, response);
            }
            ImmuneFact::Remembered { agent, phrases } => {
                let until = event.time.plus_s(limits::MEMORY_S);
                self.memory
                    .remember(event.seq, Cell { phrases: phrases.clone(), agent: agent.clone(), until });
            }
            ImmuneFact::Cleared(ended) => {
                for seq in ended {
                    if let Some(response) = self.steps.remove(*seq) {
                        self.by_agent.remove(&response.agent);
                    }
                }
                self.memory.forget(ended);
            }
        }
    }

    fn retimed_by(state: &State, fact: &ImmuneFact) -> Vec<Seq> {
        match fact {
            ImmuneFact::Stepped { agent, .. } => {
                Vec::from_iter(state.get::<Immune>().by_agent.get(agent).copied())
            }
            ImmuneFact::Remembered { .. } => Vec::new(),
            ImmuneFact::Cleared(ended) => ended.clone(),
        }
    }

    fn forget_agent(&mut self, agent: &AgentName) {
        self.forget(agent);
    }

    fn admit(tx: &mut Transaction<'_>, new: &mut PendingEvent) -> Result<(), Stop> {
        screen(tx, new)
    }

    fn refused(tx: &mut Transaction<'_>, sender: &AgentName, refusal: &Refusal) {
        observe_refusal(tx, sender, refusal);
    }

    fn watch(tx: &mut Transaction<'_>, cause: &Cause) -> Result<(), Stop> {
        if observe::observe(tx, &cause.logged, !cause.is_first) {
            tx.soft_mut::<Self>().last_repeat = cause.logged.event.seq;
        }
        Ok(())
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Immune>().seqs().collect()
    }

    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        Some(Timer::new("step", state.get::<Immune>().steps.get(subject)?.until, wear_off).unpausable())
    }
}

impl Immune {
    fn of(&self, agent: &AgentName) -> Option<(Seq, &Response)> {
        self.steps.rows(self.by_agent.get(agent).copied()).next()
    }

    pub(crate) fn step_of(&self, agent: &AgentName) -> Option<Step> {
        self.of(agent).map(|(_, response)| response.step)
    }

    /// In observe mode, every step only watches.
    pub(crate) fn in_force_on(&self, agent: &AgentName) -> Option<Step> {
        self.of(agent).map(|(_, it)| if it.is_observed { it.step.min(Step::Watch) } else { it.step })
    }

    /// The step that narrows the gates of `agent`, if any does.
    pub fn enforced_on(&self, agent: &AgentName) -> Option<(Seq, Step)> {
        self.of(agent)
            .filter(|(_, it)| !it.is_observed && it.step > Step::Watch)
            .map(|(seq, it)| (seq, it.step))
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.steps.iter().map(|(seq, _)| seq)
    }

    pub(crate) fn forget(&mut self, agent: &AgentName) {
        self.by_agent.remove(agent).and_then(|seq| self.steps.remove(seq));
    }
}
