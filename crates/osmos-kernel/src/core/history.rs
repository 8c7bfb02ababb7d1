//! What the kernel knows of the past: only what the node has looked up for it.

use std::{collections::BTreeMap, fmt, sync::Arc};

use osmos_model::{Refusal, Seq, record::Key};

use super::{Logged, Transaction};

/// Answers to lookups. `None` means that the log was searched and has no such event.
#[derive(Default)]
pub struct History {
    pub events: BTreeMap<Seq, Option<Arc<Logged>>>,
    /// Events with their bodies left out.
    pub envelopes: BTreeMap<Seq, Option<Arc<Logged>>>,
    pub keys: BTreeMap<Key, Option<Arc<Logged>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Lookup {
    pub seqs: Vec<Seq>,
    /// A draft may cite a thousand large events, and the gate needs none of their bodies.
    pub envelopes: Vec<Seq>,
    pub keys: Vec<Key>,
}

/// Why a request has no reply.
#[derive(Debug)]
pub enum Stop {
    Refused(Refusal, Sequel),
    /// Add these to the history, and ask again.
    Needs(Lookup),
}

/// What a refused draft leaves behind once its request is rolled back, such as a notice to whoever was in its way.
#[derive(Default)]
pub struct Sequel(pub(super) Option<Box<AfterRefusal>>);

type AfterRefusal = dyn FnOnce(&mut Transaction<'_>, &mut Refusal) + Send + Sync;

impl fmt::Debug for Sequel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sequel")
    }
}

impl Stop {
    pub(crate) fn with_sequel(
        refusal: Refusal,
        sequel: impl FnOnce(&mut Transaction<'_>, &mut Refusal) + Send + Sync + 'static,
    ) -> Self {
        Self::Refused(refusal, Sequel(Some(Box::new(sequel))))
    }
}

impl From<osmos_model::Malformed> for Stop {
    fn from(malformed: osmos_model::Malformed) -> Self {
        Refusal::from(malformed).into()
    }
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal, Sequel::default())
    }
}

impl Lookup {
    pub(super) fn is_empty(&self) -> bool {
        self.seqs.is_empty() && self.envelopes.is_empty() && self.keys.is_empty()
    }

    pub fn extend(&mut self, other: Self) {
        self.seqs.extend(other.seqs);
        self.envelopes.extend(other.envelopes);
        self.keys.extend(other.keys);
    }
}

impl History {
    /// Asks for all that is missing at once, which spares a retry for each.
    pub fn require(&self, mut lookup: Lookup) -> Result<(), Stop> {
        lookup.seqs.retain(|seq| !self.events.contains_key(seq));
        lookup.envelopes.retain(|seq| !self.envelopes.contains_key(seq));
        lookup.keys.retain(|key| !self.keys.contains_key(key));
        if lookup.is_empty() { Ok(()) } else { Err(Stop::Needs(lookup)) }
    }

    pub(crate) fn require_events(&self, seqs: impl IntoIterator<Item = Seq>) -> Result<(), Stop> {
        self.require(Lookup { seqs: seqs.into_iter().collect(), ..Lookup::default() })
    }

    pub fn event(&self, seq: Seq) -> Result<Option<Arc<Logged>>, Stop> {
        self.events
            .get(&seq)
            .cloned()
            .ok_or_else(|| Stop::Needs(Lookup { seqs: vec![seq], ..Lookup::default() }))
    }

    pub(crate) fn envelope(&self, seq: Seq) -> Result<Option<Arc<Logged>>, Stop> {
        self.envelopes
            .get(&seq)
            .cloned()
            .ok_or_else(|| Stop::Needs(Lookup { envelopes: vec![seq], ..Lookup::default() }))
    }

    pub fn keyed(&self, key: Key) -> Result<Option<Arc<Logged>>, Stop> {
        self.keys
            .get(&key)
            .cloned()
            .ok_or_else(|| Stop::Needs(Lookup { keys: vec![key], ..Lookup::default() }))
    }
}
