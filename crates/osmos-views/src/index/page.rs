//! The pages in which a segment of the index is stored.
//!
//! A term is a hash, so its first bits say which page has it, and a look-up reads that one page. With 2 bits:
//!
//! ```text
//! page 0: terms 00…     page 1: terms 01…     page 2: terms 10…     page 3: terms 11…
//! ```
//!
//! A page is a row of entries, in the order of their terms. An entry is a term (8 bytes), a field, and its seqs. The last
//! two each follow their length. Seqs are a list of differences in LEB128, or a zero and a Roaring bitmap if they are dense.

use std::ops::Range;

use osmos_text::terms::Term;

use super::{Postings, Seqs};

/// About the size of a page, unless one term takes more.
const PAGE_BYTES: usize = 4 << 10;
/// A longer list would be slow to read. A shorter one takes less room than a bitmap.
const LISTED_SEQS: usize = 1_024;
const BITMAP: u8 = 0;

/// How a segment is cut into pages.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Layout {
    bits: u32,
}

/// Entries in the order of their terms.
#[derive(Default)]
pub struct Entries(Vec<u8>);

struct Entry<'a> {
    term: Term,
    field: &'a str,
    seqs: &'a [u8],
    /// All of it, as it is stored.
    bytes: &'a [u8],
}

impl Layout {
    /// For a segment of about this size.
    pub fn for_bytes(bytes: usize) -> Self {
        Self { bits: bytes.div_ceil(PAGE_BYTES).max(1).ilog2() }
    }

    pub fn pages(self) -> u32 {
        1 << self.bits
    }

    pub fn page_of(self, term: Term) -> u32 {
        term.0.checked_shr(u64::BITS - self.bits).unwrap_or(0) as u32
    }

    /// Its pages that have any of the terms in `pages` of `other`.
    pub fn covering(self, other: Self, pages: &Range<u32>) -> Range<u32> {
        let scaled = |page: u32| u64::from(page) << self.bits;
        let start = scaled(pages.start) >> other.bits;
        let end = scaled(pages.end).div_ceil(1 << other.bits);
        start as u32..end as u32
    }
}

impl Entries {
    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// The contents of `pages`. Entries that belong in other pages are left out.
    pub fn into_pages(self, layout: Layout, pages: &Range<u32>) -> Vec<Vec<u8>> {
        let mut contents = vec![Vec::new(); pages.len()];
        for entry in entries(&self.0) {
            let page = layout.page_of(entry.term);
            if pages.contains(&page) {
                contents[(page - pages.start) as usize].extend(entry.bytes);
            }
        }
        contents
    }

    /// Merges the pages of several segments, which are given oldest first.
    pub fn merged(pages: &[Vec<u8>]) -> Self {
        let mut all: Vec<Entry<'_>> = pages.iter().flat_map(|page| entries(page)).collect();
        all.sort_by_key(|entry| (entry.term, entry.field));
        let mut merged = Self::default();
        for same in all.chunk_by(|one, next| (one.term, one.field) == (next.term, next.field)) {
            let Entry { term, field, .. } = same[0];
            if let [only] = same {
                merged.0.extend(only.bytes);
            } else if same.iter().all(|entry| entry.seqs[0] != BITMAP) {
                merged.add_list(
                    term,
                    field,
                    &Vec::from_iter(same.iter().flat_map(|entry| listed(entry.seqs))),
                );
            } else {
                merged.add_bitmap(term, field, &roaring::MultiOps::union(same.iter().map(Entry::set)));
            }
        }
        merged
    }

    /// `seqs` are in order.
    pub(super) fn add_list(&mut self, term: Term, field: &str, seqs: &[u64]) {
        if seqs.len() > LISTED_SEQS {
            return self.add_bitmap(term, field, &set_of(seqs.iter().copied()));
        }
        let mut list = Vec::new();
        let mut previous = 0;
        for seq in seqs {
            write_number(&mut list, seq - previous);
            previous = *seq;
        }
        self.add(term, field, &list);
    }

