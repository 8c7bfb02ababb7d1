//! What spares a space the replay of its whole log: its snapshot and catalog for a start, and older snapshots for a step back.

use std::ops::ControlFlow;

use osmos_kernel::{Kernel, Logged};
use osmos_model::Seq;
use osmos_store::{End, Result};
use osmos_views::index::SavedCatalog;

use crate::{
    blocking::away_if,
    log::Log,
    pages::{Changes, Page},
};

/// Replay doesn't see sizes, and this is close enough to decide when to save.
pub(crate) const TYPICAL_EVENT_BYTES: usize = 512;
/// A step back replays from the last state that is kept, at about 5 µs an event. So one is kept after so many events,
const KEPT_AFTER_EVENTS: u64 = 16_384;
/// or after one for every so many bytes of it if that is more. Even short events then take four times the room.
const STATE_BYTES_PER_EVENT: usize = 64;

/// How many events there are to be between two states that are kept, if each has so many bytes.
pub(crate) fn events_between_states(state_bytes: usize) -> u64 {
    KEPT_AFTER_EVENTS.max((state_bytes / STATE_BYTES_PER_EVENT) as u64)
}

impl Log {
    pub(crate) async fn save(&self, snapshot: Vec<u8>, catalog: &[u8]) -> Result<()> {
        let mut changes = Changes::default();
        changes.put(Page::Catalog, catalog);
        let changed = self.change_pages(changes).await;
        self.store.save_snapshot(&self.space, snapshot).await.and(changed)
    }

    /// Keeps the state as of `head` for good, for stepping back.
    pub(crate) async fn keep_past_state(&self, head: Seq, snapshot: &[u8]) -> Result<()> {
        let mut kept = self.past_states().await?;
        kept.retain(|seq| *seq < head);
        kept.push(head);
        let mut changes = Changes::default();
        changes.put(Page::PastStates, &serde_json::to_vec(&kept).expect("they are numbers"));
        changes.put(Page::PastState(head), snapshot);
        self.change_pages(changes).await
    }

    /// Brings the catalog up to `head` at least.
    pub(crate) async fn load_catalog(&self, head: Seq) -> Result<()> {
        if head == Seq(0) {
            return Ok(());
        }
        let page = self.page(Page::Catalog).await.unwrap_or_default();
        if let Some(saved) = page.and_then(|page| SavedCatalog::from_bytes(&page))
            && let (seq, id) = saved.head()
            && self.has(seq, id).await?
        {
            self.catalog.restore(saved);
        }
        let add = |logged: &Logged| {
            self.catalog.add([logged]);
            ControlFlow::Continue(())
        };
        self.scan(self.catalog.head().next()..head.next(), End::Oldest, add).await
    }

    /// The newest state that is kept from after `floor`, and from no later than `to`.
    pub(crate) async fn past_state(&self, floor: Seq, to: Seq) -> Result<Option<Kernel>> {
        let kept = self.past_states().await?;
        let Some(seq) = kept.into_iter().rfind(|seq| floor < *seq && *seq <= to) else { return Ok(None) };
        let page = self.page(Page::PastState(seq)).await?;
        let space = self.space.clone();
        let restored = away_if(true, move || Kernel::restore(space, &page?)).await;
        Ok(match restored {
            Some(kernel) if self.has(seq, kernel.head_id()).await? => Some(kernel),
            _ => None,
        })
    }

    /// Oldest first.
    pub(crate) async fn past_states(&self) -> Result<Vec<Seq>> {
        let page = self.page(Page::PastStates).await?;
        Ok(page.and_then(|page| serde_json::from_slice(&page).ok()).unwrap_or_default())
    }
}
