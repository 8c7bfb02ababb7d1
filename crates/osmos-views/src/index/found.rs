//! What the index of terms gives a read.

use std::{collections::BTreeMap, sync::Arc};

use osmos_model::Seq;
use osmos_text::terms::Term;
use roaring::MultiOps;

use super::{Seqs, filing::Field};

/// A size is kept in one byte, as the power of this that is nearest to it. That is within 5%, up to a gigabyte.
const SIZE_BASE: f64 = 1.1;
/// With no more events than this to choose from, large sets are narrowed before they are joined.
const SMALL_POOL: u64 = 4_096;

/// The events of one segment of the log that have a term, by the field that has it.
#[derive(Default)]
pub struct Postings(pub(super) Vec<(Field, Seqs)>);

/// About how much text each event of a segment has, from its first seq on.
#[derive(Clone)]
pub struct Sizes {
    pub first: Seq,
    pub codes: Arc<Vec<u8>>,
}

/// The answer to a look-up. No gate has seen it.
#[derive(Default)]
pub struct Found {
    pub postings: BTreeMap<Term, Vec<Arc<Postings>>>,
    /// The oldest segment first.
    pub sizes: Vec<Sizes>,
    /// With an embedding model: how similar each event that has a vector is to what is sought.
    pub similar: Vec<(Seq, f32)>,
}

impl Postings {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        const OVERHEAD: usize = 128;
        OVERHEAD + self.0.iter().map(|(_, seqs)| OVERHEAD + seqs.serialized_size()).sum::<usize>()
    }
}

impl Sizes {
    pub(super) fn set(&mut self, seq: Seq, bytes: usize) {
        let codes = Arc::make_mut(&mut self.codes);
        codes.resize((seq.0 - self.first.0) as usize, 0);
        codes.push((bytes as f64).log(SIZE_BASE).round() as u8);
    }

    /// Those of segments that follow each other.
    pub fn joined(first: Seq, all: &[Self]) -> Self {
        let mut codes = Vec::new();
        for sizes in all {
            codes.resize((sizes.first.0 - first.0) as usize, 0);
            codes.extend(sizes.codes.iter());
        }
        Self { first, codes: codes.into() }
    }
}

impl Found {
    /// Whether ranking by it may take more than a moment.
    pub fn is_large(&self) -> bool {
        const SMALL_BYTES: usize = 8 << 20;
        self.postings.values().flatten().map(|postings| postings.bytes()).sum::<usize>() > SMALL_BYTES
    }

    /// The events of `pool` that have any of `terms`, in a field that `is_wanted`.
    pub(super) fn having(&self, terms: &[Term], pool: &Seqs, is_wanted: impl Fn(&str) -> bool) -> Seqs {
        let sets = self.sets(terms).filter(|(field, _)| is_wanted(field)).map(|(_, seqs)| seqs);
        if pool.len() <= SMALL_POOL { sets.map(|seqs| pool & seqs).union() } else { sets.union() & pool }
    }

    /// For terms of the envelope, which no gate narrows.
    pub(crate) fn having_any(&self, terms: &[Term]) -> Seqs {
        self.sets(terms).map(|(_, seqs)| seqs).union()
    }

    fn sets(&self, terms: &[Term]) -> impl Iterator<Item = &(Field, Seqs)> {
        terms.iter().filter_map(|term| self.postings.get(term)).flatten().flat_map(|postings| &postings.0)
    }

    pub(super) fn text_bytes(&self, seq: Seq) -> Option<f64> {
        let sizes = self.sizes.iter().rfind(|sizes| sizes.first <= seq)?;
        let code = sizes.codes.get((seq.0 - sizes.first.0) as usize).filter(|code| **code > 0)?;
        Some(SIZE_BASE.powi(i32::from(*code)))
    }
}
