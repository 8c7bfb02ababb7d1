//! A space's events: the newest from memory, and the rest from the store.

use std::{
    collections::VecDeque,
    ops::{ControlFlow, Range},
    sync::Arc,
};

use osmos_kernel::{History, Kernel, Logged, Lookup, Stop};
use osmos_model::{
    Digest, Refusal, Seq, SpaceName,
    record::{Damaged, Record},
};
use osmos_store::{End, Error, Result, Store};
use osmos_views::index::Catalog;
use parking_lot::RwLock;

use crate::{
    blocking::{LONG_BYTES, aside_if, away_if},
    checkpoints::Past,
    index::Index,
    meaning::Vectors,
};

/// Stored bytes of the newest events that stay in memory. Parsed, they take a few times as much.
const TAIL_BYTES: Range<usize> = 16 << 10..2 << 20;
/// A node's spaces share this much, within those bounds.
const TAILS_BYTES: usize = 32 << 20;
/// A scan starts with short reads, since most stop early, and works up to long ones.
const SCAN_STEPS: Range<usize> = 64..2_048;

pub(crate) struct Log {
    pub(crate) space: SpaceName,
    pub(crate) store: Arc<dyn Store>,
    tail: RwLock<Tail>,
    pub(crate) past: Past,
    /// It has every event of any state that has been published.
    pub(crate) catalog: Catalog,
    pub(crate) index: Index,
    pub(crate) vectors: Vectors,
}

/// Consecutive events, each with its stored size.
#[derive(Default)]
struct Tail {
    events: VecDeque<(Arc<Logged>, usize)>,
    bytes: usize,
}

impl Log {
    pub(crate) fn new(space: SpaceName, store: Arc<dyn Store>) -> Self {
        Self {
            space,
            store,
            tail: RwLock::default(),
            past: Past::default(),
            catalog: Catalog::default(),
            index: Index::default(),
            vectors: Vectors::default(),
        }
    }

    /// Keeps events that have just become durable, as one of so many `spaces`.
    pub(crate) fn keep(&self, events: impl IntoIterator<Item = (Arc<Logged>, usize)>, spaces: usize) {
        let mut tail = self.tail.write();
        for (logged, bytes) in events {
            if tail.events.back().is_some_and(|(last, _)| last.event.seq.next() != logged.event.seq) {
                *tail = Tail::default();
            }
            tail.bytes += bytes;
            tail.events.push_back((logged, bytes));
        }
        while tail.bytes > (TAILS_BYTES / spaces.max(1)).clamp(TAIL_BYTES.start, TAIL_BYTES.end) {
            tail.bytes -= tail.events.pop_front().map_or(0, |(_, bytes)| bytes);
        }
    }

    pub(crate) fn forget(&self) {
        *self.tail.write() = Tail::default();
        self.past.forget();
    }

    /// Those of `seqs` that exist, in the order asked.
    pub(crate) async fn fetch(&self, seqs: &[Seq]) -> Result<Vec<Arc<Logged>>> {
        let kept: Vec<_> = {
            let tail = self.tail.read();
            seqs.iter().map(|seq| tail.get(*seq)).collect()
        };
        let missing: Vec<_> =
            seqs.iter().zip(&kept).filter(|(_, kept)| kept.is_none()).map(|(seq, _)| *seq).collect();
        let stored = self.fetch_stored(&missing).await?;
        let found = seqs
            .iter()
            .zip(kept)
            .filter_map(|(seq, kept)| kept.map(Ok).or_else(|| Some(self.open(stored.get(seq)?))));
        aside_if(stored.values().map(Record::bytes).sum::<usize>() > 4 * LONG_BYTES, || found.collect())
    }

    /// Up to `limit` events from one end of `range`. `previous` is the id that the oldest must follow, if that is known.
    pub(crate) async fn read(
        &self,
        range: Range<Seq>,
        from: End,
        limit: usize,
        previous: Option<Digest>,
    ) -> Result<Vec<Arc<Logged>>> {
        let kept = self.tail.read().within(&range, from, limit);
        if !kept.is_empty() {
            return Ok(kept);
        }
        let records = self.read_stored(range, from, limit, previous).await?;
        let bytes: usize = records.iter().map(Record::bytes).sum();
        let open = move || records.iter().map(|record| Logged::open(record).map(Arc::new)).collect();
        let opened: std::result::Result<_, _> = away_if(bytes > 4 * LONG_BYTES, open).await;
        opened.map_err(|damage| self.damaged(damage))
    }

