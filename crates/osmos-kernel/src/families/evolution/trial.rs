//! Trying a ratified patch, and judging it by what came of the work meanwhile.

use osmos_model::{
    AgentName, Kind, Room, Seq,
    record::Rank,
    team::{Change, Evolve, Evolved, ProtocolSet},
};
use serde_json::json;

use super::{Evolution, EvolutionFact, Pending, Tally, Trial, patch::Amendment};
use crate::{
    core::{PendingEvent, Transaction},
    families::tasks::Tasks,
};

/// What came of a patch, for those who are told.
struct Verdict<'a> {
    proposal: Seq,
    by: &'a AgentName,
    room: &'a Room,
    outcome: Change,
    text: String,
}

/// Ends a trial that has had its outcomes, or else enacts the next patch. Returns whether it did either.
pub(super) fn evolve(tx: &mut Transaction<'_>) -> bool {
    let state = tx.state();
    let evolve = &tx.rules().file.evolve;
    let is_due = |(_, it): &(&Seq, &Pending)| {
        it.is_ratified && (state.get::<Evolution>().trial.is_none() || state.roster.is_human(&it.by))
    };
    match (&state.get::<Evolution>().trial, state.get::<Evolution>().pending.iter().find(is_due)) {
        (Some(trial), _) if trial.is_over(evolve) => end_trial(tx, trial.version),
        // A human's patch doesn't wait, and must not carry one that is untried into force with it.
        (Some(trial), Some(_)) => judge_trial(tx, trial.version, true),
        (_, Some((seq, pending))) => enact(tx, *seq, &pending.clone()),
        _ => return false,
    }
    true
}

/// The protocol may have changed since the patch was proposed, so it is checked again.
fn enact(tx: &mut Transaction<'_>, proposal: Seq, Pending { by, room, patch, restores, .. }: &Pending) {
    let state = tx.state();
    let evolved = match restores {
        Some(earlier) => Some(state.rules.evolved.returned_to(Evolved::clone(earlier))),
        None => Amendment { state, by, within: room }.apply(patch.clone().unwrap_or_default()).ok(),
    };
    let is_current = state.roster.get(by).is_some() && proposal > state.get::<Evolution>().file_since;
    let evolved = evolved.filter(|_| is_current);
    let (outcome, text) = match evolved {
        None => (Change::Dropped, format!("The patch {proposal} no longer fits the team, and is dropped.")),
        Some(_) if state.roster.is_human(by) => {
            (Change::Decreed, format!("{by} has changed the protocol, in {proposal}."))
        }
        Some(_) => (Change::Tried, format!("The patch {proposal} is in force, on trial.")),
    };
    conclude(tx, evolved, Verdict { proposal, by, room, outcome, text });
}

pub(super) fn end_trial(tx: &mut Transaction<'_>, version: Seq) {
    judge_trial(tx, version, false);
}

fn judge_trial(tx: &mut Transaction<'_>, version: Seq, is_cut_short: bool) {
    tx.forget_timer(version);
    let state = tx.state();
    let Some(trial) = state.get::<Evolution>().trial.clone().filter(|trial| trial.version == version) else {
        return;
    };
    let Trial { proposal, by, room, earlier, before, since, .. } = &trial;
    let is_stalled = since.outcomes() == 0 && state.get::<Tasks>().ready().next().is_some();
    let (evolved, outcome, fate) = match is_cut_short
        || is_stalled
        || trial.is_worse(&state.rules.file.evolve)
    {
        true => (Some(state.rules.evolved.returned_to(earlier.clone())), Change::RolledBack, "rolled back"),
        false => (None, Change::Kept, "kept"),
    };
    let text = format!("The patch {proposal} is {fate}. Before it: {before}. Under it: {since}.");
    conclude(tx, evolved, Verdict { proposal: *proposal, by, room, outcome, text });
}

fn conclude(
    tx: &mut Transaction<'_>,
    evolved: Option<Evolved>,
    Verdict { proposal, by, room, outcome, text }: Verdict<'_>,
) {
    let ended = tx.get::<Evolution>().on_trial().filter(|_| outcome != Change::Dropped);
    let set = |evolved| {
        PendingEvent::by_medium(
            Kind::ProtocolSet,
            &ProtocolSet { evolved, cause: outcome, proposal: Some(proposal) },
        )
    };
    let version = evolved.map(|evolved| tx.emit(set(evolved)).event.seq).or(ended);
    let told = tx.roster().humans().chain(tx.roster().get(by).map(|_| by.clone()));
    let body = json!({"proposal": proposal, "outcome": outcome, "version": version});
    let mut new =
        PendingEvent::by_medium(Kind::ProtocolChanged, &body).saying(text).telling(told, Rank::Addressed);
    new.follow(proposal, room);
    tx.emit(new.stating(EvolutionFact::Concluded { proposal, trial: ended }));
}

/// A team file that changes its own protocol takes the place of what agents had evolved.
pub(super) fn reset_protocol(tx: &mut Transaction<'_>) {
    let rules = tx.rules();
    let evolved = rules.evolved.returned_to(Evolved::default());
    let has_evolved = evolved != rules.evolved || tx.get::<Evolution>().trial.is_some();
    if has_evolved && tx.get::<Evolution>().has_file_changed_protocol {
        tx.emit(PendingEvent::by_medium(
            Kind::ProtocolSet,
            &ProtocolSet { evolved, cause: Change::Reset, proposal: None },
        ));
    }
}

impl Trial {
    /// It ends early once no run of successes could save it.
    fn is_over(&self, evolve: &Evolve) -> bool {
        let best = 1.0 - self.since.failed as f64 / evolve.trial_tasks as f64;
        self.since.outcomes() >= evolve.trial_tasks || self.falls_short(best, evolve)
    }

    fn is_worse(&self, evolve: &Evolve) -> bool {
        let is_dearer = |(before, since): (f64, f64)| since > before * (1.0 + evolve.tolerance);
        self.since.success().is_some_and(|success| self.falls_short(success, evolve))
            || self.before.cost().zip(self.since.cost()).is_some_and(is_dearer)
    }

    /// With nothing to compare it with, half is the least.
    fn falls_short(&self, success: f64, evolve: &Evolve) -> bool {
        success + 1e-9 < self.before.success().map_or(0.5, |before| before * (1.0 - evolve.tolerance))
    }
}

impl Tally {
    fn outcomes(self) -> usize {
        self.done + self.failed
    }

    fn success(self) -> Option<f64> {
        (self.outcomes() > 0).then(|| self.done as f64 / self.outcomes() as f64)
    }

    /// Tokens for each task done, if any were reported.
    fn cost(self) -> Option<f64> {
        (self.done > 0 && self.tokens > 0).then(|| self.tokens as f64 / self.done as f64)
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} done", self.done, self.outcomes())?;
        self.cost().map_or(Ok(()), |cost| write!(f, ", at {cost:.0} tokens each"))
    }
}
