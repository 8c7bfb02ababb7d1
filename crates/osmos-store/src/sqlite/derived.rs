//! `derived/`: what is made of each space's log. That is its snapshot, and its pages.
//!
//! Each space has files of its own, so an erasure deletes those and touches no other space's.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};

use super::{
    failed,
    folder::{self, absent_is_fine},
    log::SpaceId,
};
use crate::{Error, PageChanges, Result};

const FOLDER: &str = "derived";
/// A file of pages of any other version is deleted.
const VERSION: u32 = 2;
/// Spaces whose pages stay open while nobody uses them.
const OPEN: usize = 32;
const PAGE_FILES: [&str; 3] = ["db", "db-wal", "db-shm"];

/// Whoever holds its lock has a space's files to itself.
type Slot = Arc<Mutex<Option<Connection>>>;

pub(super) struct Derived {
    folder: PathBuf,
    /// The one that was used longest ago comes first.
    slots: Mutex<Vec<(SpaceId, Slot)>>,
}

impl Derived {
    pub(super) fn new(data: &Path) -> Self {
        Self { folder: data.join(FOLDER), slots: Mutex::default() }
    }

    /// For a start, when none of the files is open.
    pub(super) fn forget_all(&self) -> Result<()> {
        absent_is_fine(fs::remove_dir_all(&self.folder)).map_err(failed)
    }

    pub(super) fn forget(&self, space: SpaceId) -> Result<()> {
        let slot = self.slot(space);
        let mut db = slot.lock();
        *db = None;
        self.remove(space, &["snapshot", "snapshot.partial"])?;
        self.remove(space, &PAGE_FILES)
    }

    pub(super) fn save_snapshot(&self, space: SpaceId, snapshot: &[u8]) -> Result<()> {
        let partial = self.path(space, "snapshot.partial");
        // It has a checksum, so it needs no sync.
        let save = || {
            folder::create(&self.folder)?;
            let mut file = folder::create_private(&partial)?;
            file.set_len(0)?;
            file.write_all(snapshot)?;
            fs::rename(&partial, self.path(space, "snapshot"))
        };
        save().inspect_err(|_| _ = fs::remove_file(&partial)).map_err(failed)
    }

    pub(super) fn snapshot(&self, space: SpaceId) -> Result<Option<Vec<u8>>> {
        match fs::read(self.path(space, "snapshot")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(failed),
        }
    }

    pub(super) fn pages(&self, space: SpaceId, numbers: &[u64]) -> Result<Vec<Option<Vec<u8>>>> {
        let slot = self.slot(space);
        let mut db = slot.lock();
        let none = vec![None; numbers.len()];
        if db.is_none() && !self.path(space, "db").exists() {
            return Ok(none);
        }
        let read = |db: &mut Connection| {
            let snapshot = db.transaction()?;
            let mut select = snapshot.prepare_cached("SELECT bytes FROM pages WHERE number = ?")?;
            let page = |number: &u64| Ok(select.query_row([*number as i64], |row| row.get(0)).optional()?);
            numbers.iter().map(page).collect()
        };
        // A file that can't be read has lost its pages, as any may.
        self.open(space, &mut db).and_then(read).or_else(|_| self.discard(space, &mut db).map(|()| none))
    }

    pub(super) fn change_pages(&self, space: SpaceId, changes: &PageChanges) -> Result<()> {
        let slot = self.slot(space);
        let mut db = slot.lock();
        if self.open(space, &mut db).is_err() {
            self.discard(space, &mut db)?;
        }
        let changed = change(self.open(space, &mut db)?, changes);
        if let Err(Error::Malformed) = changed {
            self.discard(space, &mut db)?;
        }
        changed
    }

    fn slot(&self, space: SpaceId) -> Slot {
        let mut slots = self.slots.lock();
        let known = slots.iter().position(|(id, _)| *id == space).map(|place| slots.remove(place).1);
        if slots.len() >= OPEN
            && let Some(unused) = slots.iter().position(|(_, slot)| Arc::strong_count(slot) == 1)
        {
            slots.remove(unused);
        }
        let slot = known.unwrap_or_default();
        slots.push((space, slot.clone()));
        slot
    }

    fn open<'a>(&self, space: SpaceId, db: &'a mut Option<Connection>) -> Result<&'a mut Connection> {
        match db {
            Some(db) => Ok(db),
            closed => Ok(closed.insert(self.connect(space)?)),
        }
    }

    fn connect(&self, space: SpaceId) -> Result<Connection> {
        let path = self.path(space, "db");
        folder::create(&self.folder).and_then(|()| folder::create_private(&path)).map_err(failed)?;
        let db = Connection::open(&path)?;
        // Pages may be lost, so they never take a sync from the log.
        db.execute_batch("PRAGMA synchronous = OFF; PRAGMA cache_size = -512")?;
        folder::use_wal(&db, &self.folder)?;
        match db.query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))? {
            0 => db.execute_batch(&format!(
                "BEGIN; CREATE TABLE pages (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
                PRAGMA user_version = {VERSION}; COMMIT;"
            ))?,
            VERSION => {}
            _ => return Err(Error::Failed("it is from another release".into())),
        }
        Ok(db)
    }

    fn discard(&self, space: SpaceId, db: &mut Option<Connection>) -> Result<()> {
        *db = None;
        self.remove(space, &PAGE_FILES)
    }

    fn remove(&self, space: SpaceId, endings: &[&str]) -> Result<()> {
        let remove = |ending: &&str| absent_is_fine(fs::remove_file(self.path(space, ending)));
        endings.iter().try_for_each(remove).map_err(failed)
    }

    fn path(&self, space: SpaceId, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", space.0))
    }
}

fn change(db: &mut Connection, changes: &PageChanges) -> Result<()> {
    let transaction = db.transaction()?;
    for range in &changes.remove {
        let sql = "DELETE FROM pages WHERE number >= ? AND number < ?";
        transaction.prepare_cached(sql)?.execute([range.start as i64, range.end as i64])?;
    }
    for (number, bytes) in &changes.put {
        let sql = "INSERT OR REPLACE INTO pages VALUES (?, ?)";
        transaction.prepare_cached(sql)?.execute(params![*number as i64, bytes])?;
    }
    Ok(transaction.commit()?)
}
