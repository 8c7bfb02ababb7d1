//! Keeps a space's index up with its log, in the background.

use std::{sync::Arc, time::Duration};

use osmos_kernel::Kernel;
use osmos_model::Seq;
use osmos_store::Result;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use super::merge::Merging;
use crate::{Context, log::Log};

/// Fewer events than this are left to the next read, so a small or quiet space has no index in memory.
const LEAST_EVENTS: u64 = 256;
/// How long events are left to add up.
const GATHERING: Duration = Duration::from_millis(250);
/// While the log grows, each step is followed by a rest this many times as long. Posts come first.
const REST: u32 = 3;
/// An index that has gone unused for this long leaves the memory.
const UNUSED: Duration = Duration::from_secs(30);
const AFTER_FAILURE: Duration = Duration::from_secs(60);

/// Runs until `stopping`.
pub(crate) async fn keep_up(
    context: Arc<Context>,
    log: Arc<Log>,
    mut published: watch::Receiver<Arc<Kernel>>,
    stopping: CancellationToken,
) {
    while let Some(Ok(turn)) = stopping.run_until_cancelled(context.indexing.acquire()).await {
        let head = published.borrow_and_update().head();
        let began = Instant::now();
        let worked = chore(&log, head).await;
        drop(turn);
        let has_grown = published.borrow().head() > head;
        let pause = async {
            match worked {
                Ok(true) if has_grown => sleep(began.elapsed() * REST).await,
                Ok(true) => tokio::task::yield_now().await,
                Ok(false) => {}
                Err(ref error) => {
                    tracing::warn!("{} is not being indexed: {error}", log.space);
                    sleep(AFTER_FAILURE).await;
                }
            }
        };
        stopping.run_until_cancelled(pause).await;
        if matches!(worked, Ok(false)) {
            match stopping.run_until_cancelled(wait_for_work(&log, &mut published)).await {
                Some(Waited::Unused) => put_away(&log).await,
                Some(Waited::ForWork) => {}
                Some(Waited::WriterStopped) | None => break,
            }
        }
    }
    put_away(&log).await;
}

/// Returns whether there was anything to do.
async fn chore(log: &Log, head: Seq) -> Result<bool> {
    // Merges come first, or look-ups would slow down for as long as the log kept growing.
    let merging = match &mut *log.index.open.write().await {
        Some(open) => open.merge_step(log).await?,
        None => Merging::Idle,
    };
    match merging {
        Merging::WentOn => {}
        Merging::LostAPage => log.discard_index().await?,
        Merging::Idle if head.0 >= log.index.reached().0 + LEAST_EVENTS => log.index_step(head).await?,
        Merging::Idle => return Ok(false),
    }
    Ok(true)
}

enum Waited {
    ForWork,
    Unused,
    WriterStopped,
}

async fn wait_for_work(log: &Log, published: &mut watch::Receiver<Arc<Kernel>>) -> Waited {
    let is_open = log.index.open.read().await.is_some();
    tokio::select! {
        biased;
        changed = published.changed() => if changed.is_err() { return Waited::WriterStopped },
        () = log.index.used.notified() => {}
        () = sleep(UNUSED), if is_open => return Waited::Unused,
    }
    sleep(GATHERING).await;
    Waited::ForWork
}

async fn put_away(log: &Log) {
    let mut guard = log.index.open.write().await;
    if let Some(mut open) = guard.take()
        && open.unsaved() >= LEAST_EVENTS
    {
        // What isn't saved is only indexed again.
        _ = open.save_recent(log).await;
    }
}
