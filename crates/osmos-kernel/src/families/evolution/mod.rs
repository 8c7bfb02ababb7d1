//! Agents change their own protocol: a patch is checked, ratified, tried, and kept or rolled back.

mod patch;
mod propose;

mod trial;

use imbl::{OrdMap, OrdSet, Vector};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Room, Seq, Timestamp,
    api::Outcome,
    body,
    team::{Change, Evolved, Patch, ProtocolSet, Team},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::{
    propose::check_room_is_open,
    trial::{end_trial, evolve, reset_protocol},
};
use crate::{
    core::{
        BareEvent, Bookkeeping, Cause, Fact, Family, Logged, PendingEvent, Roster, Rule, Rules, State, Stop,
        Timer, Transaction,
    },
    families::{
        questions::QuestionFact, reactions::ReactionFact, routing::RecordFact, tasks::TaskFact,
        votes::VoteFact,
    },
};

/// How many the console lists. The log has them all.
const VERSIONS: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Evolution {
    /// One is tried at a time, so that its effect can be told apart.
    pending: OrdMap<Seq, Pending>,
    trial: Option<Trial>,
    /// The newest outcomes, each with the tokens that were spent since the one before.
    outcomes: Vector<(bool, u64)>,
    tokens: u64,
    /// Every room that a team file has had. Another of that name would open its past.
    used_rooms: OrdSet<Room>,
    file_since: Seq,
    /// Whether that file's own protocol differs from that of the one before it.
    has_file_changed_protocol: bool,
    /// The newest, first.
    pub(crate) versions: Vector<Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Pending {
    by: AgentName,
    room: Room,
    patch: Option<Patch>,
    /// The version to return to.
    restores: Option<Box<Evolved>>,
    is_ratified: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Trial {
    version: Seq,
    proposal: Seq,
    by: AgentName,
    room: Room,
    until: Timestamp,
    earlier: Evolved,
    before: Tally,
    since: Tally,
    /// Tasks that evolved reactions have made. A patch must not supply its own successes.
    uncounted: OrdSet<Seq>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    done: usize,
    failed: usize,
    tokens: u64,
}

impl Tally {
    fn add(mut self, (is_done, tokens): (bool, u64)) -> Self {
        *if is_done { &mut self.done } else { &mut self.failed } += 1;
        Self { tokens: self.tokens.saturating_add(tokens), ..self }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EvolutionFact {
    /// It proposes a patch, or the return to an earlier version.
    Proposed { patch: Option<Box<Patch>>, restores: Option<Box<Evolved>> },
    /// The proposal no longer waits to be enacted. `trial` is the version whose trial ends, if one does.
    Concluded { proposal: Seq, trial: Option<Seq> },
}

impl Fact for EvolutionFact {
    const FAMILY: &'static str = "evolution";
}

impl Family for Evolution {
    type Fact = EvolutionFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::ProtocolPropose, propose::propose_patch)];

    fn overhear(&mut self, event: &BareEvent<'_>, earlier: &State) {
        if let Some((question, approves)) = QuestionFact::answer_in(event.facts) {
            self.ratify(question, approves);
        }
        if let Some(VoteFact::Decided { proposal, outcome }) = event.facts.of().next() {
            self.ratify(*proposal, outcome.as_deref() == Some("yes"));
        }
        if let Some(charge) = TaskFact::charge_in(event.facts) {
            self.tokens = self.tokens.saturating_add(charge.spend.tokens);
        }
        if let Some(trial) = &mut self.trial
            && let Some(ReactionFact::Fired(name)) = event.facts.of().next()
            && earlier.rules.evolved.reactions.contains_key(name)
        {
            trial.uncounted.insert(event.seq);
        }
        self.count(event, &earlier.roster, earlier.rules.file.evolve.trial_tasks);
    }

    fn apply(&mut self, fact: &EvolutionFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            EvolutionFact::Proposed { patch, restores } => {
                let pending = Pending {
                    by: event.from.clone(),
                    room: event.room.clone(),
                    patch: patch.as_deref().cloned(),
                    restores: restores.clone(),
                    is_ratified: !event.needs_human && VoteFact::ballot_in(event.facts).is_none(),
                };
                self.pending.insert(event.seq, pending);
            }
            EvolutionFact::Concluded { proposal, trial } => {
                self.pending.remove(proposal);
                self.trial.take_if(|running| Some(running.version) == *trial);
            }
        }
    }

    fn retimed_by(_: &State, fact: &EvolutionFact) -> Vec<Seq> {
        match fact {
            EvolutionFact::Proposed { .. } => Vec::new(),
            EvolutionFact::Concluded { trial, .. } => Vec::from_iter(*trial),
        }
    }

    fn keep_books(&mut self, event: &Event, entry: &Bookkeeping<'_>) -> Result<(), Refusal> {
        let Bookkeeping::RulesSet { old, new } = entry else { return Ok(()) };
        if event.kind() == Kind::TeamSet {
            self.follow_file(&old.file, &new.file, event.seq);
        } else {
            let ProtocolSet { cause, proposal, .. } = body::read(&event.body)?;
            self.begin_version(event, cause, proposal, old);
        }
        Ok(())
    }

    fn check(tx: &mut Transaction<'_>, new: &mut PendingEvent) -> Result<(), Stop> {
        Ok(check_room_is_open(tx, new)?)
    }

    fn follow(tx: &mut Transaction<'_>, logged: &Logged) {
        if logged.event.kind() == Kind::TeamSet {
            reset_protocol(tx);
        }
    }

    fn watch(tx: &mut Transaction<'_>, _: &Cause) -> Result<(), Stop> {
        while evolve(tx) {}
        Ok(())
    }

    fn timed(state: &State) -> Vec<Seq> {
        Vec::from_iter(state.get::<Evolution>().on_trial())
    }

    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let trial = state.get::<Evolution>().trial.as_ref().filter(|trial| trial.version == subject)?;
        Some(Timer::new("trial", trial.until, end_trial))
    }
}