    fn add_bitmap(&mut self, term: Term, field: &str, seqs: &Seqs) {
        let mut bitmap = vec![BITMAP];
        seqs.serialize_into(&mut bitmap).expect("a vector takes any bytes");
        self.add(term, field, &bitmap);
    }

    fn add(&mut self, term: Term, field: &str, seqs: &[u8]) {
        self.0.extend(term.0.to_le_bytes());
        for part in [field.as_bytes(), seqs] {
            write_number(&mut self.0, part.len() as u64);
            self.0.extend(part);
        }
    }
}

impl Entry<'_> {
    fn set(&self) -> Seqs {
        match self.seqs {
            // The page's checksum vouches for it.
            [BITMAP, bitmap @ ..] => Seqs::deserialize_unchecked_from(bitmap).unwrap_or_default(),
            list => set_of(listed(list)),
        }
    }
}

/// What `page` has for `term`.
pub fn find(page: &[u8], term: Term) -> Postings {
    let own = entries(page).skip_while(|entry| entry.term < term).take_while(|entry| entry.term == term);
    Postings(own.map(|entry| (entry.field.into(), entry.set())).collect())
}

fn entries(page: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut rest = page;
    std::iter::from_fn(move || {
        let start = rest;
        let term = Term(u64::from_le_bytes(rest.split_off(..size_of::<Term>())?.try_into().ok()?));
        let field = str::from_utf8(read_part(&mut rest)?).ok()?;
        let seqs = read_part(&mut rest)?;
        Some(Entry { term, field, seqs, bytes: &start[..start.len() - rest.len()] })
    })
}

fn listed(mut list: &[u8]) -> impl Iterator<Item = u64> {
    let mut seq = 0;
    std::iter::from_fn(move || {
        seq += leb128::read::unsigned(&mut list).ok()?;
        Some(seq)
    })
}

fn set_of(in_order: impl Iterator<Item = u64>) -> Seqs {
    Seqs::from_sorted_iter(in_order).expect("seqs are filed in order")
}

fn read_part<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = leb128::read::unsigned(bytes).ok()?;
    bytes.split_off(..length as usize)
}

fn write_number(bytes: &mut Vec<u8>, number: u64) {
    leb128::write::unsigned(bytes, number).expect("a vector takes any bytes");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_of_any_layouts_merge_a_slice_at_a_time() {
        let mut terms = Vec::from_iter((0..50).map(|number| Term::of("", &number.to_string())));
        terms.sort();
        // Some terms are rare and some dense, so lists and bitmaps meet in every way.
        let seqs_of = |term: Term, range: Range<u64>| range.step_by(1 + (term.0 / 2 % 5).pow(4) as usize);
        let segments = [(1..3_001, 4), (3_001..3_100, 0), (3_100..4_000, 2)].map(|(range, bits)| {
            let mut entries = Entries::default();
            for term in &terms {
                entries.add_list(*term, "text", &Vec::from_iter(seqs_of(*term, range.clone())));
            }
            let layout = Layout { bits };
            (range, layout, entries.into_pages(layout, &(0..layout.pages())))
        });

        let layout = Layout { bits: 3 };
        let mut merged = Vec::new();
        for slice in [0..1, 1..6, 6..8] {
            let sources = segments.iter().flat_map(|(_, own, pages)| {
                own.covering(layout, &slice).map(|page| pages[page as usize].clone())
            });
            merged.extend(Entries::merged(&Vec::from_iter(sources)).into_pages(layout, &slice));
        }
        for term in terms {
            let expected =
                Seqs::from_iter(segments.iter().flat_map(|(range, ..)| seqs_of(term, range.clone())));
            assert_eq!(find(&merged[layout.page_of(term) as usize], term).0, [("text".into(), expected)]);
        }
    }
}
