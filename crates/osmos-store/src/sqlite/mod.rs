//! The embedded store: `log.db` holds the truth, and `cache.db` and `derived/` what can be rebuilt from it.

mod blobs;
mod cache;
mod commit;
mod derived;
mod erase;
mod folder;
mod key_filter;
mod log;
mod marks;
mod pool;
mod purge;
mod scrub;
mod sessions;
mod transfer;
mod verify;

use std::{
    collections::HashMap,
    fs::File,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread::JoinHandle,
};

use async_trait::async_trait;
use osmos_model::{
    Digest, Seq, SpaceName, Timestamp,
    record::{Key, Record},
};
use parking_lot::RwLock;
use tokio::sync::oneshot;

use self::{
    cache::Cache,
    commit::{Append, Change},
    derived::Derived,
    log::SpaceId,
    pool::Pool,
    purge::Purge,
    sessions::SignedOut,
};
pub use self::{
    folder::FORMAT,
    transfer::{Item, Loader, Source, backup},
    verify::{Verified, verify},
};
use crate::{End, Error, PageChanges, Redaction, Result, Store};

pub struct Sqlite {
    shared: Arc<Shared>,
    committer: Option<(mpsc::Sender<Change>, JoinHandle<()>)>,
    /// The system releases this lock when the process ends, however it ends.
    _lock: File,
}

struct Shared {
    spaces: RwLock<HashMap<SpaceName, SpaceId>>,
    log: Pool,
    cache: Cache,
    derived: Derived,
    signed_out: SignedOut,
    folder: PathBuf,
}

impl Sqlite {
    /// Opens the store in `folder`, making it if need be. One process has a folder at a time.
    pub fn open(folder: &Path) -> Result<Self> {
        let (lock, writer) = folder::open(folder)?;
        let spaces = log::spaces(&writer)?;
        let cache = Cache::open(folder, &writer, spaces.iter().map(|(_, id)| *id))?;
        let derived = Derived::new(folder);
        if erase::is_unfinished(folder) {
            derived.forget_all()?;
            erase::remove_blobs(&writer, folder)?;
        }
        let purge = Purge::resume(&writer, folder);
        let log = Pool::new(folder.join(folder::LOG));
        let shared = Arc::new(Shared {
            spaces: RwLock::new(spaces.into_iter().collect()),
            log,
            cache,
            derived,
            signed_out: SignedOut::open(folder),
            folder: folder.to_owned(),
        });

        let (appends, queue) = mpsc::channel();
        let commit = {
            let shared = shared.clone();
            move || commit::run(writer, purge, &queue, &shared)
        };
        let thread = std::thread::Builder::new().name("osmos-commit".into()).spawn(commit).map_err(failed)?;
        Ok(Self { shared, committer: Some((appends, thread)), _lock: lock })
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(folder::LOG).is_file()
    }

    async fn commit(
        &self,
        space: &SpaceName,
        head: Seq,
        records: Vec<Record>,
        redaction: Option<Redaction>,
    ) -> Result<()> {
        self.change(|done| Change::Append(Append { space: space.clone(), head, records, redaction, done }))
            .await
    }

    async fn change(&self, change: impl FnOnce(oneshot::Sender<Result<()>>) -> Change) -> Result<()> {
        let (done, result) = oneshot::channel();
        if let Some((changes, _)) = &self.committer {
            changes.send(change(done)).map_err(failed)?;
        }
        result.await.map_err(failed)?
    }

    /// Runs `work` off the async threads. A space that doesn't exist has nothing in it.
    async fn blocking<T: Default + Send + 'static>(
        &self,
        space: &SpaceName,
        work: impl FnOnce(&Shared, SpaceId) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (Some(id), shared) = (self.id(space), self.shared.clone()) else { return Ok(T::default()) };
        tokio::task::spawn_blocking(move || work(&shared, id)).await.map_err(failed)?
    }

    /// The same, for work that reads the cache.
    async fn cached<T: Default + Send + 'static>(
        &self,
        space: &SpaceName,
        work: impl Fn(&Shared, SpaceId) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(space, move |shared, id| shared.cache.mending(&shared.log, || work(shared, id))).await
    }

    fn id(&self, space: &SpaceName) -> Option<SpaceId> {
        self.shared.spaces.read().get(space).copied()
    }
}

