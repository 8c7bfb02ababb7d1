//! A store that lasts as long as its process.

use std::{collections::HashMap, ops::Range};

use async_trait::async_trait;
use osmos_model::{
    Digest, Seq, SpaceName, Timestamp,
    record::{Key, Record},
};
use parking_lot::Mutex;

use crate::{End, Error, Index, Redaction, Result, Store, page};

#[derive(Default)]
pub struct Memory {
    logs: Mutex<Vec<(SpaceName, Log)>>,
    signed_out: Mutex<HashMap<Digest, Timestamp>>,
}

#[derive(Default)]
struct Log {
    records: Vec<Record>,
    keys: HashMap<Key, Seq>,
    words: HashMap<(Index, String), Vec<Seq>>,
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
        for index in [Index::Claims, Index::Search] {
            for stem in index.stems(&record) {
                self.words.entry((index, stem)).or_default().push(record.seq);
            }
        }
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

    async fn nominate(
        &self,
        space: &SpaceName,
        index: Index,
        stems: &[String],
        range: Range<Seq>,
        limit: usize,
    ) -> Result<Vec<Seq>> {
        Ok(self.with(space, |log| {
            let having = |stem: &String| log.words.get(&(index, stem.clone())).map_or(&[][..], Vec::as_slice);
            let has_all = |seq: &Seq| stems.iter().all(|stem| having(stem).binary_search(seq).is_ok());
            let events = stems.first().into_iter().flat_map(having).rev().copied();
            events.filter(|seq| range.contains(seq) && has_all(seq)).take(limit).collect()
        }))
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