impl Evolution {
    pub(crate) fn on_trial(&self) -> Option<Seq> {
        self.trial.as_ref().map(|trial| trial.version)
    }

    fn follow_file(&mut self, old: &Team, file: &Team, at: Seq) {
        let protocol = |team: &Team| json!([team.subscribe, team.rooms, team.reactions, team.phases]);
        self.has_file_changed_protocol = protocol(old) != protocol(file);
        self.file_since = at;
        self.used_rooms.extend(file.rooms.keys().cloned());
    }

    /// `rules` are those that the version replaces.
    pub(crate) fn begin_version(&mut self, set: &Event, cause: Change, proposal: Option<Seq>, rules: &Rules) {
        let pending = proposal.and_then(|seq| Some((seq, self.pending.remove(&seq)?)));
        self.trial =
            pending.filter(|_| cause == Change::Tried).map(|(proposal, Pending { by, room, .. })| Trial {
                version: set.seq,
                proposal,
                by,
                room,
                until: set.time.plus_s(rules.file.evolve.trial_s),
                earlier: rules.evolved.clone(),
                before: self.outcomes.iter().copied().fold(Tally::default(), Tally::add),
                since: Tally::default(),
                uncounted: OrdSet::new(),
            });
        self.tokens = 0;
        self.versions.push_front(set.seq);
        self.versions.truncate(self.versions.len().min(VERSIONS));
    }

    fn ratify(&mut self, proposal: Seq, is_accepted: bool) {
        if let Some(pending) = self.pending.remove(&proposal)
            && is_accepted
        {
            self.pending.insert(proposal, Pending { is_ratified: true, ..pending });
        }
    }

    /// Work that an agent sets itself, or that the proposer sets, proves nothing.
    fn count(&mut self, event: &BareEvent<'_>, roster: &Roster, window: usize) {
        let closed = TaskFact::closed_in(event.facts);
        let is_rejection =
            event.facts.of().any(|fact| matches!(fact, RecordFact::Judged { is_success: false, .. }));
        let is_done = match closed {
            _ if is_rejection => false,
            None | Some((_, Outcome::Cancelled)) => return,
            Some((_, outcome)) => outcome == Outcome::Done,
        };
        let maker = event
            .asker
            .filter(|maker| **maker != AgentName::OSMOS && closed.is_some())
            .map(|maker| roster.principal(maker));
        let is_staged = |trial: &Trial| {
            maker == Some(roster.principal(&trial.by))
                || (is_done && closed.is_some_and(|(task, _)| trial.uncounted.contains(&task)))
        };
        if maker == Some(roster.principal(event.from)) || self.trial.as_ref().is_some_and(is_staged) {
            return;
        }
        let outcome = (is_done, std::mem::take(&mut self.tokens));
        if let Some(trial) = &mut self.trial {
            trial.since = trial.since.add(outcome);
        }
        self.outcomes.push_back(outcome);
        while self.outcomes.len() > window {
            self.outcomes.pop_front();
        }
    }
}