    /// Shows `visit` the events in `range`, from one end, until it breaks.
    pub(crate) async fn scan(
        &self,
        mut range: Range<Seq>,
        from: End,
        mut visit: impl FnMut(&Logged) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut step = SCAN_STEPS.start;
        let mut previous = None;
        while !range.is_empty() {
            let events = self.read(range.clone(), from, step, previous).await?;
            let Some((last, id)) = events.last().map(|last| (last.event.seq, last.event.id)) else { break };
            previous = (from == End::Oldest).then_some(id);
            if events.iter().try_for_each(|logged| visit(logged)).is_break() {
                break;
            }
            range = if from == End::Oldest { last.next()..range.end } else { range.start..last };
            step = SCAN_STEPS.end.min(step * 2);
        }
        Ok(())
    }

    /// Applies to `kernel` the events that it lacks before `end`, and then shows each to `each`.
    pub(crate) async fn replay(
        &self,
        kernel: &mut Kernel,
        end: Seq,
        mut each: impl FnMut(&Logged),
    ) -> Result<()> {
        let first = kernel.head().next();
        let mut damage = None;
        let apply = |logged: &Logged| {
            damage = kernel.apply(logged).map(|()| each(logged)).err();
            if damage.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.scan(first..end, End::Oldest, apply).await?;
        damage.map_or(Ok(()), |damage| Err(self.damaged(damage)))
    }

    /// Runs `view` on `kernel`, with whatever history it asks for.
    pub(crate) async fn view<T>(
        &self,
        kernel: &Kernel,
        view: impl Fn(&Kernel, &History) -> std::result::Result<T, Stop>,
    ) -> std::result::Result<T, Refusal> {
        let mut history = History::default();
        loop {
            let lookup = match view(kernel, &history) {
                Ok(reply) => return Ok(reply),
                Err(Stop::Refused(refusal, _)) => return Err(refusal),
                Err(Stop::Needs(lookup)) => lookup,
            };
            self.look_up(lookup, kernel.head(), &mut history).await.map_err(crate::unavailable)?;
        }
    }

    /// Adds what the kernel asked for to `history`, from the log as it stands up to `head`.
    pub(crate) async fn look_up(&self, lookup: Lookup, head: Seq, history: &mut History) -> Result<()> {
        let Lookup { mut seqs, envelopes, keys } = lookup;
        self.look_up_envelopes(envelopes, history).await?;
        let keyed =
            if keys.is_empty() { Vec::new() } else { self.store.find(&self.space, keys.clone()).await? };
        seqs.extend(keyed.iter().flatten());
        seqs.sort_unstable();
        seqs.dedup();
        history.events.extend(seqs.iter().map(|seq| (*seq, None)));
        seqs.retain(|seq| *seq <= head);
        history
            .events
            .extend(self.fetch(&seqs).await?.into_iter().map(|logged| (logged.event.seq, Some(logged))));
        for (key, seq) in keys.into_iter().zip(keyed) {
            history.keys.insert(key, seq.and_then(|seq| history.events.get(&seq).cloned().flatten()));
        }
        Ok(())
    }

    pub(crate) async fn look_up_envelopes(&self, mut seqs: Vec<Seq>, history: &mut History) -> Result<()> {
        seqs.sort_unstable();
        seqs.dedup();
        history.envelopes.extend(seqs.iter().map(|seq| (*seq, self.tail.read().get(*seq))));
        seqs.retain(|seq| history.envelopes[seq].is_none());
        for chunk in seqs.chunks(SCAN_STEPS.start / 2) {
            let stored = self.fetch_stored(chunk).await?;
            for record in chunk.iter().filter_map(|seq| stored.get(seq)) {
                let logged = Logged::open_envelope(record).map_err(|damage| self.damaged(damage))?;
                history.envelopes.insert(record.seq, Some(Arc::new(logged)));
            }
        }
        Ok(())
    }

    pub(crate) fn damaged(&self, damage: Damaged) -> Error {
        Error::Damaged { space: self.space.clone(), damage }
    }

    fn open(&self, record: &Record) -> Result<Arc<Logged>> {
        Logged::open(record).map(Arc::new).map_err(|damage| self.damaged(damage))
    }
}

impl Tail {
    fn get(&self, seq: Seq) -> Option<Arc<Logged>> {
        let index = seq.0.checked_sub(self.events.front()?.0.event.seq.0)?;
        self.events.get(usize::try_from(index).ok()?).map(|(logged, _)| logged.clone())
    }

    /// Empty unless it holds the very end of `range` that is asked for.
    fn within(&self, range: &Range<Seq>, from: End, limit: usize) -> Vec<Arc<Logged>> {
        let seqs = (range.start.0..range.end.0).map(Seq);
        match from {
            End::Oldest => seqs.map_while(|seq| self.get(seq)).take(limit).collect(),
            End::Newest => seqs.rev().map_while(|seq| self.get(seq)).take(limit).collect(),
        }
    }
}
