//! What an erasure leaves in the files of a data folder.

use std::{fs, path::Path};

use osmos_model::{Seq, record::Rewrite};
use osmos_store::{End, Error, Item, Source, Sqlite, Store};
use rusqlite::Connection;

use crate::records::*;

const SECRET: &str = "xyzzyplughsecret";
const EVENTS: u64 = 1_500;

/// Two spaces that were written in turn, so that pages have been split. Each tenth event of `a` has the secret.
async fn leaked() -> (tempfile::TempDir, Sqlite) {
    let folder = tempfile::tempdir().unwrap();
    let store = Sqlite::open(folder.path()).unwrap();
    let (plain, secret) = ("ordinary words ".repeat(20), format!("the key is {SECRET}"));
    let own = chain((1..=EVENTS).map(|seq| if seq % 10 == 0 { secret.as_str() } else { &plain }));
    let others = chain(vec![plain.as_str(); EVENTS as usize]);
    for (own, others) in own.chunks(25).zip(others.chunks(25)) {
        store.append(&space("a"), own[0].seq.previous(), own.to_vec()).await.unwrap();
        store.append(&space("b"), others[0].seq.previous(), others.to_vec()).await.unwrap();
    }
    for name in ["a", "b"] {
        crate::contract::put_page(&store, &space(name), if name == "a" { SECRET } else { "plain" }).await;
        store.save_snapshot(&space(name), if name == "a" { SECRET.into() } else { vec![1] }).await.unwrap();
    }
    (folder, store)
}

async fn redact(store: &Sqlite) {
    let rewrite = |seq| Rewrite::new(Seq(seq), [9; 16], &Default::default());
    let mut redaction = redaction_of(&rewrite(10));
    redaction.rewrites = (10..=EVENTS).step_by(10).map(rewrite).collect();
    store.redact(&space("a"), Seq(EVENTS), Vec::new(), redaction).await.unwrap();
}

/// A process of its own reads the files, since closing one here would drop the store's locks on it.
fn has_secret(folder: &Path) -> bool {
    std::process::Command::new("grep").args(["-rqa", SECRET]).arg(folder).status().unwrap().success()
}

async fn count(store: &Sqlite, name: &str) -> usize {
    store.read(&space(name), Seq(0)..Seq::MAX, End::Oldest, usize::MAX).await.unwrap().len()
}

#[tokio::test]
async fn no_file_keeps_the_text_and_other_spaces_commit_meanwhile_and_keep_their_indexes() {
    let (folder, store) = leaked().await;
    let index = folder.path().join("derived/2.db");
    let indexed = fs::metadata(&index).unwrap().modified().unwrap();
    redact(&store).await;

    let more = chain(vec!["later"; 5]);
    let commit_meanwhile = async {
        for record in &more {
            store.append(&space("c"), record.seq.previous(), vec![record.clone()]).await.unwrap();
        }
        folder.path().join("erasing").exists()
    };
    let (purged, was_meanwhile) = tokio::join!(store.purge(), commit_meanwhile);
    purged.unwrap();

    assert!(was_meanwhile && !has_secret(folder.path()));
    assert_eq!(
        [count(&store, "a").await, count(&store, "b").await, count(&store, "c").await],
        [1_500, 1_500, 5]
    );
    assert_eq!(fs::metadata(&index).unwrap().modified().unwrap(), indexed);
    assert_eq!(store.snapshot(&space("b")).await.unwrap(), Some(vec![1]));
}

#[tokio::test]
async fn a_start_finishes_what_a_stop_cut_short_and_clears_pages_that_an_older_release_freed() {
    let (folder, store) = leaked().await;
    drop(store);
    let older = Connection::open(folder.path().join("log.db")).unwrap();
    let freed = "PRAGMA secure_delete = OFF; CREATE TABLE gone AS SELECT a.body FROM events a, spaces, spaces s, spaces t; DROP TABLE gone";
    older.execute_batch(freed).unwrap();
    drop(older);

    let store = Sqlite::open(folder.path()).unwrap();
    redact(&store).await;
    drop(store);
    assert!(has_secret(folder.path()));
    let store = Sqlite::open(folder.path()).unwrap();
    assert!(!has_secret(folder.path()));
    assert_eq!(count(&store, "a").await, 1_500);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slow_export_holds_up_no_erasure() {
    let (folder, store) = leaked().await;
    let mut has_erased = false;
    let exported = Source::data(folder.path()).unwrap().read(&space("b"), |_: Item| {
        if !std::mem::replace(&mut has_erased, true) {
            let erase = async {
                redact(&store).await;
                store.purge().await
            };
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(erase))?;
        }
        Ok::<_, Error>(())
    });
    assert_eq!(exported.unwrap().events, EVENTS);
    assert!(!has_secret(folder.path()));
}

#[tokio::test]
async fn another_programs_long_read_is_reported_and_the_text_goes_when_it_ends() {
    let (folder, store) = leaked().await;
    let reader = Connection::open(folder.path().join("log.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM events").unwrap();
    redact(&store).await;
    assert!(matches!(store.purge().await, Err(Error::Pinned)));
    reader.execute_batch("COMMIT").unwrap();
    store.purge().await.unwrap();
    assert!(!has_secret(folder.path()));
}