#[async_trait]
impl Store for Sqlite {
    async fn spaces(&self) -> Result<Vec<SpaceName>> {
        let mut spaces: Vec<_> =
            self.shared.spaces.read().iter().map(|(name, id)| (*id, name.clone())).collect();
        spaces.sort();
        Ok(spaces.into_iter().map(|(_, name)| name).collect())
    }

    async fn append(&self, space: &SpaceName, head: Seq, records: Vec<Record>) -> Result<()> {
        self.commit(space, head, records, None).await
    }

    async fn redact(
        &self,
        space: &SpaceName,
        head: Seq,
        records: Vec<Record>,
        redaction: Redaction,
    ) -> Result<()> {
        // The snapshot goes first, so that no crash leaves it. Pages may be written again until the commit.
        let forget = || self.blocking(space, |shared, id| shared.derived.forget(id));
        forget().await?;
        let committed = self.commit(space, head, records, Some(redaction)).await;
        committed.and(forget().await)
    }

    async fn purge(&self) -> Result<()> {
        self.change(Change::Purge).await
    }

    async fn sign_out(&self, session: Digest, until: Timestamp, now: Timestamp) -> Result<()> {
        let shared = self.shared.clone();
        tokio::task::spawn_blocking(move || shared.signed_out.add(session, until, now))
            .await
            .map_err(failed)?
    }

    async fn is_signed_out(&self, session: Digest) -> Result<bool> {
        Ok(self.shared.signed_out.has(session))
    }

    async fn delete(&self, space: &SpaceName) -> Result<()> {
        self.change(|done| Change::Delete(space.clone(), done)).await
    }

    async fn read(
        &self,
        space: &SpaceName,
        range: Range<Seq>,
        from: End,
        limit: usize,
    ) -> Result<Vec<Record>> {
        self.blocking(space, move |shared, id| shared.log.with(|db| log::read(db, id, range, from, limit)))
            .await
    }

    async fn fetch(&self, space: &SpaceName, seqs: Vec<Seq>) -> Result<Vec<Record>> {
        self.blocking(space, move |shared, id| shared.log.with(|db| log::fetch(db, id, &seqs))).await
    }

    async fn find(&self, space: &SpaceName, keys: Vec<Key>) -> Result<Vec<Option<Seq>>> {
        match self.id(space).map(|id| self.shared.cache.find_in_memory(id, &keys)) {
            None => Ok(vec![None; keys.len()]),
            Some(Some(found)) => Ok(found),
            Some(None) => self.cached(space, move |shared, id| shared.cache.find(id, &keys)).await,
        }
    }

    async fn pages(&self, space: &SpaceName, numbers: Vec<u64>) -> Result<Vec<Option<Vec<u8>>>> {
        let count = numbers.len();
        let mut pages = self.blocking(space, move |shared, id| shared.derived.pages(id, &numbers)).await?;
        pages.resize(count, None);
        Ok(pages)
    }

    async fn change_pages(&self, space: &SpaceName, changes: PageChanges) -> Result<()> {
        self.blocking(space, move |shared, id| shared.derived.change_pages(id, &changes)).await
    }

    async fn save_blob(&self, space: &SpaceName, hash: Digest, bytes: Vec<u8>) -> Result<()> {
        self.blocking(space, move |shared, id| blobs::save(&shared.folder, id, hash, &bytes)).await
    }

    async fn blob(&self, space: &SpaceName, hash: Digest) -> Result<Option<Vec<u8>>> {
        self.blocking(space, move |shared, id| blobs::read(&shared.folder, id, hash)).await
    }

    async fn save_snapshot(&self, space: &SpaceName, snapshot: Vec<u8>) -> Result<()> {
        self.cached(space, move |shared, id| {
            // The next start then reads no more of the log for keys than it does for state.
            shared.log.with(|log| shared.cache.index_keys(log, id))?;
            shared.derived.save_snapshot(id, &snapshot)
        })
        .await
    }

    async fn snapshot(&self, space: &SpaceName) -> Result<Option<Vec<u8>>> {
        // Without one the node reads the whole log, and so meets the damage that kept the keys from being read.
        self.blocking(space, |shared, id| {
            shared.cache.check_readable(id).and_then(|()| shared.derived.snapshot(id))
        })
        .await
    }
}

/// The lock must outlast the last write.
impl Drop for Sqlite {
    fn drop(&mut self) {
        if let Some((appends, thread)) = self.committer.take() {
            drop(appends);
            _ = thread.join();
        }
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Failed(error.to_string())
}
