//! Merges small segments into larger ones, a slice of their terms at a time.
//!
//! A segment is merged with all that are newer once those are several times its size. So each posting is written a few
//! times, and the number of segments grows only with the logarithm of the log.

use std::ops::Range;

use osmos_store::Result;
use osmos_views::index::{
    Sizes,
    page::{Entries, Layout},
};

use super::open::{Open, Segment};
use crate::{
    blocking::away_if,
    log::Log,
    pages::{Changes, Page},
};

/// How many times its own size the newer segments have, when a segment is merged with them.
const FAN_IN: usize = 4;
/// Pages that are written in one step: 1 to 2 MB.
const SLICE_PAGES: u32 = 256;

/// A merge that is under way. Until it ends, look-ups read the segments that it is made of.
pub(super) struct Merge {
    /// Their places among the segments.
    sources: Range<usize>,
    into: Segment,
    pages_done: u32,
}

pub(super) enum Merging {
    Idle,
    WentOn,
    LostAPage,
}

impl Open {
    pub(super) async fn merge_step(&mut self, log: &Log) -> Result<Merging> {
        let Some(mut merge) = self.merge.take().or_else(|| self.begin_merge()) else {
            return Ok(Merging::Idle);
        };
        let Segment { number, layout, .. } = merge.into;
        let slice = merge.pages_done..layout.pages().min(merge.pages_done + SLICE_PAGES);
        let mut wanted = Vec::new();
        for source in &self.saved.segments[merge.sources.clone()] {
            let places = source.layout.covering(layout, &slice);
            wanted.extend(places.map(|place| Page::Terms { segment: source.number, place }));
        }
        let Some(pages) = log.pages(&wanted).await?.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(Merging::LostAPage);
        };

        merge.pages_done = slice.end;
        let write = move || {
            let merged = Entries::merged(&pages).into_pages(layout, &slice);
            let bytes: usize = merged.iter().map(Vec::len).sum();
            let mut changes = Changes::default();
            for (place, content) in slice.zip(merged) {
                changes.put(Page::Terms { segment: number, place }, &content);
            }
            (changes, bytes)
        };
        let (changes, bytes) = away_if(true, write).await;
        merge.into.bytes += bytes;
        if merge.pages_done == layout.pages() {
            self.end_merge(log, merge, changes).await?;
        } else {
            log.change_pages(changes).await?;
            self.merge = Some(merge);
        }
        Ok(Merging::WentOn)
    }

    fn begin_merge(&mut self) -> Option<Merge> {
        let segments = &self.saved.segments;
        let bytes_from = |place: usize| segments[place..].iter().map(|it| it.bytes).sum::<usize>();
        // Segments of next to nothing count alike, or they would add up without end.
        let is_outgrown = |place: &usize| bytes_from(place + 1) >= FAN_IN * segments[*place].bytes.max(1);
        let oldest = (0..segments.len()).find(is_outgrown)?;
        let into = Segment {
            number: self.saved.next_number,
            first: segments[oldest].first,
            layout: Layout::for_bytes(bytes_from(oldest)),
            bytes: 0,
        };
        self.saved.next_number += 1;
        Some(Merge { sources: oldest..segments.len(), into, pages_done: 0 })
    }

    async fn end_merge(&mut self, log: &Log, merge: Merge, mut changes: Changes) -> Result<()> {
        let Merge { sources, into, .. } = merge;
        let sizes = Sizes::joined(into.first, &self.sizes[sources.clone()]);
        changes.put(Page::Sizes { segment: into.number }, &sizes.codes);
        // Any other pages that are numbered among theirs are of merges that were given up.
        let numbers = self.saved.segments[sources.clone()].iter().map(|source| source.number);
        changes.remove_segments(numbers.min().unwrap_or(into.number)..into.number);

        let mut saved = self.saved.clone();
        saved.segments.splice(sources.clone(), [into]);
        self.save(log, saved, changes).await?;
        self.sizes.splice(sources, [sizes]);
        Ok(())
    }
}
