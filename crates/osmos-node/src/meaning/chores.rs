//! Has the model embed a space's events, in the background.

use std::{sync::Arc, time::Duration};

use osmos_kernel::Kernel;
use osmos_model::Seq;
use osmos_store::End;
use osmos_views::index::Vector;
use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::{Embedder, block::Block};
use crate::{Context, log::Log};

/// Events in one call of the model.
const STEP: usize = 32;
/// A block is stored when it is full, and each time that it has gained so many vectors. Fewer are made again after a start.
const SAVED_VECTORS: usize = 16;
/// Vectors that have gone unused for this long leave the memory.
const UNUSED: Duration = Duration::from_secs(600);
const AFTER_FAILURE: Duration = Duration::from_secs(10);

/// Runs until `stopping`, and does nothing until the node has a model.
pub(crate) async fn keep_up(
    context: Arc<Context>,
    log: Arc<Log>,
    mut published: watch::Receiver<Arc<Kernel>>,
    stopping: CancellationToken,
) {
    stopping.run_until_cancelled(context.has_embedder.cancelled()).await;
    let Some(embedder) = context.embedder.get() else { return };
    let chores = Chores { context: &context, embedder: &**embedder, log: &log, stopping: &stopping };
    let mut was_failing = false;
    while !stopping.is_cancelled() {
        let head = published.borrow_and_update().head();
        let stepped = chores.step(head).await;
        if let Err(cause) = &stepped
            && !was_failing
        {
            tracing::warn!("new events of {} are matched by their words alone for now: {cause}", log.space);
        }
        was_failing = stepped.is_err();
        let pause = async {
            match stepped {
                Ok(true) => tokio::task::yield_now().await,
                Ok(false) => wait_for_work(&log, &mut published).await,
                Err(_) => sleep(AFTER_FAILURE).await,
            }
        };
        stopping.run_until_cancelled(pause).await;
        if published.has_changed().is_err() {
            return;
        }
    }
}

async fn wait_for_work(log: &Log, published: &mut watch::Receiver<Arc<Kernel>>) {
    loop {
        tokio::select! {
            biased;
            _ = published.changed() => return,
            () = log.vectors.used.notified() => return,
            () = sleep(UNUSED) => log.vectors.blocks.write().clear(),
        }
    }
}

struct Chores<'a> {
    context: &'a Context,
    embedder: &'a dyn Embedder,
    log: &'a Log,
    stopping: &'a CancellationToken,
}

impl Chores<'_> {
    /// Loads the newest block that is missing, or else adds to the newest that is behind. Returns whether there was any.
    async fn step(&self, head: Seq) -> Result<bool, String> {
        let vectors = &self.log.vectors;
        let era = *vectors.era.lock().await;
        let kept = Block::kept(head);
        vectors.blocks.write().retain(|number, _| kept.contains(number));

        let missing = kept.rev().find(|number| !vectors.blocks.read().contains_key(number));
        let behind = vectors.blocks.read().values().rfind(|it| it.reached < it.end().min(head)).cloned();
        let (block, is_worth_saving) = match (missing, behind) {
            (Some(number), _) => {
                let loaded = Block::load(self.log, number, self.embedder.name()).await;
                (loaded.map_err(|error| error.to_string())?, false)
            }
            (None, Some(before)) => {
                let Some(block) = self.stopping.run_until_cancelled(self.extend(&before, head)).await else {
                    return Ok(false);
                };
                let block = block?;
                let has_grown = block.vectors.len() / SAVED_VECTORS > before.vectors.len() / SAVED_VECTORS;
                let is_worth_saving = has_grown || (block.reached == block.end() && block.last.is_some());
                (block, is_worth_saving)
            }
            (None, None) => return Ok(false),
        };

        let present_era = vectors.era.lock().await;
        if *present_era == era {
            if is_worth_saving {
                // What isn't stored is only made again.
                _ = block.save(self.log).await;
            }
            vectors.blocks.write().insert(block.number, block.into());
        }
        Ok(true)
    }

    /// `before` with the vectors of its next few events.
    async fn extend(&self, before: &Block, head: Seq) -> Result<Block, String> {
        let mut block = before.clone();
        let end = block.end().min(head);
        let events = self.log.read(block.reached.next()..end.next(), End::Oldest, STEP, None).await;
        let events = events.map_err(|error| error.to_string())?;
        let with_text = events.iter().filter_map(|logged| Some((logged.event.seq, Vector::text_of(logged)?)));
        let (seqs, texts): (Vec<Seq>, Vec<String>) = with_text.unzip();
        if !texts.is_empty() {
            let _turn = self.context.embedding.acquire().await;
            for (seq, numbers) in seqs.into_iter().zip(self.embedder.embed(&texts).await?) {
                block.vectors.extend(numbers.and_then(|numbers| Vector::of(&numbers)).map(|it| (seq, it)));
            }
        }
        // Seqs may skip, so a block may have no more events.
        block.reached = events.last().map_or(end, |last| last.event.seq);
        block.last = events.last().map(|last| (last.event.seq, last.event.id)).or(block.last);
        Ok(block)
    }
}
