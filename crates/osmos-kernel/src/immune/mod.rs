//! The immune layer tells the humans of an agent that looks faulty, and restrains one that is proved to loop.
//! What it learns of agents is soft state, and only its steps and its memories are logged.

mod accusation;
mod contagion;
mod fading;
mod habits;
mod memory;
mod profile;
mod repeats;
mod response;
mod sense;
mod wording;

use std::sync::{Arc, Mutex};

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Kind, Refusal, Seq, Timestamp, body,
    immune::{Pattern, Step, Stepped},
    limits,
    record::Logged,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    contagion::Lesson,
    wording::{Sketch, Wording, hash},
};
use self::{
    contagion::Strains,
    memory::{Cell, Memory},
    profile::Profile,
};
use crate::{table::Table, timer::Timer};

/// What a restart forgets, and learns again.
#[derive(Clone, Default)]
pub(crate) struct Senses {
    /// A subagent's events count as its parent's.
    profiles: OrdMap<AgentName, Arc<Profile>>,
    /// Only the lessons of turns that stood go in, so the kernel's copies can share them.
    strains: Arc<Mutex<Strains>>,
    /// Who has found fault with each claim.
    doubters: Table<OrdSet<AgentName>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Responses {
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

impl Responses {
    fn of(&self, agent: &AgentName) -> Option<(Seq, &Response)> {
        self.steps.rows(self.by_agent.get(agent).copied()).next()
    }

    pub(crate) fn step_of(&self, agent: &AgentName) -> Option<Step> {
        self.of(agent).map(|(_, response)| response.step)
    }

    /// The step that narrows the gates of `agent`, if any does.
    pub(crate) fn enforced_on(&self, agent: &AgentName) -> Option<(Seq, Step)> {
        self.of(agent)
            .filter(|(_, it)| !it.is_observed && it.step > Step::Watch)
            .map(|(seq, it)| (seq, it.step))
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.steps.iter().map(|(seq, _)| seq)
    }

    pub(crate) fn timer(&self, seq: Seq) -> Option<(Timer, Timestamp)> {
        Some((Timer::Step, self.steps.get(seq)?.until))
    }

    pub(crate) fn forget(&mut self, agent: &AgentName) {
        self.by_agent.remove(agent).and_then(|seq| self.steps.remove(seq));
    }

    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged) -> Result<(), Refusal> {
        match event.kind() {
            Kind::ImmuneClear => {
                let freed: Vec<_> =
                    self.steps.rows(marks.ends.iter().copied()).map(|(_, it)| it.agent.clone()).collect();
                freed.iter().for_each(|agent| self.forget(agent));
                self.memory.forget(&marks.ends);
            }
            Kind::ImmuneStep if event.text("step") != Some("doubt") => {
                let Stepped { agent, step, pattern, observed, .. } = body::read(&event.body)?;
                self.forget(&agent);
                if let Some(phrases) = marks.signature.clone().filter(|_| pattern == Pattern::Loop) {
                    let until = event.time.plus_s(limits::MEMORY_S);
                    self.memory.remember(event.seq, Cell { phrases, agent: agent.clone(), until });
                }
                if let Some(span_s) = marks.span_s {
                    self.by_agent.insert(agent.clone(), event.seq);
                    self.steps.insert(
                        event.seq,
                        Response {
                            agent,
                            step,
                            pattern,
                            is_observed: observed,
                            until: event.time.plus_s(span_s),
                        },
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }
}
