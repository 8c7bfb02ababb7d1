//! Sets of seqs.

use std::ops::RangeInclusive;

use osmos_model::Seq;
use roaring::{MultiOps, RoaringTreemap};

pub(crate) type Seqs = RoaringTreemap;

/// Up to this many seqs are quicker to copy one by one than to cut out of whole sets.
const SHORT_RANGE: u64 = 2_048;

/// The seqs in `range` that any of `sets` has.
pub(crate) fn union_in<'a>(sets: impl IntoIterator<Item = &'a Seqs>, range: &RangeInclusive<u64>) -> Seqs {
    if range.end().saturating_sub(*range.start()) < SHORT_RANGE {
        let within = |set| from(set, *range.start()).take_while(|seq| seq <= range.end());
        return sets.into_iter().flat_map(within).collect();
    }
    let mut union = sets.union();
    union.remove_range(..*range.start());
    union.remove_range(range.end() + 1..);
    union
}

pub(crate) fn newest(set: &Seqs) -> impl Iterator<Item = Seq> {
    set.iter().rev().map(Seq)
}

/// The nearest first.
pub(crate) fn after(set: &Seqs, seq: Seq) -> impl Iterator<Item = Seq> {
    from(set, seq.next().0).map(Seq)
}

/// The nearest first.
pub(crate) fn before(set: &Seqs, seq: Seq) -> impl Iterator<Item = Seq> {
    let mut seqs = set.iter();
    seqs.advance_back_to(seq.previous().0);
    seqs.rev().map(Seq)
}

fn from(set: &Seqs, first: u64) -> impl Iterator<Item = u64> {
    let mut seqs = set.iter();
    seqs.advance_to(first);
    seqs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_and_neighbours_are_exact_in_sparse_and_dense_sets() {
        for step in [1, 7, 5_000] {
            let all = Vec::from_iter((1..200_000).step_by(step));
            let set = Seqs::from_iter(&all);
            for at in [0, 1, 64, 65_535, 65_536, 70_001, 199_999, 300_000] {
                let later = all.iter().copied().filter(|seq| *seq > at).map(Seq);
                assert!(after(&set, Seq(at)).take(99).eq(later.take(99)), "{step} {at}");
                let earlier = all.iter().rev().copied().filter(|seq| *seq < at).map(Seq);
                assert!(before(&set, Seq(at)).take(99).eq(earlier.take(99)), "{step} {at}");
                for range in [at..=at + 100, at..=at + 9_000] {
                    let within = all.iter().copied().filter(|seq| range.contains(seq));
                    assert!(union_in([&set], &range).iter().eq(within), "{step} {range:?}");
                }
            }
        }
    }
}
