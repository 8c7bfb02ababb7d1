//! Every event of a log, filed by its heading.
//!
//! Events with the same sender, type and room are one *class*, and the gate treats them alike. A log of a million events
//! has perhaps a hundred classes, so the gate is asked a hundred times, and the rest is arithmetic on sets.

use std::{collections::BTreeMap, ops::RangeInclusive};

use hashlink::LinkedHashMap;
use osmos_kernel::{Logged, Reader, core::Class};
use osmos_model::{AgentName, Digest, EventType, Kind, Seq};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::{
    Seqs,
    seqs::{after, union_in},
};

/// It follows the committed log, and so may be ahead of a reader's state.
#[derive(Default)]
pub struct Catalog(RwLock<Filed>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Filed {
    head: Seq,
    head_id: Digest,
    all: Seqs,
    classes: Vec<(Class, Seqs)>,
    /// Each class's place in `classes`.
    #[serde(skip)]
    places: LinkedHashMap<Class, usize>,
    /// The same places, by each class's newest event. A read of the last few events looks at no other class.
    #[serde(skip)]
    by_newest: BTreeMap<u64, usize>,
    /// The same events again by their types, which spares a read the union of many classes.
    types: BTreeMap<EventType, Seqs>,
    /// What has been in each agent's mail.
    mail: BTreeMap<AgentName, Seqs>,
    /// The events that are private to some task.
    private: Seqs,
    threaded: Seqs,
}

/// A catalog as it stood at one time.
pub struct SavedCatalog(Filed);

impl Catalog {
    /// The newest event that it has.
    pub fn head(&self) -> Seq {
        self.0.read().head
    }

    /// Takes in the next events of the log, and passes over those that it has.
    pub fn add<'a>(&self, events: impl IntoIterator<Item = &'a Logged>) {
        let mut filed = self.0.write();
        for logged in events {
            if logged.event.seq > filed.head {
                filed.add(logged);
            }
        }
    }

    pub fn save(&self) -> SavedCatalog {
        let filed = self.0.read();
        SavedCatalog(Filed {
            all: filed.all.clone(),
            classes: filed.classes.clone(),
            places: LinkedHashMap::new(),
            by_newest: BTreeMap::new(),
            types: filed.types.clone(),
            mail: filed.mail.clone(),
            private: filed.private.clone(),
            threaded: filed.threaded.clone(),
            ..*filed
        })
    }

    pub fn restore(&self, SavedCatalog(mut filed): SavedCatalog) {
        for (place, (class, seqs)) in filed.classes.iter().enumerate() {
            filed.places.insert(class.clone(), place);
            filed.by_newest.insert(seqs.max().unwrap_or_default(), place);
        }
        *self.0.write() = filed;
    }

    /// The events in `range` whose class is `wanted`.
    pub(crate) fn select(&self, range: &RangeInclusive<u64>, mut wanted: impl FnMut(&Class) -> bool) -> Seqs {
        let filed = self.0.read();
        let mut chosen = Vec::new();
        let mut others = Vec::new();
        for (_, place) in filed.by_newest.range(*range.start()..) {
            let (class, seqs) = &filed.classes[*place];
            if wanted(class) { chosen.push(seqs) } else { others.push(seqs) }
        }
        // Most readers see nearly everything, and then it is quicker to take away what they don't.
        let size = |sets: &[&Seqs]| sets.iter().map(|seqs| seqs.len()).sum::<u64>();
        if size(&chosen) <= size(&others) {
            union_in(chosen, range)
        } else {
            union_in([&filed.all], range) - union_in(others, range)
        }
    }

    /// The first event after `seq` that the reader may read, and whose class `is_wanted`.
    /// It may be past the reader's own state.
    pub fn next_readable(
        &self,
        reader: &Reader<'_>,
        seq: Seq,
        is_wanted: impl Fn(&Class) -> bool,
    ) -> Option<Seq> {
        let filed = self.0.read();
        let classes = filed.by_newest.range(seq.next().0..).map(|(_, place)| &filed.classes[*place]);
        let readable =
            classes.filter(|(class, _)| is_wanted(class) && reader.viewer.can_read(&class.heading()));
        readable.filter_map(|(_, seqs)| after(seqs, seq).next()).min()
    }

    pub(crate) fn of_kinds(&self, kinds: &[Kind], range: &RangeInclusive<u64>) -> Seqs {
        let filed = self.0.read();
        union_in(kinds.iter().filter_map(|kind| filed.types.get(kind.name())), range)
    }

    pub(crate) fn mail_of(&self, agent: &AgentName, range: &RangeInclusive<u64>) -> Seqs {
        union_in(self.0.read().mail.get(agent), range)
    }

    pub(crate) fn private(&self, range: &RangeInclusive<u64>) -> Seqs {
        union_in([&self.0.read().private], range)
    }

    pub(crate) fn threaded(&self, range: &RangeInclusive<u64>) -> Seqs {
        union_in([&self.0.read().threaded], range)
    }
}

impl SavedCatalog {
    pub fn to_bytes(&self) -> Vec<u8> {
        rmp_serde::to_vec(&self.0).expect("a catalog holds only plain data")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        rmp_serde::from_slice(bytes).ok().map(Self)
    }

    /// The newest event that it has, and that event's id.
    pub fn head(&self) -> (Seq, Digest) {
        (self.0.head, self.0.head_id)
    }
}

impl Filed {
    fn add(&mut self, logged: &Logged) {
        let Logged { event, core, .. } = logged;
        let seq = event.seq.0;
        self.head = event.seq;
        self.head_id = event.id;
        self.all.insert(seq);

        let class = Class::of(logged);
        let place = self.places.get(&class).copied().unwrap_or_else(|| {
            self.places.insert(class.clone(), self.classes.len());
            self.classes.push((class, Seqs::new()));
            self.classes.len() - 1
        });
        let seqs = &mut self.classes[place].1;
        self.by_newest.remove(&seqs.max().unwrap_or_default());
        self.by_newest.insert(seq, place);
        seqs.insert(seq);

        self.types.entry(event.r#type.clone()).or_default().insert(seq);
        for (agent, _) in &core.mail {
            self.mail.entry(agent.clone()).or_default().insert(seq);
        }
        if core.private_to.is_some() {
            self.private.insert(seq);
        }
        if event.thread.is_some() {
            self.threaded.insert(seq);
        }
    }
}
