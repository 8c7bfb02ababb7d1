//! What rests on each claim, and who has read that, so that a retraction reaches them at any remove.
//!
//! It is a graph, with an edge to each event from those of its parents that are claims or rest on one. When a claim
//! falls, a walk along the edges marks all that it reaches. The graph outlives the claims' expiry, since work that was
//! built on a claim does.
//!
//! ```text
//! #4 claim ──► #7 message ──► #9 task      Retracting #4 marks #7, #9, and any later event that cites one of them.
//! #5 claim ─────────────────────┘          Retracting #5 marks only #9.
//! ```

mod withdraw;

use std::collections::BTreeSet;

use osmos_model::{AgentName, Event, Kind, Refusal, Seq, limits, medium::Ack};
use serde::{Deserialize, Serialize};

use crate::{
    core::{BareEvent, Bookkeeping, Context, Fact, Family, Index, PendingEvent, Rule, State, Table},
    families::claims::{ClaimFact, Claims},
};

pub(crate) use self::withdraw::{warn, warn_of_derived, withdraw};

/// How many of an event's nearest sources are looked at for the claims behind a failure.
const NEAREST: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Retractions {
    derived: Table<Derived>,
    by_source: Index<Seq>,
    /// Claims that are retracted or in doubt, each with the event that made it so.
    fallen: Table<Seq>,
    /// What rests on a fallen claim, each with the first event that made it so.
    suspect: Table<Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Derived {
    /// Its parents that are claims, or rest on one.
    sources: Vec<Seq>,
    /// Its sender, and those who have been shown it.
    readers: BTreeSet<AgentName>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DoubtFact {
    /// This claim stands, but it and all that rests on it are suspect.
    Doubted(Seq),
    /// A human has lifted the doubt on this claim.
    Cleared(Seq),
}

impl Fact for DoubtFact {
    const FAMILY: &'static str = "retractions";
}

impl Family for Retractions {
    type Fact = DoubtFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::Retract, withdraw::retract)];

    fn overhear(&mut self, event: &BareEvent<'_>, earlier: &State) {
        let mut disputed = None;
        for fact in event.facts.of() {
            match fact {
                ClaimFact::Retracted(claim) => self.fall(*claim, event.seq),
                ClaimFact::Disputed(claim) => disputed = Some(*claim),
                ClaimFact::Made { .. }
                | ClaimFact::ReportedTo(_)
                | ClaimFact::SettledFor(_)
                | ClaimFact::Settled(_) => {}
            }
        }
        if event.parents.is_empty() || is_remark(event.kind()) {
            return;
        }
        let is_source = |parent: &Seq| {
            earlier.get::<Claims>().get(*parent, event.time).is_some()
                || self.derived.get(*parent).is_some()
                || self.is_relied_on(*parent)
                || self.is_suspect(*parent)
        };
        let built_on = event.parents.iter().copied().filter(|parent| disputed != Some(*parent));
        let sources: Vec<Seq> = built_on.filter(is_source).collect();
        if !sources.is_empty() {
            self.add(event.seq, Derived { sources, readers: BTreeSet::from([event.from.clone()]) });
        }
    }

    fn apply(&mut self, fact: &DoubtFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            DoubtFact::Doubted(claim) => self.fall(*claim, event.seq),
            DoubtFact::Cleared(claim) => {
                self.fallen.remove(*claim);
                self.mark_again(*claim);
            }
        }
    }

    fn keep_books(&mut self, _: &Event, entry: &Bookkeeping<'_>) -> Result<(), Refusal> {
        if let Bookkeeping::Acknowledged { agent, ack } = entry {
            self.acknowledge(agent, ack);
        }
        Ok(())
    }

    /// What has become suspect since the brief was made was shown with no such mark.
    fn corrections(cx: &Context<'_>, agent: &AgentName, ack: &Ack) -> Vec<PendingEvent> {
        let suspect =
            ack.shown.iter().copied().filter(|seq| cx.get::<Retractions>().became_suspect(*seq, ack.head));
        Vec::from_iter(withdraw::warning(agent.clone(), suspect.collect()))
    }

    fn annotate(state: &State, event: &mut Event) {
        event.suspect = state.get::<Retractions>().is_suspect(event.seq);
    }
}

