//! The newest part of the index of terms, which is in memory until it is large enough to be written as a segment.

use std::collections::BTreeMap;

use osmos_kernel::Logged;
use osmos_model::Seq;
use osmos_text::terms::Term;

use super::{
    Postings, Seqs, Sizes,
    filing::{Field, Filing},
    page::Entries,
};

#[expect(clippy::disallowed_types, reason = "it is sorted before anything depends on its order")]
type Places = std::collections::HashMap<Term, Vec<Place>, foldhash::fast::RandomState>;

pub struct Recent {
    pub sizes: Sizes,
    /// For each term, where it stands, in the order of the log.
    places: Places,
    fields: Vec<Field>,
    field_numbers: BTreeMap<Field, u32>,
    postings: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    field: u32,
    seq: Seq,
}

impl Recent {
    pub fn starting_at(first: Seq) -> Self {
        Self {
            sizes: Sizes { first, codes: Vec::new().into() },
            places: Places::default(),
            fields: Vec::new(),
            field_numbers: BTreeMap::new(),
            postings: 0,
        }
    }

    /// How many times a term has been filed.
    pub fn postings(&self) -> usize {
        self.postings
    }

    pub fn add(&mut self, logged: &Logged) {
        let seq = logged.event.seq;
        let filing = Filing::of(logged);
        self.sizes.set(seq, filing.text_bytes);
        for (field, terms) in filing.fields {
            let place = Place { field: self.number_of(field), seq };
            for term in terms {
                if !self.file(term, place) {
                    self.file(term.repeated(), place);
                }
            }
        }
    }

    pub fn get(&self, term: Term) -> Postings {
        let places = self.places.get(&term).cloned().unwrap_or_default();
        let by_field = by_field(places).into_iter();
        Postings(by_field.map(|(field, seqs)| (self.fields[field].clone(), Seqs::from_iter(seqs))).collect())
    }

    pub fn entries(&self) -> Entries {
        let mut terms = Vec::from_iter(&self.places);
        terms.sort_unstable_by_key(|(term, _)| **term);
        let mut entries = Entries::default();
        for (term, places) in terms {
            for (field, seqs) in by_field(places.clone()) {
                entries.add_list(*term, &self.fields[field], &seqs);
            }
        }
        entries
    }

    /// Returns whether the term is new in that place.
    fn file(&mut self, term: Term, place: Place) -> bool {
        let places = self.places.entry(term).or_default();
        let is_new = places.last() != Some(&place);
        if is_new {
            places.push(place);
            self.postings += 1;
        }
        is_new
    }

    fn number_of(&mut self, field: Field) -> u32 {
        *self.field_numbers.entry(field).or_insert_with_key(|field| {
            self.fields.push(field.clone());
            self.fields.len() as u32 - 1
        })
    }
}

fn by_field(mut places: Vec<Place>) -> Vec<(usize, Vec<u64>)> {
    places.sort_unstable();
    places.dedup();
    let fields = places.chunk_by(|one, next| one.field == next.field);
    fields.map(|same| (same[0].field as usize, same.iter().map(|place| place.seq.0).collect())).collect()
}
