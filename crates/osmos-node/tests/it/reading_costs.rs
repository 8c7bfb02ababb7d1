//! A read costs what it returns, and no damage to an index changes what it returns.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use async_trait::async_trait;
use osmos_model::{
    Digest, Seq, SpaceName, Timestamp,
    api::{PageQuery, SearchQuery},
    record::{Key, Record},
};
use osmos_store::{End, Error, Memory, PageChanges, Redaction, Result, Store};
use serde_json::{Value, json};

use crate::{drafts::*, ranking::talk, team::*};

/// Counts the rows that are read from it.
#[derive(Default)]
struct Counting {
    store: Memory,
    events: AtomicUsize,
    pages: AtomicUsize,
    damages_a_page: AtomicBool,
    is_full: AtomicBool,
}

#[async_trait]
impl Store for Counting {
    async fn read(
        &self,
        space: &SpaceName,
        range: Range<Seq>,
        from: End,
        limit: usize,
    ) -> Result<Vec<Record>> {
        self.store
            .read(space, range, from, limit)
            .await
            .inspect(|rows| _ = self.events.fetch_add(rows.len(), Relaxed))
    }

    async fn fetch(&self, space: &SpaceName, seqs: Vec<Seq>) -> Result<Vec<Record>> {
        self.events.fetch_add(seqs.len(), Relaxed);
        self.store.fetch(space, seqs).await
    }

    async fn pages(&self, space: &SpaceName, numbers: Vec<u64>) -> Result<Vec<Option<Vec<u8>>>> {
        self.pages.fetch_add(numbers.len(), Relaxed);
        let mut pages = self.store.pages(space, numbers).await?;
        if let Some(Some(page)) = pages.last_mut().filter(|_| self.damages_a_page.swap(false, Relaxed)) {
            page[0] ^= 1;
        }
        Ok(pages)
    }

    async fn change_pages(&self, space: &SpaceName, changes: PageChanges) -> Result<()> {
        if self.is_full.load(Relaxed) {
            return Err(Error::Failed("the disk is full".into()));
        }
        self.store.change_pages(space, changes).await
    }

    async fn spaces(&self) -> Result<Vec<SpaceName>> {
        self.store.spaces().await
    }

    async fn append(&self, space: &SpaceName, head: Seq, records: Vec<Record>) -> Result<()> {
        self.store.append(space, head, records).await
    }

    async fn redact(
        &self,
        space: &SpaceName,
        head: Seq,
        records: Vec<Record>,
        redaction: Redaction,
    ) -> Result<()> {
        self.store.redact(space, head, records, redaction).await
    }

    async fn sign_out(&self, session: Digest, until: Timestamp, now: Timestamp) -> Result<()> {
        self.store.sign_out(session, until, now).await
    }

    async fn is_signed_out(&self, session: Digest) -> Result<bool> {
        self.store.is_signed_out(session).await
    }

    async fn delete(&self, space: &SpaceName) -> Result<()> {
        self.store.delete(space).await
    }

    async fn find(&self, space: &SpaceName, keys: Vec<Key>) -> Result<Vec<Option<Seq>>> {
        self.store.find(space, keys).await
    }

    async fn save_blob(&self, space: &SpaceName, hash: Digest, bytes: Vec<u8>) -> Result<()> {
        self.store.save_blob(space, hash, bytes).await
    }

    async fn blob(&self, space: &SpaceName, hash: Digest) -> Result<Option<Vec<u8>>> {
        self.store.blob(space, hash).await
    }

    async fn save_snapshot(&self, space: &SpaceName, snapshot: Vec<u8>) -> Result<()> {
        self.store.save_snapshot(space, snapshot).await
    }

    async fn snapshot(&self, space: &SpaceName) -> Result<Option<Vec<u8>>> {
        self.store.snapshot(space).await
    }
}

impl Counting {
    #[track_caller]
    fn assert_reads<T>(&self, most_events: usize, most_pages: usize, read: impl FnOnce() -> T) -> T {
        self.events.store(0, Relaxed);
        self.pages.store(0, Relaxed);
        let reply = read();
        let (events, pages) = (self.events.load(Relaxed), self.pages.load(Relaxed));
        assert!(events <= most_events && pages <= most_pages, "it read {events} events and {pages} pages");
        reply
    }
}

/// One old claim, and then thousands of messages that `gated` may not read. Each has had time to be indexed.
fn long_log(thousands: usize) -> (Arc<Counting>, Team, Seq) {
    let rules = "immune.mode = 'off'\n[[allow]]\nwho = ['ana', 'newcomer', 'worker']\npost = '*'\nread = '*'\n\
                 [[allow]]\nwho = 'gated'\nread = 'claim'";
    let store = Arc::new(Counting::default());
    let team = Team::on(store.clone(), &file(["ana", "newcomer", "worker", "gated"], rules));
    let needle = team.post("ana", claim(DB, "the ledger rounds twice"));
    for thousand in 0..thousands {
        team.flood(
            "ana",
            talk(thousand * 1_000..thousand * 1_000 + 1_000).map(|line| line.and("mood", "calm")),
        );
        team.advance(1);
    }
    (store, team, needle)
}

fn search(team: &Team, words: &str) -> Value {
    json!(
        team.run(team.caller("newcomer").search(&SearchQuery { q: words.into(), ..Default::default() }))
            .unwrap()
    )
}

#[test]
fn no_read_of_a_long_log_fetches_much_more_than_it_returns() {
    let (store, mut team, needle) = long_log(17);
    store.assert_reads(10, 10, || team.restart());
    let brief = |agent, fresh| team.brief(agent, json!({"fresh": fresh, "budget": 500}));

    let first = store.assert_reads(100, 10, || brief("newcomer", false));
    assert_eq!(first.events.len() as u64 + first.omitted, 17_001);
    assert_eq!(store.assert_reads(4, 0, || brief("gated", true)).events, [needle]);
    assert_eq!(store.assert_reads(30, 30, || search(&team, "calm ledger"))["total"], 17_001);
    let page =
        store.assert_reads(600, 0, || team.run(team.caller("gated").events(&PageQuery::default())).unwrap());
    assert_eq!((page.events.len(), page.next), (1, team.head()));
    assert!(
        store.assert_reads(150, 60, || team.brief_for("Check the calm ledger", 500)).events.contains(&needle)
    );

    let earlier = team.head().previous();
    assert_eq!(
        store.assert_reads(1_200, 2, || team.run(team.caller("admin").as_of(earlier)).unwrap()).head(),
        earlier
    );
}

#[test]
fn an_index_that_is_damaged_or_cannot_be_written_gives_the_same_replies() {
    let (store, mut team, _) = long_log(3);
    let expected = search(&team, "calm ledger");
    for is_full in [false, true] {
        team.restart();
        search(&team, "unrelated");
        store.damages_a_page.store(true, Relaxed);
        store.is_full.store(is_full, Relaxed);
        assert_eq!(search(&team, "calm ledger"), expected);
        assert!(!store.damages_a_page.load(Relaxed));
    }
}
