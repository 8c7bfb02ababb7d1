//! Restoring a space from a backup, and archiving one.

use osmos_model::{Code, Digest, Kind, Refusal, Seq, api::IntentStage, medium::Reopening, record::Logged};
use serde_json::json;

use crate::{Entry, History, Kernel, Reading, Turn, timer::Timers, turn::New};

impl Kernel {
    /// The events that follow a restored log. They leave a gap, so that no seq which its lost end had is used again.
    /// They set off no reaction, and so need nothing from the log.
    pub fn restored(mut self, seed: Digest, reading: Reading) -> Vec<Entry> {
        self.start(seed, reading);
        self.state.head = Seq(self.state.head.0.saturating_add(osmos_model::limits::RESTORE_SKIP));
        let history = History::default();
        let mut turn = Turn::new(&self, self.now(reading), &history);
        turn.restore();
        turn.finish().1
    }
}

impl Turn<'_> {
    /// Voids all that may have been used up, revoked or ended in the part of the log that is lost.
    fn restore(&mut self) {
        let mut restored = New::by_medium(Kind::SpaceRestored, &json!({}));
        restored.marks.secret = Some(self.kernel.soft.seed.keyed(&[b"receipts"]));
        self.emit(restored);
        self.void_approvals();
        let state = self.state();
        let tasks: Vec<_> = state.tasks.seqs().collect();
        let holds: Vec<_> = state
            .intents
            .iter()
            .filter(|(_, it)| it.stage == IntentStage::Held)
            .map(|(seq, _)| seq)
            .collect();
        holds.into_iter().for_each(|hold| self.lapse_intent(hold));
        tasks.into_iter().for_each(|task| self.lose_holder(task, Reopening::Restored));
    }

    pub fn archive(&mut self, archived: bool) {
        if self.state().is_archived != archived {
            self.emit(New::by_medium(Kind::SpaceArchived, &json!({"archived": archived})));
            self.kernel.soft.timers = Timers::of(&self.kernel, self.now);
        }
    }
}

/// An archive can still be read, so it needs tokens, and a secret may still be found in it.
pub(crate) fn suits_an_archive(logged: &Logged) -> bool {
    matches!(
        logged.event.kind(),
        Kind::TokenIssued
            | Kind::TokenRevoked
            | Kind::Erase
            | Kind::SpaceRestored
            | Kind::WebhookSet
            | Kind::WebhookSent
    )
}

pub(crate) fn archived() -> Refusal {
    Refusal::new(
        Code::Halted,
        "this space is archived",
        "it can only be read; the admin opens it again with `osmos archive --undo`",
    )
}
