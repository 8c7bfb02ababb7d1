//! Connections that only read. In WAL mode they never wait for the writer.

use std::path::{Path, PathBuf};

use deadpool::unmanaged::Pool as Idle;
use rusqlite::{Connection, OpenFlags};

use crate::Result;

const IDLE: usize = 8;

pub(super) struct Pool {
    path: PathBuf,
    idle: Idle<Connection>,
}

impl Pool {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, idle: Idle::new(IDLE) }
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if let Ok(db) = self.idle.try_get() {
            return work(&db);
        }
        // A read never waits for another, so it opens a connection of its own, which is kept if there is room.
        let db = open_to_read(&self.path)?;
        let result = work(&db);
        _ = self.idle.try_add(db);
        result
    }

    /// Only a writer that closes last folds the write-ahead log into the file.
    pub(super) fn close(&self) {
        while self.idle.try_remove().is_ok() {}
    }
}

pub(super) fn open_to_read(path: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}
