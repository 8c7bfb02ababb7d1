//! Connections that only read. In WAL mode they never wait for the writer.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use crate::Result;

const IDLE: usize = 8;

pub(super) struct Pool {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, idle: Mutex::default() }
    }

    pub(super) fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let db = idle.map_or_else(|| open_to_read(&self.path), Ok)?;
        let result = work(&db);
        let mut idle = self.idle.lock();
        if idle.len() < IDLE {
            idle.push(db);
        }
        result
    }

    /// Only a writer that closes last folds the write-ahead log into the file.
    pub(super) fn close(&self) {
        self.idle.lock().clear();
    }
}

pub(super) fn open_to_read(path: &Path) -> Result<Connection> {
    Ok(Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?)
}
