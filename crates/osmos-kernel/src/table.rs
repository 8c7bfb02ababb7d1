//! The two persistent collections that live state is made of.

use std::{
    borrow::Borrow,
    collections::BTreeSet,
    ops::Bound::{Excluded, Included, Unbounded},
    sync::Arc,
};

use imbl::{OrdMap, OrdSet};
use osmos_model::{Resource, Seq};
use serde::{Deserialize, Serialize};

/// Rows by the seq of the event that made them. Each is behind a pointer, so a write copies one row.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Table<T>(OrdMap<Seq, Arc<T>>);

/// Seqs by a key. A key with no seqs takes no memory.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Index<K: Ord + Clone>(OrdMap<K, OrdSet<Seq>>);

impl<T: Clone> Table<T> {
    pub(crate) fn get(&self, seq: Seq) -> Option<&T> {
        self.0.get(&seq).map(Arc::as_ref)
    }

    pub(crate) fn get_mut(&mut self, seq: Seq) -> Option<&mut T> {
        self.0.get_mut(&seq).map(Arc::make_mut)
    }

    pub(crate) fn insert(&mut self, seq: Seq, row: T) {
        self.0.insert(seq, Arc::new(row));
    }

    pub(crate) fn remove(&mut self, seq: Seq) -> Option<T> {
        self.0.remove(&seq).map(Arc::unwrap_or_clone)
    }

    /// Drops the oldest row if there are more than `most`, and returns it.
    pub(crate) fn trim(&mut self, most: usize) -> Option<(Seq, T)> {
        let oldest = self.0.get_min().filter(|_| self.len() > most)?.0;
        Some((oldest, self.remove(oldest)?))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (Seq, &T)> {
        self.after(Seq(0))
    }

    pub(crate) fn after(&self, seq: Seq) -> impl DoubleEndedIterator<Item = (Seq, &T)> {
        self.0.range((Excluded(seq), Unbounded)).map(|(seq, row)| (*seq, &**row))
    }

    /// The rows at those of `seqs` that have one.
    pub(crate) fn rows(&self, seqs: impl IntoIterator<Item = Seq>) -> impl Iterator<Item = (Seq, &T)> {
        seqs.into_iter().filter_map(|seq| Some((seq, self.get(seq)?)))
    }
}

impl<K: Ord + Clone> Index<K> {
    pub(crate) fn insert(&mut self, key: &K, seq: Seq) {
        self.0.entry(key.clone()).or_default().insert(seq);
    }

    pub(crate) fn remove(&mut self, key: &K, seq: Seq) {
        let Some(seqs) = self.0.get_mut(key) else { return };
        seqs.remove(&seq);
        if seqs.is_empty() {
            self.0.remove(key);
        }
    }

    /// Oldest first.
    pub(crate) fn get<Q>(&self, key: &Q) -> impl DoubleEndedIterator<Item = Seq> + use<'_, K, Q>
    where
        K: Borrow<Q>,
        Q: Ord + ?Sized,
    {
        self.0.get(key).into_iter().flatten().copied()
    }

    pub(crate) fn count(&self, key: &K) -> usize {
        self.0.get(key).map_or(0, OrdSet::len)
    }
}

impl Index<Resource> {
    pub(crate) fn insert_all(&mut self, about: &[Resource], seq: Seq) {
        about.iter().for_each(|resource| self.insert(resource, seq));
    }

    pub(crate) fn remove_all(&mut self, about: &[Resource], seq: Seq) {
        about.iter().for_each(|resource| self.remove(resource, seq));
    }

    /// The seqs filed under anything that covers one of `resources`, or is covered by one.
    pub(crate) fn overlapping(&self, resources: &[Resource]) -> BTreeSet<Seq> {
        let mut found = BTreeSet::new();
        for resource in resources {
            found.extend(resource.lineage().flat_map(|above| self.get(above)));
            // `0` follows `/` in ASCII, so this range is exactly what lies beneath.
            let (first, end) = (format!("{resource}/"), format!("{resource}0"));
            let beneath = self.0.range::<_, str>((Included(first.as_str()), Excluded(end.as_str())));
            found.extend(beneath.flat_map(|(_, seqs)| seqs));
        }
        found
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(OrdMap::new())
    }
}

impl<K: Ord + Clone> Default for Index<K> {
    fn default() -> Self {
        Self(OrdMap::new())
    }
}