impl Retractions {
    /// The nearest events that the event at `seq` rests on.
    pub(crate) fn grounds(&self, seq: Seq) -> BTreeSet<Seq> {
        let mut grounds = BTreeSet::new();
        let mut next = BTreeSet::from_iter(self.sources(seq));
        while let Some(source) = next.pop_last().filter(|_| grounds.len() < NEAREST) {
            grounds.insert(source);
            next.extend(self.sources(source));
        }
        grounds
    }

    /// Whether something rests on this claim, and it has not been retracted.
    pub(crate) fn is_relied_on(&self, claim: Seq) -> bool {
        self.by_source.count(&claim) > 0 && self.fallen.get(claim).is_none()
    }

    pub(crate) fn is_suspect(&self, seq: Seq) -> bool {
        self.suspect_since(seq).is_some()
    }

    pub(crate) fn became_suspect(&self, seq: Seq, after: Seq) -> bool {
        self.suspect.get(seq).is_some_and(|since| *since > after)
    }

    pub(crate) fn acknowledge(&mut self, agent: &AgentName, ack: &Ack) {
        for seq in &ack.shown {
            let is_new_reader = self.derived.get(*seq).is_some_and(|it| !it.readers.contains(agent));
            if is_new_reader && let Some(derived) = self.derived.get_mut(*seq) {
                derived.readers.insert(agent.clone());
            }
        }
    }

    fn fall(&mut self, claim: Seq, at: Seq) {
        self.fallen.insert(claim, at);
        self.fallen.trim(limits::DERIVED);
        self.mark_again(claim);
    }

    fn add(&mut self, seq: Seq, derived: Derived) {
        for source in &derived.sources {
            self.by_source.insert(source, seq);
        }
        self.derived.insert(seq, derived);
        self.mark(seq);
        if let Some((oldest, dropped)) = self.derived.trim(limits::DERIVED) {
            for source in &dropped.sources {
                self.by_source.remove(source, oldest);
            }
        }
    }

    /// Oldest first, so each event's sources are settled before it is.
    fn mark_again(&mut self, claim: Seq) {
        for seq in self.resting_on(claim) {
            self.mark(seq);
        }
    }

    fn mark(&mut self, seq: Seq) {
        match self.sources(seq).filter_map(|source| self.suspect_since(source)).min() {
            Some(since) => self.suspect.insert(seq, since),
            None => _ = self.suspect.remove(seq),
        }
        self.suspect.trim(limits::DERIVED);
    }

    fn resting_on(&self, claim: Seq) -> BTreeSet<Seq> {
        let mut reached = BTreeSet::new();
        let mut next = vec![claim];
        while let Some(source) = next.pop() {
            next.extend(self.by_source.get(&source).filter(|seq| reached.insert(*seq)));
        }
        reached
    }

    fn sources(&self, seq: Seq) -> impl Iterator<Item = Seq> {
        self.derived.get(seq).into_iter().flat_map(|derived| derived.sources.iter().copied())
    }

    fn suspect_since(&self, seq: Seq) -> Option<Seq> {
        self.fallen.get(seq).into_iter().chain(self.suspect.get(seq)).min().copied()
    }
}

/// These cite a claim in order to speak of it, and don't build on it.
fn is_remark(kind: Kind) -> bool {
    use Kind::*;
    matches!(
        kind,
        Retract
            | Veto
            | Answer
            | Erase
            | Notice
            | Escalation
            | Dissent
            | ImmuneFlag
            | ImmuneStep
            | ImmuneClear
    )
}
