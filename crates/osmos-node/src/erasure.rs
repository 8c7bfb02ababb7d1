//! An erasure reads and replays the whole log beside the space's writer, which it needs only for the last few events.

use std::{ops::ControlFlow, sync::Arc};

use osmos_kernel::{Credential, Erased, Eraser, Kernel, Logged, Posted, Transaction};
use osmos_model::{Digest, Draft, Refusal, Seq, governance::ErasurePreview, record::Rewrite};
use osmos_store::{End, Redaction};
use tokio::sync::oneshot;

use crate::{
    Context,
    batch::Batch,
    job::{Job, Request},
    log::Log,
    runs::Cleaning,
    unavailable,
};

/// Events that are rewritten between two turns of the other tasks.
const STEP: usize = 256;

pub(crate) struct Erasure {
    credential: Credential,
    draft: Draft,
    eraser: Eraser,
    rewrites: Vec<Rewrite>,
    /// A preview stores nothing.
    is_preview: bool,
}

/// An erasure on its way to the writer, and where its reply goes.
pub(crate) type Handover = (Box<Erasure>, oneshot::Sender<Result<Posted, Refusal>>);

/// An erasure that has passed every check, and has only to be stored.
pub(crate) struct Decided {
    pub(crate) batch: Batch,
    pub(crate) redaction: Redaction,
    pub(crate) posted: Posted,
}

impl Erasure {
    pub(crate) fn new(credential: Credential, draft: Draft, eraser: Eraser) -> Self {
        Self { credential, draft, eraser, rewrites: Vec::new(), is_preview: false }
    }

    /// What it would change in `kernel`.
    pub(crate) async fn preview(
        mut self,
        context: &Context,
        log: &Log,
        kernel: &Kernel,
    ) -> Result<ErasurePreview, Refusal> {
        self.is_preview = true;
        self.catch_up(context, log, kernel).await?;
        self.eraser.finish(kernel)?;
        let mut preview = self.eraser.preview().clone();
        // For anyone else, a count would confirm guesses at what others' conversations hold.
        if matches!(self.credential, Credential::Admin) {
            preview.run_files = context.clean_runs(&log.space, self.cleaning()).await.map_err(unavailable)?;
        }
        Ok(preview)
    }

    fn cleaning(&self) -> Cleaning {
        Cleaning {
            mask: self.eraser.mask().clone(),
            reaches_all_files: self.eraser.is_for_secret() && matches!(self.credential, Credential::Admin),
            blobs: self.eraser.dropped_blobs(),
            is_preview: self.is_preview,
        }
    }

    /// For the writer, whose newest state is `kernel`.
    pub(crate) async fn decide(
        mut self,
        context: &Context,
        log: &Log,
        kernel: Arc<Kernel>,
    ) -> Result<Decided, Refusal> {
        self.catch_up(context, log, &kernel).await?;
        let cleaning = self.cleaning();
        let Self { credential, draft, eraser, rewrites, .. } = self;
        let finish = move || eraser.finish(&kernel).map(|kernel| (kernel, eraser));
        let (kernel, eraser) = tokio::task::spawn_blocking(finish).await.map_err(unavailable)??;

        let erased = Erased {
            remains: rewrites.iter().map(|rewrite| (rewrite.seq, rewrite.hash())).collect(),
            preview: eraser.preview().clone(),
            leftovers: log.store.leftovers(),
        };
        let redaction = Redaction { rewrites, blobs: eraser.dropped_blobs() };
        let mask = eraser.mask().clone();
        let (mut job, reply) = Request::new(move |tx: &mut Transaction<'_>| {
            osmos_kernel::erase(tx, &credential, draft.clone(), &mask, erased.clone())
        });
        // No timer fires in this batch, since what one emits could copy the old text.
        let mut batch = Batch::new(kernel);
        batch.decide_alone(&mut job, context.clock.read(), log).await.map_err(unavailable)?;
        Box::new(job).reply(None);
        let posted = reply.await.map_err(unavailable)??;
        if !posted.replayed {
            // It comes before the commit, because after a crash nothing remembers the texts.
            context.clean_runs(&log.space, cleaning).await.map_err(unavailable)?;
        }
        Ok(Decided { batch, redaction, posted })
    }

    /// Shows the eraser the events of `kernel` that it has not seen.
    pub(crate) async fn catch_up(
        &mut self,
        context: &Context,
        log: &Log,
        kernel: &Kernel,
    ) -> Result<(), Refusal> {
        let reader = kernel.reader(&self.credential)?;
        while self.eraser.next() <= kernel.head() {
            let checked = self.rewrites.len();
            for logged in next_events(log, self.eraser.next(), kernel.head()).await? {
                let masked_blob = match self.eraser.blob_to_search(&reader, &logged) {
                    Some(hash) => self.mask_blob(log, hash).await.map_err(unavailable)?,
                    None => None,
                };
                if let Some(body) = self.eraser.rewrite(&reader, &logged, masked_blob)? {
                    self.rewrites.push(Rewrite::new(
                        logged.event.seq,
                        context.entropy.draw().prefix(),
                        &body,
                    ));
                }
            }
            check_facts(log, &self.rewrites[checked..]).await?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Stores a copy of a file with the secret masked, if the secret is in it. Returns the copy's hash.
    async fn mask_blob(&self, log: &Log, hash: Digest) -> osmos_store::Result<Option<Digest>> {
        let Some(mut bytes) = log.store.blob(&log.space, hash).await? else { return Ok(None) };
        let mask = self.eraser.mask().clone();
        let cover = move || mask.cover_file(&mut bytes).then(|| (Digest::of(&bytes), bytes));
        let covered = tokio::task::spawn_blocking(cover).await;
        let Some((hash, bytes)) = covered.map_err(|error| osmos_store::Error::Failed(error.to_string()))?
        else {
            return Ok(None);
        };
        if !self.is_preview {
            log.store.save_blob(&log.space, hash, bytes).await?;
        }
        Ok(Some(hash))
    }
}

async fn check_facts(log: &Log, rewrites: &[Rewrite]) -> Result<(), Refusal> {
    let seqs = Vec::from_iter(rewrites.iter().map(|rewrite| rewrite.seq));
    let stored = log.fetch_stored(&seqs).await.map_err(unavailable)?;
    for rewrite in rewrites {
        if let Some(record) = stored.get(&rewrite.seq) {
            Eraser::check_facts(record, rewrite)?;
        }
    }
    Ok(())
}

async fn next_events(log: &Log, first: Seq, last: Seq) -> Result<Vec<Logged>, Refusal> {
    let mut events = Vec::new();
    let keep = |logged: &Logged| {
        events.push(logged.clone());
        if events.len() < STEP { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    log.scan(first..last.next(), End::Oldest, keep).await.map_err(unavailable)?;
    if events.is_empty() {
        return Err(unavailable(format!("the log of {} ends before {last}", log.space)));
    }
    Ok(events)
}
