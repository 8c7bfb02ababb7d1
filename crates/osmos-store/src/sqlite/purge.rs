//! Drives a scrub on the thread that writes the log, and answers those who wait for its end.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{erase, failed, scrub::Scrub};
use crate::{Error, Result};

/// How long an erasure's sender waits for another program to end its read. The scrub goes on trying after that.
const PATIENCE: Duration = Duration::from_secs(10);
/// Between two tries while such a read lasts.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Purge {
    /// The next step, and when it is due.
    next: Option<(Scrub, Instant)>,
    waiters: Vec<oneshot::Sender<Result<()>>>,
}

impl Purge {
    /// Finishes what the last process left, as far as that needs no wait. A full disk must not keep the log from being read.
    pub(super) fn resume(db: &Connection, folder: &Path) -> Self {
        let mut purge = Self::default();
        if erase::is_unfinished(folder) {
            purge.restart();
            while purge.pause() == Some(Duration::ZERO) {
                purge.step(db, folder);
            }
        }
        purge
    }

    /// The rows that are copied already may hold text that has now been erased.
    pub(super) fn restart(&mut self) {
        self.next = Some((Scrub::Begin, Instant::now()));
    }

    pub(super) fn wait(&mut self, folder: &Path, done: oneshot::Sender<Result<()>>) {
        if !erase::is_unfinished(folder) {
            _ = done.send(Ok(()));
            return;
        }
        if self.next.is_none() {
            self.restart();
        }
        self.waiters.push(done);
    }

    /// How long until its next step, if it has one.
    pub(super) fn pause(&self) -> Option<Duration> {
        self.next.map(|(_, due)| due.saturating_duration_since(Instant::now()))
    }

    /// Does nothing unless a step is due.
    pub(super) fn step(&mut self, db: &Connection, folder: &Path) {
        let Some((scrub, _)) = self.next.take_if(|(_, due)| *due <= Instant::now()) else { return };
        let stepped = match scrub.step(db) {
            Ok(Scrub::Done) => erase::finish(db, folder).map(|()| Scrub::Done),
            other => other,
        };
        match stepped {
            Ok(Scrub::Done) => self.tell(|| Ok(())),
            Ok(next @ Scrub::Checkpoint { since }) if next == scrub => {
                self.next = Some((next, Instant::now() + PAUSE));
                if since.elapsed() > PATIENCE {
                    self.tell(|| Err(Error::Pinned));
                }
            }
            Ok(next) => self.next = Some((next, Instant::now())),
            Err(error) => {
                tracing::error!(
                    "erased text stays in the files until there is room for a second copy of the log: {error}"
                );
                Scrub::abandon(db);
                self.tell(|| Err(failed(&error)));
            }
        }
    }

    fn tell(&mut self, result: impl Fn() -> Result<()>) {
        for done in self.waiters.drain(..) {
            _ = done.send(result());
        }
    }
}
