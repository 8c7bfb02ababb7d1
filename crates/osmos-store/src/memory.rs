//! A store that lasts as long as its process.

use std::{collections::HashMap, ops::Range};

use async_trait::async_trait;
use osmos_model::{
    Digest, Seq, SpaceName, Timestamp,
    record::{Key, Record},
};
use parking_lot::Mutex;

use crate::{End, Error, PageChanges, Redaction, Result, Store, page};

#[derive(Default)]
pub struct Memory {
    logs: Mutex<Vec<(SpaceName, Log)>>,
    signed_out: Mutex<HashMap<Digest, Timestamp>>,
}

#[derive(Default)]
struct Log {
    records: Vec<Record>,
    keys: HashMap<Key, Seq>,
    pages: HashMap<u64, Vec<u8>>,
    blobs: HashMap<Digest, Vec<u8>>,
    snapshot: Option<Vec<u8>>,
}

impl Memory {
    fn with<T>(&self, space: &SpaceName, work: impl FnOnce(&mut Log) -> T) -> T {
        match self.logs.lock().iter_mut().find(|(name, _)| name == space) {
            Some((_, log)) => work(log),
            None => work(&mut Log::default()),
        }
    }
}

impl Log {
    fn push(&mut self, record: Record) {
        self.keys.extend(record.keys.iter().map(|key| (*key, record.seq)));
        self.records.push(record);
    }

    fn within(&self, range: Range<Seq>) -> &[Record] {
        let place = |seq| self.records.partition_point(|record| record.seq < seq);
        self.records.get(place(range.start)..place(range.end)).unwrap_or_default()
    }
}

#[async_trait]
impl Store for Memory {
    async fn spaces(&self) -> Result<Vec<SpaceName>> {
        Ok(self.logs.lock().iter().map(|(name, _)| name.clone()).collect())
    }

    async fn append(&self, space: &SpaceName, head: Seq, records: Vec<Record>) -> Result<()> {
        if head == Seq(0) {
            let mut spaces = self.logs.lock();
            if !spaces.iter().any(|(name, _)| name == space) {
                spaces.push((space.clone(), Log::default()));
            }
        }
        self.with(space, |log| {
            if log.records.last().map_or(Seq(0), |last| last.seq) != head {
                return Err(Error::Moved { expected: head });
            }
            for record in records {
                log.push(record);
            }
            Ok(())
        })
    }

    async fn redact(
        &self,
        space: &SpaceName,
        head: Seq,
        records: Vec<Record>,
        redaction: Redaction,
    ) -> Result<()> {
        self.append(space, head, records).await?;
        self.with(space, |log| {
            let Log { records, mut blobs, .. } = std::mem::take(log);
            for blob in &redaction.blobs {
                blobs.remove(blob);
            }
            log.blobs = blobs;
            let mut rewrites = redaction.rewrites.into_iter().peekable();
            for mut record in records {
                if let Some(rewrite) = rewrites.next_if(|rewrite| rewrite.seq == record.seq) {
                    record.rewrite(rewrite);
                }
                log.push(record);
            }
        });
        Ok(())
    }

    async fn sign_out(&self, session: Digest, until: Timestamp, now: Timestamp) -> Result<()> {
        let mut signed_out = self.signed_out.lock();
        signed_out.retain(|_, until| *until > now);
        signed_out.insert(session, until);
        Ok(())
    }

    async fn is_signed_out(&self, session: Digest) -> Result<bool> {
        Ok(self.signed_out.lock().contains_key(&session))
    }

    async fn delete(&self, space: &SpaceName) -> Result<()> {
        self.logs.lock().retain(|(name, _)| name != space);
        Ok(())
    }

    async fn read(
        &self,
        space: &SpaceName,
        range: Range<Seq>,
        from: End,
        limit: usize,
    ) -> Result<Vec<Record>> {
        self.with(space, |log| match from {
            End::Oldest => page(log.within(range).iter().cloned().map(Ok), limit),
            End::Newest => page(log.within(range).iter().rev().cloned().map(Ok), limit),
        })
    }

    async fn fetch(&self, space: &SpaceName, seqs: Vec<Seq>) -> Result<Vec<Record>> {
        Ok(self
            .with(space, |log| seqs.iter().flat_map(|seq| log.within(*seq..seq.next())).cloned().collect()))
    }

    async fn find(&self, space: &SpaceName, keys: Vec<Key>) -> Result<Vec<Option<Seq>>> {
        Ok(self.with(space, |log| keys.iter().map(|key| log.keys.get(key).copied()).collect()))
    }

    async fn pages(&self, space: &SpaceName, numbers: Vec<u64>) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(self.with(space, |log| numbers.iter().map(|number| log.pages.get(number).cloned()).collect()))
    }

    async fn change_pages(&self, space: &SpaceName, changes: PageChanges) -> Result<()> {
        self.with(space, |log| {
            log.pages.retain(|number, _| !changes.remove.iter().any(|range| range.contains(number)));
            log.pages.extend(changes.put);
        });
        Ok(())
    }

    async fn save_blob(&self, space: &SpaceName, hash: Digest, bytes: Vec<u8>) -> Result<()> {
        self.with(space, |log| log.blobs.insert(hash, bytes));
        Ok(())
    }

    async fn blob(&self, space: &SpaceName, hash: Digest) -> Result<Option<Vec<u8>>> {
        Ok(self.with(space, |log| log.blobs.get(&hash).cloned()))
    }

    async fn save_snapshot(&self, space: &SpaceName, snapshot: Vec<u8>) -> Result<()> {
        self.with(space, |log| log.snapshot = Some(snapshot));
        Ok(())
    }

    async fn snapshot(&self, space: &SpaceName) -> Result<Option<Vec<u8>>> {
        Ok(self.with(space, |log| log.snapshot.clone()))
    }
}
