//! Writes the table of events anew after an erasure, in steps so short that commits go on between them.
//!
//! When SQLite splits a page, it leaves copies of the rows that moved in the page's unused bytes. So changing a row
//! doesn't remove its old text. `VACUUM` would, but it stops every space for as long as it takes. This does the same work:
//!
//! 1. Copy the rows to a spare table, while triggers mirror what is committed meanwhile.
//! 2. Swap the two tables' names.
//! 3. Use up the file's free pages, which an older release may have left text in.
//! 4. Empty the old table. Each page that is freed is filled with zeros.
//! 5. Fold the write-ahead file into the log, and cut it to nothing.
//!
//! `events` is whole after every step, so after a crash it all just starts again.

use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::folder::EVENT_COLUMNS;
use crate::{Error, Result};

/// What one step copies or deletes.
const STEP_BYTES: i64 = 512 << 10;
/// How long the last step waits for readers, during which commits wait too.
const CHECKPOINT_WAIT: Duration = Duration::from_millis(20);
const USUAL_WAIT: Duration = Duration::from_secs(5);

const MIRROR: &str = "
    CREATE TEMP TRIGGER mirror_insert AFTER INSERT ON main.events BEGIN
        INSERT OR REPLACE INTO spare VALUES (new.place, new.id, new.salt, new.keys, new.envelope, new.body);
    END;
    CREATE TEMP TRIGGER mirror_delete AFTER DELETE ON main.events BEGIN
        DELETE FROM spare WHERE place = old.place;
    END;";
const STOP_MIRROR: &str = "DROP TRIGGER IF EXISTS mirror_insert; DROP TRIGGER IF EXISTS mirror_delete;";
const SWAP: &str = "
    ALTER TABLE events RENAME TO swapping;
    ALTER TABLE spare RENAME TO events;
    ALTER TABLE swapping RENAME TO spare;";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scrub {
    /// Drops the spare table of a scrub that was cut short.
    Begin,
    Copy {
        after: i64,
    },
    Fill,
    Empty,
    /// It stays here for as long as another program reads old pages.
    Checkpoint {
        since: Instant,
    },
    Done,
}

impl Scrub {
    /// Does one step, and returns the next.
    pub(super) fn step(self, db: &Connection) -> Result<Self> {
        match self {
            Self::Begin => {
                db.execute_batch(STOP_MIRROR)?;
                if !empty_spare(db)? {
                    return Ok(self);
                }
                together(db, &format!("CREATE TABLE spare {EVENT_COLUMNS}; {MIRROR}"))?;
                Ok(Self::Copy { after: i64::MIN })
            }
            Self::Copy { after } => match end_of_step(db, "events", after)? {
                Some(last) => {
                    let sql =
                        "INSERT OR IGNORE INTO spare SELECT * FROM events WHERE place > ? AND place <= ?";
                    db.execute(sql, [after, last])?;
                    Ok(Self::Copy { after: last })
                }
                None => together(db, &format!("{STOP_MIRROR} {SWAP}")).map(|()| Self::Fill),
            },
            Self::Fill => Ok(if fill_free_pages(db)? { Self::Empty } else { self }),
            Self::Empty => {
                Ok(if empty_spare(db)? { Self::Checkpoint { since: Instant::now() } } else { self })
            }
            Self::Checkpoint { .. } => Ok(if checkpoint(db)? { Self::Done } else { self }),
            Self::Done => Ok(self),
        }
    }

    /// After a step has failed, as on a full disk. Commits must not depend on the spare table.
    pub(super) fn abandon(db: &Connection) {
        _ = db.execute_batch(STOP_MIRROR);
        while let Ok(false) = empty_spare(db) {}
    }
}

fn together(db: &Connection, sql: &str) -> Result<()> {
    let transaction = db.unchecked_transaction()?;
    transaction.execute_batch(sql)?;
    Ok(transaction.commit()?)
}

/// The last place of the next step's rows, or `None` if `table` has none after `after`.
fn end_of_step(db: &Connection, table: &str, after: i64) -> Result<Option<i64>> {
    let size = "octet_length(id) + octet_length(envelope) + octet_length(body)";
    let mut select =
        db.prepare(&format!("SELECT place, {size} FROM {table} WHERE place > ? ORDER BY place"))?;
    let mut rows = select.query([after])?;
    let mut last = None;
    let mut bytes = 0;
    while bytes < STEP_BYTES
        && let Some(row) = rows.next()?
    {
        let place = row.get(0)?;
        // Only a damaged file has rows out of order. Steps that went back would never end.
        if place <= last.unwrap_or(after) {
            return Err(Error::Malformed);
        }
        last = Some(place);
        bytes += row.get::<_, i64>(1)?;
    }
    Ok(last)
}

/// Returns whether the spare table has gone.
fn empty_spare(db: &Connection) -> Result<bool> {
    if !db.table_exists(None, "spare")? {
        return Ok(true);
    }
    match end_of_step(db, "spare", i64::MIN)? {
        Some(last) => _ = db.execute("DELETE FROM spare WHERE place <= ?", [last])?,
        None => db.execute_batch("DROP TABLE spare")?,
    }
    Ok(false)
}

/// Returns whether no page is free.
fn fill_free_pages(db: &Connection) -> Result<bool> {
    let sql = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size";
    let free_bytes: i64 = db.query_row(sql, [], |row| row.get(0))?;
    if free_bytes > 0 {
        db.execute(
            "INSERT INTO spare VALUES (NULL, zeroblob(?), '', '', '', '')",
            [free_bytes.min(STEP_BYTES)],
        )?;
    }
    Ok(free_bytes == 0)
}

/// Returns whether the write-ahead file is empty.
fn checkpoint(db: &Connection) -> Result<bool> {
    db.busy_timeout(CHECKPOINT_WAIT)?;
    let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    db.busy_timeout(USUAL_WAIT)?;
    Ok(!is_busy?)
}
