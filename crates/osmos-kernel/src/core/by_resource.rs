//! Finds what is filed under a resource, however its name is spelled.
//!
//! Names are kept in order, so a lookup of `host/db-7` takes three short steps:
//!
//! 1. It gets each name above and at it: `host` and `host/db-7`.
//! 2. It scans the range beneath it, which starts with `host/db-7/`. So `host/db-70` is never looked at.
//! 3. It tries each glob, such as `host/*`.

use std::collections::BTreeSet;

use osmos_model::{Folded, Resource, Seq};
use serde::{Deserialize, Serialize};

use super::Index;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ByResource {
    exact: Index<Folded>,
    /// Globs are rare, so a lookup tries each one.
    globs: Index<Folded>,
}

impl ByResource {
    pub(crate) fn of<'a>(entries: impl Iterator<Item = (&'a Resource, Seq)>) -> Self {
        let folded = entries.map(|(resource, seq)| (resource.folded(), seq));
        let (globs, exact) = folded.partition(|(name, _)| name.is_glob());
        Self { exact: Index::of(exact), globs: Index::of(globs) }
    }

    pub fn insert_all(&mut self, about: &[Resource], seq: Seq) {
        for name in about.iter().map(Resource::folded) {
            self.index_for(&name).insert(&name, seq);
        }
    }

    pub fn remove_all(&mut self, about: &[Resource], seq: Seq) {
        for name in about.iter().map(Resource::folded) {
            self.index_for(&name).remove(&name, seq);
        }
    }

    /// The seqs that are filed under anything which overlaps one of `resources`.
    pub fn overlapping(&self, resources: &[Resource]) -> BTreeSet<Seq> {
        let mut found = BTreeSet::new();
        if self.exact.is_empty() && self.globs.is_empty() {
            return found;
        }
        for name in resources.iter().map(Resource::folded) {
            let stem = name.stem();
            found.extend(stem.lineage().flat_map(|above| self.exact.get(above)));

            let folder = stem.as_folder();
            let beneath = self.exact.from(&folder).take_while(|(other, _)| other.starts_with(&*folder));
            for (other, seqs) in beneath.chain(self.globs.from(&Folded::default())) {
                if name.overlaps(other) {
                    found.extend(seqs);
                }
            }
        }
        found
    }

    fn index_for(&mut self, name: &Folded) -> &mut Index<Folded> {
        if name.is_glob() { &mut self.globs } else { &mut self.exact }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_finds_what_is_above_it_beneath_it_and_matches_it() {
        let names = ["host", "host/DB-7", "host/db-7/disk", "host/*", "host/db-70", "app/*"];
        let names: [Resource; 6] = names.map(|name| name.parse().unwrap());
        let index = ByResource::of(names.iter().zip((0..).map(Seq)));
        assert_eq!(index.overlapping(&["host/db-7".parse().unwrap()]), [0, 1, 2, 3].map(Seq).into());
    }
}
