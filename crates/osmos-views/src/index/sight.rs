//! What one reader may see of the indexes. Nothing that is hidden from it changes what this gives.

use std::{collections::BTreeSet, ops::RangeInclusive};

use osmos_kernel::{
    Reader,
    core::{Class, View},
};
use osmos_model::Seq;
use osmos_text::terms::Term;

use super::{Catalog, Found, Seqs, filing::ENVELOPE};

/// The bytes of text that an event is taken to have where the reader may not know: about two sentences.
pub(crate) const TYPICAL_BYTES: f64 = 150.0;

pub(crate) struct Sight<'k> {
    catalog: &'k Catalog,
    pub(crate) range: RangeInclusive<u64>,
    pub(crate) readable: Seqs,
    /// Those of which it sees only some fields, by which fields.
    narrowed: Vec<(View<'k>, Seqs)>,
}

impl<'k> Sight<'k> {
    /// The readable events after `floor` whose class is `wanted`.
    pub(crate) fn of(
        reader: &Reader<'k>,
        catalog: &'k Catalog,
        floor: Seq,
        wanted: impl Fn(&Class) -> bool,
    ) -> Self {
        let range = floor.next().0..=reader.kernel.head().0;
        let view = |class: &Class| reader.viewer.view(&class.heading());
        let mut narrowings = BTreeSet::new();
        let readable = catalog.select(&range, |class| {
            wanted(class)
                && match view(class) {
                    View::Whole(_) => true,
                    View::Fields(paths) => {
                        narrowings.insert(paths);
                        true
                    }
                    View::Hidden(_) => false,
                }
        });
        let narrowed = narrowings.into_iter().map(|paths| {
            let seqs =
                catalog.select(&range, |class| matches!(view(class), View::Fields(own) if own == paths));
            (View::Fields(paths), seqs)
        });
        Self { catalog, readable, narrowed: narrowed.collect(), range }
    }

    /// The readable events whose class is `wanted`.
    pub(crate) fn select(&self, wanted: impl FnMut(&Class) -> bool) -> Seqs {
        self.catalog.select(&self.range, wanted) & &self.readable
    }

    pub(crate) fn catalog(&self) -> &'k Catalog {
        self.catalog
    }

    /// Those of `pool` that have any of `terms` in a field that the reader sees. All of `pool` must be readable.
    pub(crate) fn having(&self, found: &Found, terms: &[Term], pool: &Seqs) -> Seqs {
        let mut having = found.having(terms, pool, |_| true);
        for (view, seqs) in &self.narrowed {
            let in_doubt = &having & seqs;
            let in_sight = found.having(terms, &in_doubt, |field| field == ENVELOPE || view.covers(field));
            having -= in_doubt - in_sight;
        }
        having
    }

    pub(crate) fn is_whole(&self, seq: Seq) -> bool {
        self.narrowed.iter().all(|(_, seqs)| !seqs.contains(seq.0))
    }

    /// About how much text a readable event has.
    pub(crate) fn text_bytes(&self, found: &Found, seq: Seq) -> f64 {
        found.text_bytes(seq).filter(|_| self.is_whole(seq)).unwrap_or(TYPICAL_BYTES)
    }
}
