//! Where Osmos keeps its logs. A store holds bytes in order, and knows no rule.
//!
//! This crate is internal. Its Rust API may change in any release.

mod columns;
mod export;
mod memory;
mod postgres;
mod sqlite;

use std::{ops::Range, path::PathBuf};

use async_trait::async_trait;
use osmos_model::{
    Digest, Seq, SpaceName, Timestamp,
    record::{Damaged, Key, Record, Rewrite},
};

pub use self::{
    export::{Export, read_export, starts_an_export},
    memory::Memory,
    postgres::{Address, Database, Peer, Postgres, Tenant},
    sqlite::{FORMAT, Item, Loader, Source, Sqlite, Verified, backup, verify},
};

/// A read ends after this many bytes, so that a run of large events never fills the memory.
const READ_BYTES: usize = 4 << 20;

pub type Result<T> = std::result::Result<T, Error>;

/// A further check of each record of a log that is being verified.
pub type Check<'a> = &'a mut (dyn FnMut(&SpaceName, &Record) -> std::result::Result<(), Damaged> + Send);

#[async_trait]
pub trait Store: Send + Sync {
    /// Oldest first.
    async fn spaces(&self) -> Result<Vec<SpaceName>>;

    /// Adds `records`, all or none, if the log ends at `head`. They are durable when this returns.
    async fn append(&self, space: &SpaceName, head: Seq, records: Vec<Record>) -> Result<()>;

    /// Appends as [`Self::append`] does, and in the same commit rewrites older bodies. When this returns,
    /// no read gives what they lost.
    async fn redact(
        &self,
        space: &SpaceName,
        head: Seq,
        records: Vec<Record>,
        redaction: Redaction,
    ) -> Result<()>;

    /// Returns once the store's files have no trace of what was redacted, but for its [`Self::leftovers`].
    async fn purge(&self) -> Result<()> {
        Ok(())
    }

    /// Where redacted text stays that only an operator can remove, in words for that operator.
    fn leftovers(&self) -> Option<&'static str> {
        None
    }

    /// Records that a session of the console has ended before `until`, when it would have lapsed.
    async fn sign_out(&self, session: Digest, until: Timestamp, now: Timestamp) -> Result<()>;

    async fn is_signed_out(&self, session: Digest) -> Result<bool>;

    /// Removes a space, with all that was kept for it.
    async fn delete(&self, space: &SpaceName) -> Result<()>;

    /// Up to `limit` records from one end of `range`. Only an empty reply means that there are no more.
    async fn read(
        &self,
        space: &SpaceName,
        range: Range<Seq>,
        from: End,
        limit: usize,
    ) -> Result<Vec<Record>>;

    /// Those of `seqs` that exist, in the order asked.
    async fn fetch(&self, space: &SpaceName, seqs: Vec<Seq>) -> Result<Vec<Record>>;

    /// For each key, the event that has it.
    async fn find(&self, space: &SpaceName, keys: Vec<Key>) -> Result<Vec<Option<Seq>>>;

    /// Pages are numbered blocks of whatever the node makes of a log, such as its indexes. Any may be lost at
    /// any time, and a redaction drops them all. A number is below 2⁶³.
    async fn pages(&self, space: &SpaceName, numbers: Vec<u64>) -> Result<Vec<Option<Vec<u8>>>>;

    /// Makes all the changes, or none.
    async fn change_pages(&self, space: &SpaceName, changes: PageChanges) -> Result<()>;

    /// Keeps `bytes`, whose hash is `hash`. They are durable when this returns.
    async fn save_blob(&self, space: &SpaceName, hash: Digest, bytes: Vec<u8>) -> Result<()>;

    async fn blob(&self, space: &SpaceName, hash: Digest) -> Result<Option<Vec<u8>>>;

    /// Replaces the space's snapshot. It may be lost at any time.
    async fn save_snapshot(&self, space: &SpaceName, snapshot: Vec<u8>) -> Result<()>;

    async fn snapshot(&self, space: &SpaceName) -> Result<Option<Vec<u8>>>;
}

/// The removals come first.
#[derive(Default)]
pub struct PageChanges {
    pub remove: Vec<Range<u64>>,
    pub put: Vec<(u64, Vec<u8>)>,
}

pub struct Redaction {
    pub rewrites: Vec<Rewrite>,
    pub blobs: Vec<Digest>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Oldest,
    Newest,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the log no longer ends at {expected}\n  hint: another writer has this space, or the database has lost its newest commits"
    )]
    Moved { expected: Seq },
    #[error("{} is in use by another osmos\n  hint: stop that one, talk to it with --url, or choose another --data", .0.display())]
    Locked(PathBuf),
    #[error("{} has format {found}, and this osmos reads up to {FORMAT}\n  hint: upgrade osmos; nothing was changed", path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error("{} is not an Osmos log\n  hint: check --data, or restore the file from a backup", .0.display())]
    Foreign(PathBuf),
    #[error("there is no log in {}\n  hint: check the folder's name, or --data", .0.display())]
    Missing(PathBuf),
    #[error("{} can't hold a write-ahead log: {cause}\n  hint: put --data on a local disk, not on NFS or on a Windows drive under WSL", path.display())]
    NoWal { path: PathBuf, cause: String },
    #[error("can't use {}: {cause}\n  hint: check that it is a folder that you may write to, on a disk with room", path.display())]
    Folder { path: PathBuf, cause: std::io::Error },
    #[error("in the space {space}, {damage}\n  hint: restore it from a backup")]
    Damaged { space: SpaceName, damage: Damaged },
    #[error("{} already has {what}\n  hint: choose a new folder; nothing was changed", path.display())]
    Occupied { path: PathBuf, what: String },
    #[error(
        "this export can't be read: {0}\n  hint: make it again with `osmos export`, and don't edit it; nothing was imported"
    )]
    BadExport(String),
    #[error(
        "the store's URL can't be used: {0}\n  hint: write postgres://USER@HOST/DATABASE, or leave it out to use SQLite"
    )]
    BadAddress(String),
    #[error(
        "can't use {address}: {cause}\n  hint: check that it runs, and the URL's host, database, user, password and sslmode"
    )]
    Unreachable { address: String, cause: String },
    #[error("the database failed: {0}\n  hint: check its log, its disk and this role's rights")]
    Database(String),
    #[error(
        "the database took too long to commit\n  hint: check its load, its locks and any synchronous standby"
    )]
    Slow,
    #[error("this node's lease has ended\n  hint: it joins again once it reaches the database")]
    LeaseEnded,
    #[error(
        "the database has another space called {0}\n  hint: delete that one, or use another database; it was left as it is"
    )]
    Taken(SpaceName),
    #[error(
        "a long read keeps erased text in the log's files\n  hint: the text goes once that read has ended"
    )]
    Pinned,
    #[error("an erasure changed the space {0} while it was being read\n  hint: run this again")]
    Overtaken(SpaceName),
    #[error("a file of the store is damaged\n  hint: restore the log from a backup")]
    Malformed,
    #[error("the store failed: {0}\n  hint: check the disk's free space and health")]
    Failed(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::DatabaseCorrupt) => Self::Malformed,
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// Collects records up to `limit`, or until they pass [`READ_BYTES`].
fn page(records: impl Iterator<Item = Result<Record>>, limit: usize) -> Result<Vec<Record>> {
    let mut page = Vec::new();
    let mut bytes = 0;
    for record in records.take(limit) {
        let record = record?;
        bytes += record.bytes();
        page.push(record);
        if bytes >= READ_BYTES {
            break;
        }
    }
    Ok(page)
}
