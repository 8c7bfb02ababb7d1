//! A store that is slow, fails and is cut off by crashes, as its dice say.

use std::{ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;
use osmos_lab::Dice;
use osmos_model::{
    Digest, Seq, SpaceName,
    record::{Key, Record},
};
use osmos_store::{End, Error, Memory, PageChanges, Redaction, Result, Store};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Plant;
use crate::team::SPACE;

pub(super) struct Disk {
    pub(super) store: Memory,
    pub(super) plant: Option<Plant>,
    pub(super) weather: Mutex<Weather>,
}

pub(super) struct Weather {
    pub(super) dice: Dice,
    /// The chance of each kind of fault.
    pub(super) rate: f64,
    pub(super) faults: Vec<&'static str>,
}

/// The disk as one life of the node has it.
pub(super) struct Mounted {
    pub(super) disk: Arc<Disk>,
    pub(super) crashed: CancellationToken,
}

impl Disk {
    pub(super) fn strikes(&self, fault: &'static str) -> bool {
        let Weather { dice, rate, faults } = &mut *self.weather.lock();
        let strikes = dice.chance(*rate);
        faults.extend(strikes.then_some(fault));
        strikes
    }

    pub(super) fn below(&self, count: usize) -> usize {
        self.weather.lock().dice.below(count)
    }

    /// As a disk would that says it has synced, and has not.
    pub(super) async fn lose_the_last_event(&self) {
        let (space, mut records) = (SPACE.parse().unwrap(), self.records().await);
        records.pop();
        self.store.delete(&space).await.unwrap();
        self.store.append(&space, Seq(0), records).await.unwrap();
    }

    pub(super) async fn records(&self) -> Vec<Record> {
        self.store.read(&SPACE.parse().unwrap(), Seq(0)..Seq::MAX, End::Oldest, usize::MAX).await.unwrap()
    }

    pub(super) async fn pause(&self, most_ms: usize) {
        tokio::time::sleep(Duration::from_millis(self.below(most_ms) as u64)).await;
    }
}

impl Mounted {
    async fn reach(&self, fault: &'static str) -> Result<&Memory> {
        self.disk.pause(8).await;
        if self.crashed.is_cancelled() || self.disk.strikes(fault) {
            return Err(Error::Failed(fault.into()));
        }
        Ok(&self.disk.store)
    }
}

#[async_trait]
impl Store for Mounted {
    async fn append(&self, space: &SpaceName, head: Seq, mut records: Vec<Record>) -> Result<()> {
        let store = self.reach("failed commit").await?;
        if self.disk.plant == Some(Plant::TearsACommit) && self.disk.strikes("planted") {
            records.truncate(1);
            return store.append(space, head, records).await.and(Err(Error::Failed("planted".into())));
        }
        store.append(space, head, records).await?;
        self.reach("ambiguous commit").await.map(drop)
    }

    async fn read(
        &self,
        space: &SpaceName,
        range: Range<Seq>,
        from: End,
        limit: usize,
    ) -> Result<Vec<Record>> {
        self.reach("failed read").await?.read(space, range, from, limit).await
    }

    async fn fetch(&self, space: &SpaceName, seqs: Vec<Seq>) -> Result<Vec<Record>> {
        self.reach("failed read").await?.fetch(space, seqs).await
    }

    async fn find(&self, space: &SpaceName, keys: Vec<Key>) -> Result<Vec<Option<Seq>>> {
        let found = self.reach("failed read").await?.find(space, keys).await?;
        Ok(found.into_iter().map(|seq| seq.filter(|_| self.disk.plant != Some(Plant::ForgetsKeys))).collect())
    }

    async fn pages(&self, space: &SpaceName, numbers: Vec<u64>) -> Result<Vec<Option<Vec<u8>>>> {
        let mut pages = self.reach("failed read").await?.pages(space, numbers).await?;
        if let Some(bytes) = pages.iter_mut().flatten().next().filter(|_| self.disk.strikes("damaged page")) {
            let at = self.disk.below(bytes.len());
            bytes[at] ^= 1;
        }
        Ok(pages)
    }

    async fn change_pages(&self, space: &SpaceName, changes: PageChanges) -> Result<()> {
        self.reach("failed read").await?.change_pages(space, changes).await
    }

    async fn snapshot(&self, space: &SpaceName) -> Result<Option<Vec<u8>>> {
        let mut snapshot = self.reach("failed read").await?.snapshot(space).await?;
        if let Some(bytes) = snapshot.as_mut().filter(|_| self.disk.strikes("damaged snapshot")) {
            let at = self.disk.below(bytes.len());
            bytes[at] ^= 1;
        }
        Ok(snapshot)
    }

    /// The world saves its own, at times that its dice choose.
    async fn save_snapshot(&self, _: &SpaceName, _: Vec<u8>) -> Result<()> {
        Ok(())
    }

    async fn spaces(&self) -> Result<Vec<SpaceName>> {
        self.reach("failed read").await?.spaces().await
    }

    async fn redact(
        &self,
        space: &SpaceName,
        head: Seq,
        records: Vec<Record>,
        mut redaction: Redaction,
    ) -> Result<()> {
        if self.disk.plant == Some(Plant::SkipsARewrite) {
            redaction.rewrites.pop();
        }
        self.reach("failed commit").await?.redact(space, head, records, redaction).await?;
        self.reach("ambiguous commit").await.map(drop)
    }

    async fn sign_out(&self, _: Digest, _: osmos_model::Timestamp, _: osmos_model::Timestamp) -> Result<()> {
        unreachable!("nobody signs in")
    }

    async fn is_signed_out(&self, _: Digest) -> Result<bool> {
        unreachable!("nobody signs in")
    }

    async fn delete(&self, _: &SpaceName) -> Result<()> {
        unreachable!("nobody deletes")
    }

    async fn save_blob(&self, _: &SpaceName, _: Digest, _: Vec<u8>) -> Result<()> {
        unreachable!("nobody uploads")
    }

    async fn blob(&self, _: &SpaceName, _: Digest) -> Result<Option<Vec<u8>>> {
        unreachable!("nobody downloads")
    }
}
