//! The protocol: which events cause which tasks. Its state is what each reaction has seen of each subject.

mod phases;
mod quorum;
mod react;
mod rights;
mod scope;
mod trigger;

use std::ops::Bound::{Included, Unbounded};

use imbl::{OrdMap, Vector};
use osmos_model::{
    Digest, Event, Kind, Refusal, Seq, Timestamp, body, limits,
    medium::{Matched, Signal, Signalled, Subject},
    team::Team,
};
use serde::{Deserialize, Serialize};

use self::{phases::advance_a_goal, react::react_to};
use crate::{
    core::{BareEvent, Bookkeeping, Cause, Fact, Family, State, Stop, Transaction},
    families::tasks::TaskFact,
};

pub(crate) use self::scope::Scope;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reactions {
    all: OrdMap<Subject, Watch>,
    by_age: OrdMap<Seq, Subject>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Watch {
    /// Oldest first.
    signals: Vector<Signal>,
    last_signal: Timestamp,
    rounds: u32,
    is_latched: bool,
    touched: Seq,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReactionFact {
    /// The event is a task that the reaction of this name has made.
    Fired(String),
}

impl Fact for ReactionFact {
    const FAMILY: &'static str = "reactions";
}

impl Family for Reactions {
    type Fact = ReactionFact;
    type Soft = ();

    const FILLS_IN: &[&str] = &["reaction"];

    fn overhear(&mut self, event: &BareEvent<'_>, _: &State) {
        if let Some((task, _)) = TaskFact::closed_in(event.facts) {
            self.forget_goal(task);
        }
    }

    fn keep_books(&mut self, event: &Event, entry: &Bookkeeping<'_>) -> Result<(), Refusal> {
        if let Bookkeeping::RulesSet { old, new } = entry {
            self.follow_rules(&old.team, &new.team);
        }
        if event.kind() == Kind::ProtocolSignal {
            self.signal(body::read(&event.body)?, event.seq);
        }
        if event.kind() == Kind::ProtocolMatched {
            self.settle(body::read(&event.body)?, event.seq);
        }
        Ok(())
    }

    fn react(tx: &mut Transaction<'_>, cause: &Cause) -> Result<(), Stop> {
        let kind = cause.logged.event.kind();
        let is_private = kind.is_bookkeeping()
            || kind.is_only_for_addressees()
            || matches!(kind, Kind::Note | Kind::ProtocolFailed | Kind::ProtocolChanged);
        if is_private { Ok(()) } else { react_to(tx, &cause.logged, cause.root) }
    }

    fn advance(tx: &mut Transaction<'_>) -> bool {
        advance_a_goal(tx)
    }
}

impl Reactions {
    fn get(&self, subject: &Subject) -> Watch {
        self.all.get(subject).cloned().unwrap_or_default()
    }

    fn of_goal(&self, goal: Seq) -> impl Iterator<Item = &Subject> {
        let first = Subject { goal, reaction: String::new(), same: Digest::default() };
        self.all
            .range((Included(first), Unbounded))
            .map(|(subject, _)| subject)
            .take_while(move |subject| subject.goal == goal)
    }

    pub(crate) fn signal(&mut self, Signalled { subject, signal, drops, unlatches }: Signalled, at: Seq) {
        let watch = self.touch(subject, &drops, at);
        watch.last_signal = signal.time;
        watch.is_latched = watch.is_latched && !unlatches;
        watch.signals.push_back(signal);
        if watch.signals.len() > limits::SIGNALS {
            watch.signals.pop_front();
        }
    }

    pub(crate) fn settle(&mut self, Matched { subject, drops, latches }: Matched, at: Seq) {
        let watch = self.touch(subject, &drops, at);
        watch.rounds = watch.rounds.saturating_add(1);
        watch.is_latched = latches;
    }

    pub(crate) fn forget_goal(&mut self, goal: Seq) {
        for subject in self.of_goal(goal).cloned().collect::<Vec<_>>() {
            self.all.remove(&subject).and_then(|watch| self.by_age.remove(&watch.touched));
        }
    }

    /// A signal of a trigger that has changed would count for something else. Rounds stay counted.
    pub(crate) fn follow_rules(&mut self, old: &Team, new: &Team) {
        let waits_for = |team: &Team, name: &str| {
            team.reactions.get(name).map(|it| (it.when.clone(), it.quorum.is_some()))
        };
        let changed: Vec<_> =
            old.reactions.keys().filter(|name| waits_for(old, name) != waits_for(new, name)).collect();
        let stale: Vec<_> =
            self.all.keys().filter(|subject| changed.contains(&&subject.reaction)).cloned().collect();
        for subject in stale.iter() {
            if let Some(watch) = self.all.get_mut(subject) {
                watch.signals.clear();
            }
        }
    }

    fn touch(&mut self, subject: Subject, drops: &[Seq], at: Seq) -> &mut Watch {
        match self.all.get(&subject) {
            Some(watch) => _ = self.by_age.remove(&watch.touched),
            None if self.all.len() >= limits::SUBJECTS => {
                let oldest = self.by_age.get_min().map(|(touched, _)| *touched);
                oldest.and_then(|touched| self.all.remove(&self.by_age.remove(&touched)?));
            }
            None => {}
        }
        self.by_age.insert(at, subject.clone());
        let watch = self.all.entry(subject).or_default();
        watch.touched = at;
        watch.signals.retain(|signal| !drops.contains(&signal.event));
        watch
    }
}
