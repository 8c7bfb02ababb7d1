//! What rests on each claim, and who has read that, so that a retraction reaches them at any remove.

use std::collections::BTreeMap;

use imbl::OrdSet;
use osmos_model::{
    AgentName, Kind, Seq, Timestamp, limits,
    medium::{Ack, Notice},
    record::{Logged, Rank},
    text::listed,
};
use serde::{Deserialize, Serialize};

use crate::{
    Turn,
    medium::Claims,
    table::{Index, Table},
};

/// How many of its suspect events one notice names. Each is marked wherever it is read.
const NAMED: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reliance {
    derived: Table<Derived>,
    by_claim: Index<Seq>,
    /// Claims that are retracted or in doubt, each with the event that made it so.
    fallen: Table<Seq>,
    /// When each claim would expire. What rests on it is then forgotten.
    by_expiry: OrdSet<(Timestamp, Seq)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Derived {
    claims: Vec<Seq>,
    /// Its sender, and those who have been shown it.
    readers: OrdSet<AgentName>,
}

impl Reliance {
    /// The claims that the event at `seq` rests on.
    pub(crate) fn grounds(&self, seq: Seq) -> &[Seq] {
        self.derived.get(seq).map_or(&[], |derived| &derived.claims)
    }

    pub(crate) fn is_suspect(&self, seq: Seq) -> bool {
        self.fallen.len() > 0
            && self.grounds(seq).iter().chain([&seq]).any(|claim| self.fallen.get(*claim).is_some())
    }

    pub(crate) fn became_suspect(&self, seq: Seq, after: Seq) -> bool {
        self.grounds(seq).iter().any(|claim| self.fallen.get(*claim).is_some_and(|at| *at > after))
    }

    /// `claims` is as it was before this event.
    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged, claims: &Claims) {
        let watch = |own: &mut Self, seq: Seq| {
            claims.get(seq, event.time).map(|claim| own.by_expiry.insert((claim.expires, seq))).is_some()
        };
        if let Some(claim) = marks.retracts.or(marks.doubts).filter(|claim| watch(self, *claim)) {
            self.fallen.insert(claim, event.seq);
        }
        if event.kind() == Kind::ImmuneClear {
            marks.ends.iter().for_each(|claim| _ = self.fallen.remove(*claim));
        }
        // These cite a claim in order to speak of it, and don't build on it.
        let is_remark = matches!(
            event.kind(),
            Kind::Retract
                | Kind::Veto
                | Kind::Answer
                | Kind::Erase
                | Kind::Notice
                | Kind::Escalation
                | Kind::Dissent
                | Kind::ImmuneFlag
                | Kind::ImmuneStep
                | Kind::ImmuneClear
        );
        if is_remark || event.parents.is_empty() || self.derived.len() >= limits::DERIVED {
            return;
        }
        let mut grounds = Vec::new();
        for &parent in event.parents.iter().filter(|parent| event.cites("disputes") != Some(**parent)) {
            grounds.extend_from_slice(self.grounds(parent));
            grounds.extend((watch(self, parent) || self.fallen.get(parent).is_some()).then_some(parent));
        }
        grounds.sort_unstable();
        grounds.dedup();
        grounds.drain(..grounds.len().saturating_sub(limits::GROUNDS));
        if !grounds.is_empty() {
            grounds.iter().for_each(|claim| self.by_claim.insert(claim, event.seq));
            self.derived
                .insert(event.seq, Derived { claims: grounds, readers: OrdSet::unit(event.from.clone()) });
        }
    }

    pub(crate) fn acknowledge(&mut self, agent: &AgentName, ack: &Ack) {
        for seq in &ack.shown {
            if self.derived.get(*seq).is_some() {
                self.derived.get_mut(*seq).map(|derived| derived.readers.insert(agent.clone()));
            }
        }
    }

    pub(crate) fn expire(&mut self, now: Timestamp) {
        while let Some(&(expires, claim)) = self.by_expiry.get_min().filter(|(expires, _)| *expires <= now) {
            self.by_expiry.remove(&(expires, claim));
            self.fallen.remove(claim);
            for seq in self.by_claim.get(&claim).collect::<Vec<_>>() {
                self.by_claim.remove(&claim, seq);
                self.derived
                    .get_mut(seq)
                    .into_iter()
                    .for_each(|derived| derived.claims.retain(|other| *other != claim));
                if self.grounds(seq).is_empty() {
                    self.derived.remove(seq);
                }
            }
        }
    }
}

impl Turn<'_> {
    /// Tells each agent which of the events that it has read rest on `claim`. That names nothing which
    /// it has not been shown, so no closed room gives anything away.
    pub(crate) fn warn_of_derived(&mut self, claim: Seq, except: &AgentName) {
        let (reliance, mut read) = (&self.state().reliance, BTreeMap::<_, Vec<_>>::new());
        for (seq, derived) in reliance.derived.rows(reliance.by_claim.get(&claim)) {
            let holder = self
                .state()
                .tasks
                .get(seq)
                .and_then(|task| task.holder())
                .filter(|holder| !derived.readers.contains(*holder));
            derived
                .readers
                .iter()
                .chain(holder)
                .filter(|agent| *agent != except)
                .for_each(|agent| read.entry(agent.clone()).or_default().push(seq));
        }
        read.into_iter().for_each(|(agent, events)| self.warn(agent, events));
    }

    pub(crate) fn warn(&mut self, agent: AgentName, mut events: Vec<Seq>) {
        if events.is_empty() || self.state().roster.get(&agent).is_none() {
            return;
        }
        let more =
            if events.len() > NAMED { format!(" and {} more", events.len() - NAMED) } else { String::new() };
        events.truncate(NAMED);
        let text =
            format!("Don't rely on {}{more}: a claim behind that is retracted or in doubt.", listed(&events));
        self.notify(vec![agent], Rank::Addressed, &Notice::Suspect { events }, text);
    }
}
