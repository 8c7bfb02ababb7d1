//! A space's index of terms: a log-structured merge tree in the store's pages.
//!
//! ```text
//!  #1                         #800,000    #960,000  #999,000   #1,000,000
//!  ├── a large segment ───────┼── smaller ─┼─ small ─┼─ recent ─┤
//!                     in pages, never changed          in memory
//! ```
//!
//! New events are filed in memory. A thousand or so are written as a segment, and segments are merged as they add up, so a
//! look-up reads one page from each of about ten. All of that goes a short step at a time. The background takes the steps,
//! and a read takes those that are still to be taken.

mod chores;
mod merge;
mod open;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use osmos_model::Seq;
use osmos_store::{Error, Result};
use osmos_text::terms::Term;
use osmos_views::index::Found;
use tokio::sync::{Notify, RwLock, RwLockWriteGuard};

pub(crate) use self::chores::keep_up;
use self::open::Open;
use crate::log::Log;

/// How often one read has the index made anew, if pages keep turning out to be lost.
const REBUILDS: usize = 2;

#[derive(Default)]
pub(crate) struct Index {
    /// `None` until it is needed, and again once it has gone unused. Every write of its pages is made under this lock.
    open: RwLock<Option<Open>>,
    /// How far it had got when it was last open.
    reached: AtomicU64,
    used: Notify,
}

/// While this lasts, nothing is indexed.
pub(crate) struct Paused<'a>(
    #[expect(dead_code, reason = "it is only held")] RwLockWriteGuard<'a, Option<Open>>,
);

pub(crate) struct Answer {
    pub(crate) found: Found,
    /// False if the index lacked the newest events.
    pub(crate) is_complete: bool,
}

impl Index {
    /// For an erasure, which drops the pages. What is in memory goes here, and nothing can bring it back meanwhile.
    pub(crate) async fn forget(&self) -> Paused<'_> {
        let mut open = self.open.write().await;
        *open = None;
        self.reached.store(0, Ordering::Relaxed);
        Paused(open)
    }

    pub(crate) fn reached(&self) -> Seq {
        Seq(self.reached.load(Ordering::Relaxed))
    }
}

impl Log {
    /// Looks up `terms` in the log up to `head`. With `patience`, it waits only so long for the index to get there.
    pub(crate) async fn look_up_terms(
        self: &Arc<Self>,
        head: Seq,
        patience: Option<Duration>,
        terms: &[Term],
    ) -> Result<Answer> {
        self.index.used.notify_one();
        for _ in 0..=REBUILDS {
            let caught_up =
                tokio::time::timeout(patience.unwrap_or(Duration::MAX), self.index_up_to(head)).await;
            let is_late = caught_up.is_err();
            if let Ok(outcome) = caught_up {
                outcome?;
            }
            let guard = self.index.open.read().await;
            let Some(open) = guard.as_ref().filter(|open| is_late || open.head >= head) else {
                if is_late {
                    return Ok(Answer { found: Found::default(), is_complete: false });
                }
                continue;
            };
            if let Some(found) = open.find(self, terms).await? {
                return Ok(Answer { found, is_complete: open.head >= head });
            }
            drop(guard);
            _ = self.apart(|log| async move { log.discard_index().await }).await;
        }
        Err(Error::Failed("the index of words is lost as soon as it is made".into()))
    }

    /// Drops the index from memory and from the store.
    pub(crate) async fn discard_index(&self) -> Result<()> {
        let mut open = self.index.open.write().await;
        self.index.reached.store(0, Ordering::Relaxed);
        // It starts afresh even if the store can't be changed, as on a full disk.
        *open = Some(Open::empty());
        Open::discard(self).await
    }

    async fn index_up_to(self: &Arc<Self>, head: Seq) -> Result<()> {
        while self.index.open.read().await.as_ref().is_none_or(|open| open.head < head) {
            self.apart(move |log| async move { log.index_step(head).await }).await?;
        }
        Ok(())
    }

    /// Takes one step towards `head`.
    async fn index_step(&self, head: Seq) -> Result<()> {
        let mut guard = self.index.open.write().await;
        // It is taken out meanwhile, so that a panic leaves none that is half changed.
        let mut open = match guard.take() {
            Some(open) => open,
            None => Open::load(self).await?,
        };
        let extended = if open.head < head { open.extend(self, head).await } else { Ok(()) };
        self.index.reached.store(open.head.0, Ordering::Relaxed);
        *guard = Some(open);
        extended
    }

    /// Runs `work` to its end even if the caller hangs up, so that no write of pages outlasts its hold on the lock.
    async fn apart<T, F>(self: &Arc<Self>, work: impl FnOnce(Arc<Self>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        tokio::spawn(work(self.clone())).await.map_err(|error| Error::Failed(error.to_string()))?
    }
}
