//! `derived/`: what is made of each space's bodies. That is its snapshot, and its indexes of words.
//!
//! Each space has files of its own, so an erasure deletes those and touches no other space's. Words are indexed when
//! a brief or a search first asks for them.

use std::{
    fs,
    io::{ErrorKind, Write},
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use osmos_model::Seq;
use parking_lot::Mutex;
use rusqlite::{Connection, params};

use super::{
    failed,
    folder::{self, absent_is_fine},
    log::{self, SpaceId},
    marks,
};
use crate::{End, Error, Index, Result};

const FOLDER: &str = "derived";
/// Indexes of any other version are deleted and rebuilt.
const VERSION: u32 = 1;
/// Spaces whose indexes stay open while nobody uses them.
const OPEN: usize = 32;
/// Events whose words are indexed in one transaction.
const STEP: usize = 4_096;

const SCHEMA: &str = "
    CREATE VIRTUAL TABLE words USING fts5(stems, content = '', detail = none, columnsize = 0, tokenize = ascii);
    CREATE VIRTUAL TABLE search USING fts5(stems, content = '', detail = none, columnsize = 0, tokenize = ascii);";

/// Whoever holds its lock has a space's files to itself.
type Slot = Arc<Mutex<Option<Connection>>>;

pub(super) struct Derived {
    folder: PathBuf,
    /// The one that was used longest ago comes first.
    slots: Mutex<Vec<(SpaceId, Slot)>>,
}

pub(super) struct Query<'a> {
    pub(super) index: Index,
    pub(super) stems: &'a [String],
    pub(super) range: Range<Seq>,
    pub(super) limit: usize,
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
        self.remove(space, &["snapshot", "snapshot.partial", "db", "db-wal", "db-shm"])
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

    /// The newest events that have all the stems.
    pub(super) fn nominate(&self, log: &Connection, space: SpaceId, query: &Query<'_>) -> Result<Vec<Seq>> {
        let slot = self.slot(space);
        let mut db = slot.lock();
        let mut attempt = |is_afresh: bool| {
            if is_afresh {
                *db = None;
                self.remove(space, &["db", "db-wal", "db-shm"])?;
            }
            let db = match &mut *db {
                Some(db) => db,
                closed => closed.insert(self.open(log, space)?),
            };
            look_up(db, log, space, query)
        };
        // An index that is damaged, or is another log's, is made anew. With no room for one, the log itself is read.
        let Query { index, stems, range, limit } = query;
        attempt(false)
            .or_else(|_| attempt(true))
            .or_else(|_| log::having(log, space, *index, stems, range.clone(), *limit))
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

    fn open(&self, log: &Connection, space: SpaceId) -> Result<Connection> {
        folder::create(&self.folder).map_err(failed)?;
        marks::open(&self.path(space, "db"), log, VERSION, SCHEMA)
    }

    fn remove(&self, space: SpaceId, endings: &[&str]) -> Result<()> {
        let remove = |ending: &&str| absent_is_fine(fs::remove_file(self.path(space, ending)));
        endings.iter().try_for_each(remove).map_err(failed)
    }

    fn path(&self, space: SpaceId, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", space.0))
    }
}

fn look_up(db: &mut Connection, log: &Connection, space: SpaceId, query: &Query<'_>) -> Result<Vec<Seq>> {
    let Query { index, stems, range, limit } = query;
    // A stem is letters and digits. Anything else would be the index's query language.
    let is_stem =
        |stem: &String| !stem.is_empty() && stem.chars().all(|c| !c.is_ascii() || c.is_ascii_alphanumeric());
    if stems.is_empty() || !stems.iter().all(is_stem) {
        return Ok(Vec::new());
    }
    let table = table(*index);
    // On a full disk the index can't grow, so what it lacks is read from the log.
    let mut found = match index_words(db, log, space, *index, range.end) {
        Ok(()) => Vec::new(),
        Err(Error::Malformed) => return Err(Error::Malformed),
        Err(_) => {
            let lacking = marks::get(db, space, table)?.next().max(range.start)..range.end;
            log::having(log, space, *index, stems, lacking, *limit)?
        }
    };
    let sql = format!(
        "SELECT rowid FROM {table} WHERE {table} MATCH ? AND rowid >= ? AND rowid < ? ORDER BY rowid DESC"
    );
    let mut select = db.prepare_cached(&sql)?;
    let all: Vec<_> = stems.iter().map(|stem| format!("\"{stem}\"")).collect();
    let bounds = params![all.join(" "), space.place(range.start), space.place(range.end)];
    for seq in select.query_map(bounds, |row| row.get(0).map(log::seq_at))?.take(limit - found.len()) {
        found.push(seq?);
    }
    Ok(found)
}

/// Brings an index up to just before `end`.
fn index_words(db: &mut Connection, log: &Connection, space: SpaceId, index: Index, end: Seq) -> Result<()> {
    let table = table(index);
    loop {
        let first = marks::get(db, space, table)?.next();
        let records =
            if first < end { log::read(log, space, first..end, End::Oldest, STEP)? } else { Vec::new() };
        let Some(last) = records.last() else { return Ok(()) };
        let transaction = db.transaction()?;
        for record in &records {
            let stems = Vec::from_iter(index.stems(record)).join(" ");
            if !stems.is_empty() {
                let sql = format!("INSERT INTO {table} (rowid, stems) VALUES (?, ?)");
                transaction.prepare_cached(&sql)?.execute(params![space.place(record.seq), stems])?;
            }
        }
        marks::set(&transaction, log, space, table, last.seq)?;
        transaction.commit()?;
    }
}

fn table(index: Index) -> &'static str {
    match index {
        Index::Claims => "words",
        Index::Search => "search",
    }
}
