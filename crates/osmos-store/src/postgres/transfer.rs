//! Whole spaces: into the database as they are, and out of it.

use std::collections::HashSet;

use deadpool_postgres::GenericClient;
use osmos_model::{
    Digest, Seq, SpaceName,
    record::{Chain, Damaged},
};
use tokio::sync::{mpsc, oneshot};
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
        let visit = |item| match item {
            Item::Record(record) => {
                check(space, &record).map_err(|damage| Error::Damaged { space: space.clone(), damage })
            }
            Item::Blob(_) => Ok(()),
        };
        self.read(space, visit).await
    }

    /// Shows `visit` a space as of one moment, and checks its hashes on the way. Nodes may be running.
    pub async fn read<E: From<Error>>(
        &self,
        space: &SpaceName,
        mut visit: impl FnMut(Item) -> std::result::Result<(), E>,
    ) -> std::result::Result<Verified, E> {
        let mut db = self.connection().await?;
        let moment = db.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await;
        read(&moment.map_err(Error::from)?, space, &mut visit).await
    }

    /// Adds a space, and reads it back. It commits only if its hashes lead to `head`, which is sent after its last item.
    pub async fn load(
        &self,
        space: &SpaceName,
        mut items: mpsc::Receiver<Item>,
        head: oneshot::Receiver<Digest>,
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
        let head = head.await.map_err(|_| Error::Failed("the space was not read to its end".into()))?;
        let verified = read(&transaction, space, &mut |_| Ok::<_, Error>(())).await?;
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

async fn read<E: From<Error>>(
    db: &impl GenericClient,
    space: &SpaceName,
    visit: &mut impl FnMut(Item) -> std::result::Result<(), E>,
) -> std::result::Result<Verified, E> {
    let mut chain = Chain::default();
    let mut blobs = HashSet::new();
    let damaged = |damage| Error::Damaged { space: space.clone(), damage };
    loop {
        let records = log::read(db, space, chain.seq.next()..Seq::MAX, End::Oldest, STEP).await?;
        if records.is_empty() {
            break;
        }
        for record in records {
            chain.follow(&record).map_err(damaged)?;
            if let Some(hash) = record.blob().filter(|hash| blobs.insert(*hash)) {
                let lost =
                    || damaged(Damaged { seq: record.seq, cause: "its blob is missing or changed".into() });
                visit(Item::Blob(log::blob(db, space, hash).await?.ok_or_else(lost)?))?;
            }
            visit(Item::Record(record))?;
        }
    }
    chain.finish().map_err(damaged)?;
    let rows = query(db, "SELECT head FROM osmos.spaces WHERE name = $1", &[&&**space]).await?;
    if rows.first().map(|row| log::seq_in(row, 0)) != Some(chain.seq) {
        return Err(damaged(Damaged { seq: chain.seq.next(), cause: "it is missing".into() }).into());
    }
    Ok(Verified { space: space.clone(), events: chain.events, seq: chain.seq, head: chain.head })
}
