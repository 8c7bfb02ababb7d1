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
/// A snapshot is kept for good if the log has grown by so many events since the last that was,
const KEPT_AFTER_EVENTS: u64 = 16_384;
/// and by so many times the snapshot's size.
const KEPT_AFTER_SIZES: usize = 6;

impl Log {
    /// Both are as of `head`.
    pub(crate) async fn save(&self, head: Seq, snapshot: Vec<u8>, catalog: Vec<u8>) -> Result<()> {
        let mut changes = Changes::default();
        changes.put(Page::Catalog, &catalog);
        let mut kept = self.past_states().await?;
        kept.retain(|seq| *seq <= head);
        let least = KEPT_AFTER_EVENTS.max((KEPT_AFTER_SIZES * snapshot.len() / TYPICAL_EVENT_BYTES) as u64);
        if head.0 - kept.last().map_or(0, |last| last.0) >= least {
            kept.push(head);
            changes.put(Page::PastStates, &serde_json::to_vec(&kept).expect("they are numbers"));
            changes.put(Page::PastState(head), &snapshot);
        }
        let changed = self.change_pages(changes).await;
        self.store.save_snapshot(&self.space, snapshot).await.and(changed)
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

    async fn past_states(&self) -> Result<Vec<Seq>> {
        let page = self.page(Page::PastStates).await?;
        Ok(page.and_then(|page| serde_json::from_slice(&page).ok()).unwrap_or_default())
    }
}
