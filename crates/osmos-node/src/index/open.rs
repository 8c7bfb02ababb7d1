//! The index of terms while it is in use: its segments, and the events that are in none yet.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use hashlink::LruCache;
use osmos_model::{Digest, Seq};
use osmos_store::{End, Error, Result};
use osmos_text::terms::Term;
use osmos_views::index::{
    Found, Postings, Recent, Sizes,
    page::{self, Layout},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::merge::Merge;
use crate::{
    blocking::{LONG_BYTES, aside_if, away_if},
    log::Log,
    pages::{Changes, Page},
};

/// Events that are read for one step.
const STEP: usize = 1_024;
/// Once it has caught up, so many events are written as a segment. A start indexes at most about as many again.
const SEGMENT_EVENTS: u64 = 1_024;
/// So many postings always are. They take 5 to 20 MB.
const SEGMENT_POSTINGS: usize = 200_000;
/// For the postings that were looked up last.
const CACHE_BYTES: usize = 4 << 20;

pub(super) struct Open {
    pub(super) saved: Saved,
    /// For each segment.
    pub(super) sizes: Vec<Sizes>,
    pub(super) merge: Option<Merge>,
    recent: Recent,
    /// The newest event that it has.
    pub(super) head: Seq,
    head_id: Digest,
    /// After a write has failed, as on a full disk: the postings at which to try again.
    next_try: usize,
    cache: Mutex<Cache>,
}

/// What [`Page::Segments`] holds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Saved {
    /// The oldest first.
    pub(super) segments: Vec<Segment>,
    pub(super) next_number: u32,
    /// The newest event in them.
    head: Seq,
    head_id: Digest,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Segment {
    pub(super) number: u32,
    pub(super) first: Seq,
    pub(super) layout: Layout,
    pub(super) bytes: usize,
}

/// A segment never changes, so nothing here goes out of date.
struct Cache {
    postings: LruCache<(u32, Term), Arc<Postings>>,
    bytes: usize,
}

impl Open {
    pub(super) async fn load(log: &Log) -> Result<Self> {
        let page = log.page(Page::Segments).await?;
        let saved: Saved = page.and_then(|page| serde_json::from_slice(&page).ok()).unwrap_or_default();
        let pages = Vec::from_iter(saved.segments.iter().map(|it| Page::Sizes { segment: it.number }));
        let sizes = saved.segments.iter().zip(log.pages(&pages).await?);
        let sizes = sizes.map(|(segment, codes)| Some(Sizes { first: segment.first, codes: codes?.into() }));
        Ok(match sizes.collect() {
            Some(sizes) if saved.head.0 > 0 && log.has(saved.head, saved.head_id).await? => {
                Self::of(saved, sizes)
            }
            _ => Self::empty(),
        })
    }

    pub(super) async fn discard(log: &Log) -> Result<()> {
        let mut changes = Changes::default();
        changes.remove_segments(0..u32::MAX);
        changes.put(Page::Segments, &[]);
        log.change_pages(changes).await
    }

    pub(super) fn empty() -> Self {
        Self::of(Saved::default(), Vec::new())
    }

    fn of(saved: Saved, sizes: Vec<Sizes>) -> Self {
        Self {
            recent: Recent::starting_at(saved.head.next()),
            head: saved.head,
            head_id: saved.head_id,
            saved,
            sizes,
            merge: None,
            next_try: 0,
            cache: Cache { postings: LruCache::new_unbounded(), bytes: 0 }.into(),
        }
    }

    /// How many events are in no segment.
    pub(super) fn unsaved(&self) -> u64 {
        self.head.0 - self.saved.head.0
    }

    /// Files the next few events up to `head`.
    pub(super) async fn extend(&mut self, log: &Log, head: Seq) -> Result<()> {
        let previous = (self.head.0 > 0).then_some(self.head_id);
        let events = log.read(self.head.next()..head.next(), End::Oldest, STEP, previous).await?;
        let Some(last) = events.last() else {
            return Err(Error::Failed(format!("the log of {} ends before {head}", log.space)));
        };
        (self.head, self.head_id) = (last.event.seq, last.event.id);
        let bytes: usize = events.iter().map(|logged| logged.event.body.bytes()).sum();
        let mut recent = self.take_recent();
        let add = move || {
            for logged in &events {
                recent.add(logged);
            }
            recent
        };
        self.recent = away_if(bytes > LONG_BYTES / 4, add).await;

        let postings = self.recent.postings();
        let is_due = postings >= SEGMENT_POSTINGS || (self.head == head && self.unsaved() >= SEGMENT_EVENTS);
        if is_due
            && postings >= self.next_try
            && let Err(error) = self.save_recent(log).await
        {
            tracing::warn!("the index of {} stays in memory for now: {error}", log.space);
            self.next_try = 2 * postings;
        }
        Ok(())
    }

    /// Writes the recent events as a segment.
    pub(super) async fn save_recent(&mut self, log: &Log) -> Result<()> {
        let number = self.saved.next_number;
        let mut changes = Changes::default();
        // A crash or a lost list may have left pages under this number and later ones.
        changes.remove_segments(number..u32::MAX);
        let recent = self.take_recent();
        let write = move || {
            let entries = recent.entries();
            let bytes = entries.bytes();
            let layout = Layout::for_bytes(bytes);
            for (place, content) in (0..).zip(entries.into_pages(layout, &(0..layout.pages()))) {
                changes.put(Page::Terms { segment: number, place }, &content);
            }
            (Segment { number, first: recent.sizes.first, layout, bytes }, changes, recent)
        };
        let (segment, mut changes, recent) = away_if(true, write).await;
        self.recent = recent;
        changes.put(Page::Sizes { segment: number }, &self.recent.sizes.codes);

        let mut segments = self.saved.segments.clone();
        segments.push(segment);
        let saved = Saved { segments, next_number: number + 1, head: self.head, head_id: self.head_id };
        self.save(log, saved, changes).await?;
        let saved_part = self.take_recent();
        self.sizes.push(saved_part.sizes);
        self.next_try = 0;
        Ok(())
    }

    /// No step is ever cut short, so whoever takes it also puts it back or saves it.
    fn take_recent(&mut self) -> Recent {
        std::mem::replace(&mut self.recent, Recent::starting_at(self.head.next()))
    }

    /// Makes `changes`, and with them puts `saved` in force.
    pub(super) async fn save(&mut self, log: &Log, saved: Saved, mut changes: Changes) -> Result<()> {
        changes.put(Page::Segments, &serde_json::to_vec(&saved).expect("it holds only plain data"));
        log.change_pages(changes).await?;
        self.saved = saved;
        Ok(())
    }

    /// `None` if a page has been lost.
    pub(super) async fn find(&self, log: &Log, terms: &[Term]) -> Result<Option<Found>> {
        let mut found = Found::default();
        found.sizes.extend(self.sizes.iter().chain([&self.recent.sizes]).cloned());
        let mut missing = BTreeMap::<Page, Vec<(u32, Term)>>::new();
        for term in BTreeSet::from_iter(terms.iter().copied()) {
            let postings = found.postings.entry(term).or_default();
            postings.push(self.recent.get(term).into());
            let mut cache = self.cache.lock();
            for Segment { number, layout, .. } in &self.saved.segments {
                let page = Page::Terms { segment: *number, place: layout.page_of(term) };
                match cache.postings.get(&(*number, term)) {
                    Some(known) => postings.push(known.clone()),
                    None => missing.entry(page).or_default().push((*number, term)),
                }
            }
        }

        let pages = log.pages(&Vec::from_iter(missing.keys().copied())).await?;
        let Some(pages) = pages.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        aside_if(pages.iter().map(Vec::len).sum::<usize>() > 32 * LONG_BYTES, || {
            for (content, keys) in pages.iter().zip(missing.into_values()) {
                for (segment, term) in keys {
                    let postings = Arc::new(page::find(content, term));
                    found.postings.entry(term).or_default().push(postings.clone());
                    self.cache.lock().insert((segment, term), postings);
                }
            }
        });
        Ok(Some(found))
    }
}

impl Cache {
    fn insert(&mut self, key: (u32, Term), postings: Arc<Postings>) {
        self.bytes += postings.bytes();
        self.bytes -= self.postings.insert(key, postings).map_or(0, |replaced| replaced.bytes());
        while self.bytes > CACHE_BYTES
            && let Some((_, oldest)) = self.postings.remove_lru()
        {
            self.bytes -= oldest.bytes();
        }
    }
}
