//! Every rule of Osmos, as a deterministic state machine.
//!
//! [`WorkingCopy::decide`] turns a request into a reply and events, [`Transaction::tick`] does the same for the
//! passing of time, and [`Kernel::apply`] replays an event. A [`Reader`] is the one way out.
//! There is no clock, randomness or I/O here: the node passes in the time, a seed and any history.
//!
//! `core` names no family, each of the `families` may use those before it, and `views` read them all.
//! `format_1` gives the events of the first data format the facts that a rule would give them today.
//!
//! This crate is internal. Its Rust API may change in any release.

pub mod core;
pub mod families;
mod format_1;
mod open;
mod views;

use osmos_model::{SpaceName, Timestamp};

pub use self::{
    core::{
        Cause, Credential, Entry, History, Kernel, Logged, Lookup, Posted, Reader, Reading, Seen, Stop,
        Transaction, WorkingCopy, check_team,
    },
    families::{
        artifacts::{Content, Upload, upload},
        erasures::{Erased, Eraser, erase},
        intents::{lapse, renew},
        tasks::{Budget, TaskFact, check_result_schema},
        webhooks::{record_sent, set_webhook},
    },
    views::{Card, Holding, Overview, Protocol},
};

impl Kernel {
    /// A space with an empty log.
    pub fn new(space: SpaceName) -> Self {
        Self::empty(space, families::ALL)
    }

    /// The space as of a snapshot, unless that is damaged or from another release.
    pub fn restore(space: SpaceName, snapshot: &[u8]) -> Option<Self> {
        Self::from_snapshot(space, families::ALL, snapshot)
    }

    /// The events that follow a copy of another space's log. They end that space's tokens and webhooks in the copy.
    pub fn forked(mut self, seed: osmos_model::Digest, reading: Reading) -> Vec<Entry> {
        self.start(seed, reading);
        let bearers = self.state.roster.tokens.listed().map(|(_, token)| token.bearer.clone());
        let bearers = std::collections::BTreeSet::from_iter(bearers);
        let webhooks = self.webhooks().webhooks;
        self.add_at_start(reading, |tx| {
            for bearer in &bearers {
                tx.revoke(bearer, None);
            }
            for webhook in webhooks {
                // It is refused only if there is no such webhook.
                _ = set_webhook(tx, &osmos_model::webhook::WebhookSet { name: webhook.name, webhook: None });
            }
        })
    }

    /// Whether unloading the space at `now`, and loading it again, would change nothing.
    pub fn can_rest(&self, now: Timestamp) -> bool {
        self.would_keep_timers(now) && self.due_webhooks().next().is_none()
    }
}
