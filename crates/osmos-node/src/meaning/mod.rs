//! Vectors for the newest events, where the server has been given an embedding model.
//!
//! They are a cache. The background makes them, the newest first, and a read uses those that are there. They are kept
//! in blocks of consecutive seqs, and the newest blocks are stored in a ring of pages.

mod block;
mod chores;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use osmos_model::{Seq, limits};
use osmos_views::index::Vector;
use parking_lot::RwLock;
use tokio::sync::{Mutex, MutexGuard, Notify};

use self::block::Block;
pub(crate) use self::chores::keep_up;
use crate::{Node, blocking::aside_if, log::Log, pages::Changes, space::Space};

/// How long a search waits for the vector of its own query.
const QUERY_WAIT: Duration = Duration::from_millis(limits::QUERY_VECTOR_MS);
/// More vectors than this take over a millisecond to compare.
const MANY_BLOCKS: usize = 8;

/// An embedding model.
pub trait Embedder: Send + Sync {
    /// Vectors that were made under another name are not used.
    fn name(&self) -> &str;

    /// One for each text, which is `None` if the model refuses that text. An error says why the model can't be used for now.
    fn embed<'a>(&'a self, texts: &'a [String]) -> BoxFuture<'a, Result<Vec<Option<Vec<f32>>>, String>>;
}

#[derive(Default)]
pub(crate) struct Vectors {
    /// By their numbers. It is empty while the space goes unused.
    blocks: RwLock<BTreeMap<u64, Arc<Block>>>,
    /// How many erasures there have been. Blocks are changed and stored only under this lock.
    era: Mutex<u64>,
    used: Notify,
}

impl Vectors {
    /// For an erasure, which drops the pages. While the guard lasts, none is written.
    pub(crate) async fn forget(&self) -> MutexGuard<'_, u64> {
        let mut era = self.era.lock().await;
        *era += 1;
        self.blocks.write().clear();
        era
    }

    /// How similar each event is to the nearest of `events`. No gate has seen this.
    pub(crate) fn like_events(&self, events: &[Seq]) -> Vec<(Seq, f32)> {
        let blocks = self.blocks.read();
        let own = |seq: &Seq| blocks.get(&Block::number_of(*seq))?.get(*seq).cloned();
        let vectors = Vec::from_iter(events.iter().filter_map(own));
        drop(blocks);
        self.like(&vectors)
    }

    fn like(&self, wanted: &[Vector]) -> Vec<(Seq, f32)> {
        self.used.notify_one();
        if wanted.is_empty() {
            return Vec::new();
        }
        let blocks = Vec::from_iter(self.blocks.read().values().cloned());
        let nearest = |(seq, vector): &(Seq, Vector)| {
            Some((*seq, wanted.iter().filter_map(|one| one.similarity(vector)).reduce(f32::max)?))
        };
        aside_if(blocks.len() > MANY_BLOCKS, || {
            blocks.iter().flat_map(|block| &block.vectors).filter_map(nearest).collect()
        })
    }
}

impl Log {
    /// Drops the vectors from memory and from the store.
    pub(crate) async fn discard_vectors(&self) -> osmos_store::Result<()> {
        let _paused = self.vectors.forget().await;
        let mut changes = Changes::default();
        changes.remove_vectors();
        self.change_pages(changes).await
    }
}

impl Space {
    /// How similar each event is to a query. Empty if the model doesn't answer at once.
    pub(crate) async fn like_query(&self, query: &str) -> Vec<(Seq, f32)> {
        let Some(embedder) = self.context.embedder.get() else { return Vec::new() };
        let texts = [query.to_owned()];
        let numbers =
            tokio::time::timeout(QUERY_WAIT, embedder.embed(&texts)).await.ok().and_then(Result::ok);
        let vectors = numbers.into_iter().flatten().flatten().filter_map(|numbers| Vector::of(&numbers));
        self.log.vectors.like(&Vec::from_iter(vectors))
    }
}

impl Node {
    /// From now on, briefs and search match by meaning too. The agents' words in every space are sent to `embedder`.
    pub fn find_meaning_with(&self, embedder: Arc<dyn Embedder>) {
        _ = self.context.embedder.set(embedder);
        self.context.has_embedder.cancel();
    }
}
