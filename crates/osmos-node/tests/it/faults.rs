//! A store that fails on demand, which a real one won't.

use std::{ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use osmos_model::{
    Code, Drafts, Seq, SpaceName, Timestamp,
    record::{Key, Record},
};
use osmos_store::{End, Error, Memory, Result, Store};
use parking_lot::Mutex;
use serde_json::json;

use crate::{drafts::*, team::*};

#[derive(Default)]
struct Faulty {
    store: Memory,
    /// Fails the next append. If true, only after it has been written.
    fault: Mutex<Option<bool>>,
    records_read: Mutex<usize>,
}

#[async_trait]
impl Store for Faulty {
    async fn append(&self, space: &SpaceName, head: Seq, records: Vec<Record>) -> Result<()> {
        tokio::time::sleep(Duration::from_millis(5)).await;
        let fault = self.fault.lock().take();
        if fault != Some(false) {
            self.store.append(space, head, records).await?;
        }
        fault.map_or(Ok(()), |_| Err(Error::Failed("the disk is full".into())))
    }

    async fn delete(&self, space: &SpaceName) -> Result<()> {
        self.store.delete(space).await
    }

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
            .inspect(|records| *self.records_read.lock() += records.len())
    }

    async fn redact(
        &self,
        space: &SpaceName,
        head: Seq,
        records: Vec<Record>,
        redaction: osmos_store::Redaction,
    ) -> Result<()> {
        self.store.redact(space, head, records, redaction).await
    }

    async fn sign_out(&self, session: osmos_model::Digest, until: Timestamp, now: Timestamp) -> Result<()> {
        self.store.sign_out(session, until, now).await
    }

    async fn is_signed_out(&self, session: osmos_model::Digest) -> Result<bool> {
        self.store.is_signed_out(session).await
    }

    async fn spaces(&self) -> Result<Vec<SpaceName>> {
        self.store.spaces().await
    }

    async fn fetch(&self, space: &SpaceName, seqs: Vec<Seq>) -> Result<Vec<Record>> {
        self.store.fetch(space, seqs).await
    }

    async fn find(&self, space: &SpaceName, keys: Vec<Key>) -> Result<Vec<Option<Seq>>> {
        self.store.find(space, keys).await
    }

    async fn pages(&self, space: &SpaceName, numbers: Vec<u64>) -> Result<Vec<Option<Vec<u8>>>> {
        self.store.pages(space, numbers).await
    }

    async fn change_pages(&self, space: &SpaceName, changes: osmos_store::PageChanges) -> Result<()> {
        self.store.change_pages(space, changes).await
    }

    async fn save_blob(&self, space: &SpaceName, hash: osmos_model::Digest, bytes: Vec<u8>) -> Result<()> {
        self.store.save_blob(space, hash, bytes).await
    }

    async fn blob(&self, space: &SpaceName, hash: osmos_model::Digest) -> Result<Option<Vec<u8>>> {
        self.store.blob(space, hash).await
    }

    async fn save_snapshot(&self, space: &SpaceName, snapshot: Vec<u8>) -> Result<()> {
        self.store.save_snapshot(space, snapshot).await
    }

    async fn snapshot(&self, space: &SpaceName) -> Result<Option<Vec<u8>>> {
        self.store.snapshot(space).await
    }
}

#[test]
fn after_a_failed_commit_a_retry_makes_exactly_one_event() {
    for was_written in [false, true] {
        let store = Arc::new(Faulty::default());
        let team = Team::on(store.clone(), &file(["ana", "bo"], OPEN));
        let hold = intent(DB).with("key", "k");
        *store.fault.lock() = Some(was_written);
        assert_eq!(team.code("ana", hold.clone()), Code::Unavailable);
        assert_eq!(team.log("bo"), [], "nothing is visible before it is known to be durable");

        assert_eq!(team.try_post("ana", hold).unwrap().replayed, was_written);
        assert_eq!((team.log("bo").len(), team.code("bo", intent(DB))), (1, Code::Conflict));
    }
}

#[test]
fn a_start_uses_a_snapshot_and_does_without_one_that_is_damaged() {
    let store = Arc::new(Faulty::default());
    let mut team = Team::on(store.clone(), &file(["ana", "bo"], OPEN));
    team.flood("ana", (0..3_000).map(|n| claim(DB, &format!("sample {n}"))));
    let brief = team.brief("bo", json!({}));
    let records_read_by_restart = |team: &mut Team| {
        *store.records_read.lock() = 0;
        team.restart();
        *store.records_read.lock()
    };
    assert_eq!(records_read_by_restart(&mut team), 0);
    assert_eq!(team.brief("bo", json!({})), brief);

    let space = SPACE.parse().unwrap();
    let mut snapshot = team.run(store.snapshot(&space)).unwrap().unwrap();
    snapshot[100] ^= 1;
    team.run(store.save_snapshot(&space, snapshot)).unwrap();
    assert!(records_read_by_restart(&mut team) > 3_000);
    assert_eq!(team.brief("bo", json!({})), brief);
}

#[test]
fn requests_decided_during_a_sync_see_its_events_and_fail_with_it() {
    for fault in [None, Some(false), Some(true)] {
        let store = Arc::new(Faulty::default());
        let team = Team::on(store.clone(), &file(["ana"], OPEN));
        let (ana, first) = (team.caller("ana"), message("first").with("key", "k"));
        let later = [first.clone(), message("second").with("parents", [team.head().next()])];
        let post = async |drafts: serde_json::Value, after_ms| {
            tokio::time::sleep(Duration::from_millis(after_ms)).await;
            let posted = ana.post(Drafts::parse(drafts.to_string().as_bytes()).unwrap()).await;
            posted.map(|posted| posted.events[0].seq).map_err(|refusal| refusal.code)
        };
        *store.fault.lock() = fault;
        let (one, other) = team.run(async { tokio::join!(post(first, 0), post(later.into(), 2)) });
        assert_eq!((one, one.is_ok()), (other, fault.is_none()));
    }
}
