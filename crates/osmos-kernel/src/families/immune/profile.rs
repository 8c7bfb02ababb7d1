//! What the immune layer knows of one agent.
//!
//! It keeps two accounts. *Suspicion* comes from signs that honest agents show too, and can only get a human told.
//! *Proof* comes from what no honest agent does, and alone can get the agent restrained.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use osmos_model::{AgentName, Seq, Timestamp, immune::Pattern};

use super::{fading::Fading, habits::Habits, repeats::Repeats};

const HALF_LIFE_S: f64 = 300.0;
/// How many events a step cites.
const EVIDENCE: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Profile {
    pub(super) habits: Habits,
    pub(super) repeats: Repeats,
    pub(super) refusals: Fading,
    /// The makers of the tasks that it has failed since it last did one, and how many it has done.
    pub(super) failed_for: BTreeSet<AgentName>,
    pub(super) done: u32,
    /// Those whom it has accused, and against whom there was nothing else.
    pub(super) accused: BTreeMap<AgentName, Timestamp>,
    /// What it has used of its allowance under a throttle, and how often it has since been refused.
    pub(super) allowance: Fading,
    pub(super) pushes: u32,

    suspicion: Fading,
    proof: Fading,
    /// What it was last suspected of.
    pub(super) pattern: Pattern,
    pub(super) evidence: VecDeque<Seq>,
    /// When the humans were last told of each pattern.
    pub(super) reported: BTreeMap<Pattern, Timestamp>,
    /// Phrases of the text that it was last proved to loop on.
    pub(super) phrases: Arc<[u64]>,
}

impl Profile {
    pub(super) fn suspect(&mut self, pattern: Pattern, amount: f64, now: Timestamp) {
        self.suspicion.add(amount, now, HALF_LIFE_S);
        self.pattern = pattern;
    }

    pub(super) fn prove(&mut self, amount: f64, now: Timestamp) {
        self.proof.add(amount, now, HALF_LIFE_S);
    }

    pub(super) fn cite(&mut self, evidence: Seq) {
        if self.evidence.contains(&evidence) {
            return;
        }
        if self.evidence.len() == EVIDENCE {
            self.evidence.pop_front();
        }
        self.evidence.push_back(evidence);
    }

    pub(super) fn suspicion(&self, now: Timestamp) -> f64 {
        self.suspicion.at(now, HALF_LIFE_S)
    }

    pub(super) fn proof(&self, now: Timestamp) -> f64 {
        self.proof.at(now, HALF_LIFE_S)
    }
}
