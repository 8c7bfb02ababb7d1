//! The immune layer. What it learns of agents is soft state, and only its steps and its memories are logged.

mod accusation;
mod contagion;
mod profile;
mod response;
mod sense;
mod wording;

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Kind, Refusal, Seq, Timestamp, body,
    immune::{Pattern, Step, Stepped},
    limits,
    record::Logged,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    contagion::Strain,
    wording::{Sketch, Wording, hash},
};
use self::{contagion::Strains, profile::Profile};
use crate::{
    table::{Index, Table},
    timer::Timer,
};

/// What a restart forgets, and learns again.
#[derive(Clone, Default)]
pub(crate) struct Senses {
    /// A subagent's events count as its parent's.
    profiles: OrdMap<AgentName, Arc<Profile>>,
    strains: Strains,
    /// Who has found fault with each claim.
    doubters: Table<OrdSet<AgentName>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Responses {
    /// By the seq of its event.
    steps: Table<Response>,
    by_agent: OrdMap<AgentName, Seq>,
    /// Memory cells. They know a pattern by its wording, and not by a name.
    cells: Table<Cell>,
    by_phrase: Index<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Response {
    agent: AgentName,
    step: Step,
    pattern: Pattern,
    is_observed: bool,
    until: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
struct Cell {
    pattern: Pattern,
    phrases: Vec<u64>,
    /// Whose pattern it was, so that a human who clears that agent clears this too.
    agent: AgentName,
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

    /// The remembered pattern of whose phrases a text has at least a third.
    fn recall(&self, phrases: &[u64], now: Timestamp) -> Option<(Seq, Pattern)> {
        let mut shared = OrdMap::<Seq, usize>::new();
        phrases
            .iter()
            .take_while(|_| self.cells.len() > 0)
            .flat_map(|phrase| self.by_phrase.get(phrase))
            .for_each(|cell| *shared.entry(cell).or_default() += 1);
        let mut cells = self.cells.rows(shared.keys().copied());
        cells
            .find(|(seq, cell)| cell.until > now && 3 * shared[seq] >= cell.phrases.len().max(3))
            .map(|(seq, cell)| (seq, cell.pattern))
    }

    fn remembers(&self, pattern: Pattern, now: Timestamp) -> bool {
        self.cells.iter().any(|(_, cell)| cell.pattern == pattern && cell.until > now)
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
                marks.ends.iter().for_each(|seq| {
                    self.cells
                        .remove(*seq)
                        .into_iter()
                        .for_each(|cell| unindex(&mut self.by_phrase, *seq, &cell));
                });
            }
            Kind::ImmuneStep if event.text("step") != Some("doubt") => {
                let Stepped { agent, step, pattern, observed, .. } = body::read(&event.body)?;
                self.forget(&agent);
                if let Some(phrases) = marks.signature.clone() {
                    phrases.iter().for_each(|phrase| self.by_phrase.insert(phrase, event.seq));
                    self.cells.insert(
                        event.seq,
                        Cell {
                            pattern,
                            phrases,
                            agent: agent.clone(),
                            until: event.time.plus_s(limits::MEMORY_S),
                        },
                    );
                    self.cells
                        .trim(limits::MEMORIES)
                        .into_iter()
                        .for_each(|(seq, cell)| unindex(&mut self.by_phrase, seq, &cell));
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

fn unindex(by_phrase: &mut Index<u64>, seq: Seq, cell: &Cell) {
    cell.phrases.iter().for_each(|phrase| by_phrase.remove(phrase, seq));
}
