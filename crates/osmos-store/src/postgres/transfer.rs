//! Whole spaces: into the database as they are, and checked where they lie.

use deadpool_postgres::GenericClient;
use osmos_model::{
    Digest, Seq, SpaceName,
    record::{Chain, Damaged},
};
use tokio::sync::mpsc;
use tokio_postgres::IsolationLevel;

use super::{
    Database,
    database::query,
    log::{self, Append},
};
use crate::{Check, End, Error, Item, READ_BYTES, Result, Verified};

/// The writer of a space that is being loaded. No node has this id.
const LOADER: i64 = 0;
const STEP: usize = 4_096;

impl Database {
    /// Oldest first.
    pub async fn spaces(&self) -> Result<Vec<SpaceName>> {
        log::spaces(&self.connection().await?).await
    }

    /// The id of a space's event, if it has that one.
    pub async fn id_at(&self, space: &SpaceName, seq: Seq) -> Result<Option<Digest>> {
        Ok(log::fetch(&self.connection().await?, space, &[seq]).await?.pop().map(|record| record.id))
    }

    /// Checks every hash of a space, as of one moment. Nodes may be running.
    pub async fn verify(&self, space: &SpaceName, check: Check<'_>) -> Result<Verified> {
        let mut db = self.connection().await?;
        let moment = db.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await?;
        verify(&moment, space, check).await
    }

    /// Adds a space, and reads it back. It commits only if its hashes lead to `head`.
    pub async fn load(
        &self,
        space: &SpaceName,
        mut items: mpsc::Receiver<Item>,
        head: Digest,
    ) -> Result<Verified> {
        let mut db = self.connection().await?;
        let transaction = db.transaction().await?;
        let sql =
            "INSERT INTO osmos.spaces (name, writer) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id";
        if query(&transaction, sql, &[&&**space, &LOADER]).await?.is_empty() {
            return Err(Error::Taken(space.clone()));
        }
        let mut append = Append { space: space.clone(), head: Seq(0), records: Vec::new() };
        let mut bytes = 0;
        loop {
            let item = items.recv().await;
            let has_ended = item.is_none();
            match item {
                Some(Item::Blob(blob)) => {
                    log::save_blob(&transaction, space, Digest::of(&blob), &blob).await?;
                }
                Some(Item::Record(record)) => {
                    bytes += record.bytes();
                    append.records.push(record);
                }
                None => {}
            }
            if has_ended || bytes >= READ_BYTES {
                log::append(&transaction, LOADER, std::slice::from_ref(&append)).await?;
                append.head = append.records.drain(..).next_back().map_or(append.head, |last| last.seq);
                bytes = 0;
            }
            if has_ended {
                break;
            }
        }
        let verified = verify(&transaction, space, &mut |_, _| Ok(())).await?;
        if verified.head != head {
            return Err(Error::Damaged {
                space: space.clone(),
                damage: Damaged { seq: verified.seq.next(), cause: "it did not arrive".into() },
            });
        }
        // It is due, so that a node loads it and sees to its timers.
        query(
            &transaction,
            "UPDATE osmos.spaces SET writer = NULL, due_ms = 0 WHERE name = $1",
            &[&&**space],
        )
        .await?;
        transaction.commit().await?;
        Ok(verified)
    }
}

async fn verify(db: &impl GenericClient, space: &SpaceName, check: Check<'_>) -> Result<Verified> {
    let mut chain = Chain::default();
    let damaged = |damage| Error::Damaged { space: space.clone(), damage };
    loop {
        let records = log::read(db, space, chain.seq.next()..Seq::MAX, End::Oldest, STEP).await?;
        for record in &records {
            chain.follow(record).and_then(|()| check(space, record)).map_err(damaged)?;
            if let Some(hash) = record.blob()
                && log::blob(db, space, hash).await?.is_none()
            {
                return Err(damaged(Damaged {
                    seq: record.seq,
                    cause: "its blob is missing or changed".into(),
                }));
            }
        }
        if records.is_empty() {
            break;
        }
    }
    chain.finish().map_err(damaged)?;
    let rows = query(db, "SELECT head FROM osmos.spaces WHERE name = $1", &[&&**space]).await?;
    if rows.first().map(|row| log::seq_in(row, 0)) != Some(chain.seq) {
        return Err(damaged(Damaged { seq: chain.seq.next(), cause: "it is missing".into() }));
    }
    Ok(Verified { space: space.clone(), events: chain.events, seq: chain.seq, head: chain.head })
}
