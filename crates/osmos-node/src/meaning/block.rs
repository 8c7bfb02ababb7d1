//! The vectors of a run of consecutive seqs.

use std::ops::RangeInclusive;

use osmos_model::{Digest, Seq, limits};
use osmos_store::Result;
use osmos_views::index::Vector;
use serde::{Deserialize, Serialize};

use crate::{
    log::Log,
    pages::{Changes, Page},
};

const SEQS: u64 = 256;
const KEPT: u64 = limits::VECTOR_EVENTS / SEQS;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Block {
    pub(super) number: u64,
    model: String,
    /// The newest seq that has been looked at.
    pub(super) reached: Seq,
    /// The newest event that it is made of, if there is any.
    pub(super) last: Option<(Seq, Digest)>,
    /// In order.
    pub(super) vectors: Vec<(Seq, Vector)>,
}

impl Block {
    pub(super) fn empty(number: u64, model: &str) -> Self {
        Self { number, model: model.to_owned(), reached: Seq(number * SEQS), last: None, vectors: Vec::new() }
    }

    pub(super) fn number_of(seq: Seq) -> u64 {
        seq.previous().0 / SEQS
    }

    /// The numbers of those that are kept of a log that ends at `head`.
    pub(super) fn kept(head: Seq) -> RangeInclusive<u64> {
        let newest = Self::number_of(head);
        newest.saturating_sub(KEPT - 1)..=newest
    }

    pub(super) fn end(&self) -> Seq {
        Seq((self.number + 1) * SEQS)
    }

    pub(super) fn get(&self, seq: Seq) -> Option<&Vector> {
        let place = self.vectors.binary_search_by_key(&seq, |(seq, _)| *seq).ok()?;
        Some(&self.vectors[place].1)
    }

    /// As it was stored, unless that is of another model, another log or an earlier turn of the ring.
    pub(super) async fn load(log: &Log, number: u64, model: &str) -> Result<Self> {
        let page = log.page(page_of(number)).await?;
        let stored = page.and_then(|page| rmp_serde::from_slice::<Self>(&page).ok());
        if let Some(block) = stored.filter(|block| block.number == number && block.model == model)
            && let Some((seq, id)) = block.last
            && log.has(seq, id).await?
        {
            return Ok(block);
        }
        Ok(Self::empty(number, model))
    }

    pub(super) async fn save(&self, log: &Log) -> Result<()> {
        let mut changes = Changes::default();
        changes.put(page_of(self.number), &rmp_serde::to_vec(self).expect("it holds only plain data"));
        log.change_pages(changes).await
    }
}

fn page_of(number: u64) -> Page {
    Page::Vectors { place: (number % KEPT) as u32 }
}
