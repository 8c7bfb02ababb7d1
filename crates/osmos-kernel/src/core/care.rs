//! Restoring a space from a backup, and archiving one.

use osmos_model::{Digest, Kind, Seq};
use serde_json::json;

use super::{
    Entry, History, Kernel, Logged, PendingEvent, Reading, Transaction, timer::Timers, working_copy::Undo,
};

impl Kernel {
    /// The events that follow a restored log. They leave a gap, so that no seq which its lost end had is used again.
    /// They set off no reaction, and so need nothing from the log.
    pub fn restored(mut self, seed: Digest, reading: Reading) -> Vec<Entry> {
        self.start(seed, reading);
        self.state.books.head = Seq(self.state.head.0.saturating_add(osmos_model::limits::RESTORE_SKIP));
        // Each family voids all that may have been used up or ended in the part of the log that is lost.
        let mut restored = PendingEvent::by_medium(Kind::SpaceRestored, &json!({}));
        restored.core.secret = Some(self.seed_for(b"receipts"));
        self.add_at_start(reading, |tx| _ = tx.emit(restored))
    }

    /// The events that `emit` adds to a log which has been replayed and started, and which no node has yet.
    pub(crate) fn add_at_start(
        mut self,
        reading: Reading,
        emit: impl FnOnce(&mut Transaction<'_>),
    ) -> Vec<Entry> {
        let history = History::default();
        let now = self.now(reading);
        let mut undo = Undo::to(&self);
        let mut tx = Transaction::new(&mut self, &mut undo, now, &history);
        emit(&mut tx);
        tx.finish()
    }
}

impl Transaction<'_> {
    pub fn archive(&mut self, archived: bool) {
        if self.state().is_archived != archived {
            self.emit(PendingEvent::by_medium(Kind::SpaceArchived, &json!({"archived": archived})));
            self.0.kernel.soft.timers = Timers::of(self.kernel, self.now);
        }
    }
}

/// An archive can still be read, so it needs tokens, and a secret may still be found in it.
pub(crate) fn suits_an_archive(logged: &Logged) -> bool {
    matches!(
        logged.event.kind(),
        Kind::TokenIssued
            | Kind::TokenRevoked
            | Kind::TokenRefused
            | Kind::Erase
            | Kind::SpaceRestored
            | Kind::WebhookSet
            | Kind::WebhookSent
    )
}
