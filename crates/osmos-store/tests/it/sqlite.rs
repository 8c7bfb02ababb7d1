//! The data folder.

use std::{fs, path::Path};

use osmos_model::Seq;
use osmos_store::{End, Error, FORMAT, Sqlite, Store, Verified};
use rusqlite::Connection;

use crate::records::*;

async fn filled(events: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.path()).unwrap();
    store.append(&space("a"), Seq(0), chain(vec!["apple"; events])).await.unwrap();
    store.save_snapshot(&space("a"), vec![1]).await.unwrap();
    folder
}

fn verify(folder: &Path) -> Result<Vec<Verified>, Error> {
    osmos_store::verify(folder, &mut |_, _| Ok(()))?.into_iter().collect()
}

fn execute(folder: &Path, sql: &str) {
    Connection::open(folder.join("log.db")).unwrap().execute_batch(sql).unwrap();
}

fn contents(folder: &Path) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.is_file());
    files.sort();
    files.into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[tokio::test]
async fn one_process_has_a_folder_at_a_time() {
    let folder = filled(1).await;
    let first = Sqlite::open(folder.path()).unwrap();
    assert!(matches!(Sqlite::open(folder.path()), Err(Error::Locked(_))));
    drop(first);
    Sqlite::open(folder.path()).unwrap();
}

#[tokio::test]
async fn an_older_binary_refuses_a_newer_store_and_leaves_it_untouched() {
    let folder = filled(3).await;
    execute(folder.path(), &format!("PRAGMA user_version = {}", FORMAT + 1));
    let before = contents(folder.path());
    assert!(matches!(Sqlite::open(folder.path()), Err(Error::Newer { found, .. }) if found == FORMAT + 1));
    assert!(matches!(verify(folder.path()), Err(Error::Newer { .. })));
    assert!(contents(folder.path()) == before);
}

#[tokio::test]
async fn another_programs_file_is_never_taken_for_an_empty_store() {
    let folder = tempfile::tempdir().unwrap();
    execute(folder.path(), "CREATE TABLE theirs (a)");
    assert!(matches!(Sqlite::open(folder.path()), Err(Error::Foreign(_))));
}

/// A folder in the place of the write-ahead log stands in for a file system that can't hold one.
#[tokio::test]
async fn where_no_write_ahead_log_can_be_kept_the_error_names_a_remedy() {
    let folder = filled(1).await;
    fs::create_dir(folder.path().join("log.db-wal")).unwrap();
    let error = Sqlite::open(folder.path()).err().unwrap().to_string();
    assert!(error.contains("put --data on a local disk"), "{error}");
}

#[tokio::test]
async fn a_cache_that_is_deleted_damaged_or_from_another_log_is_rebuilt() {
    let other = fs::read(filled(9).await.path().join("cache.db")).unwrap();
    for cache in [None, Some(b"not a database, but long enough to be read as one".repeat(9)), Some(other)] {
        let folder = filled(5).await;
        let path = folder.path().join("cache.db");
        cache.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let (store, a) = (Sqlite::open(folder.path()).unwrap(), space("a"));
        assert_eq!(store.find(&a, vec![key(4), key(8)]).await.unwrap(), [Some(Seq(4)), None]);
    }
}

#[tokio::test]
async fn keys_are_found_while_they_move_from_memory_to_the_index() {
    let folder = tempfile::tempdir().unwrap();
    let (store, a) = (Sqlite::open(folder.path()).unwrap(), space("a"));
    for records in chain(vec![""; 45_000]).chunks(1_000) {
        let (head, last) = (records[0].seq.previous(), records[999].seq);
        store.append(&a, head, records.to_vec()).await.unwrap();
        assert_eq!(
            store.find(&a, vec![key(1), key(last.0), key(last.0 + 1)]).await.unwrap(),
            [Some(Seq(1)), Some(last), None]
        );
    }
}

#[tokio::test]
async fn verify_names_the_first_event_that_was_tampered_with() {
    assert_eq!(verify(filled(5).await.path()).unwrap()[0].head, chain(["apple"; 5])[4].id);
    for (tampering, said) in [
        ("UPDATE events SET body = replace(body, 'apple', 'pear') WHERE place % 8 = 3", "event #3"),
        ("UPDATE events SET envelope = replace(envelope, 'admin', 'other') WHERE place % 8 = 2", "event #2"),
        ("UPDATE events SET keys = x'' WHERE place % 8 = 4", "event #4"),
        ("DELETE FROM events WHERE place % 8 = 2", "event #3"),
        ("DELETE FROM events", "event #1"),
        ("DELETE FROM spaces", "no space"),
    ] {
        let folder = filled(5).await;
        execute(folder.path(), tampering);
        let error = verify(folder.path()).err().unwrap().to_string();
        assert!(error.contains(said), "{tampering}: {error}");
    }
}

/// Moves one row out of order, as a changed byte of its id does. SQLite doesn't notice that.
fn misplace(folder: &Path, seq: u8) {
    let path = folder.join("log.db");
    execute(folder, "PRAGMA wal_checkpoint(TRUNCATE)");
    let mut bytes = fs::read(&path).unwrap();
    let row_id = [0xA0, 0x80, 0x80, 0x80, 0x80, seq];
    let start = bytes.windows(row_id.len()).position(|window| window == row_id).unwrap();
    bytes[start] = 0xFF;
    fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn a_row_out_of_order_is_damage_and_sends_no_reader_round_in_circles() {
    for seq in 1..=7 {
        let folder = filled(7).await;
        misplace(folder.path(), seq);
        assert!(verify(folder.path()).is_err(), "row {seq}");

        let store = Sqlite::open(folder.path()).unwrap();
        for first in 1..=9 {
            match store.read(&space("a"), Seq(first)..Seq::MAX, End::Oldest, 10).await {
                Ok(records) => assert!(records.iter().all(|record| record.seq >= Seq(first)), "row {seq}"),
                Err(error) => assert!(matches!(error, Error::Malformed), "row {seq}: {error}"),
            }
        }
    }
}
