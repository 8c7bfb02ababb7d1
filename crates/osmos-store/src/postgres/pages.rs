//! The table of pages.

use std::collections::HashMap;

use deadpool_postgres::{GenericClient, Object};
use osmos_model::SpaceName;

use super::{database::query, schema::LOCKS};
use crate::{Error, PageChanges, Result};

pub(super) async fn read(db: &Object, space: &SpaceName, numbers: &[u64]) -> Result<Vec<Option<Vec<u8>>>> {
    let numbers = Vec::from_iter(numbers.iter().map(|number| *number as i64));
    let sql = "SELECT number, bytes FROM osmos.pages
        WHERE space = (SELECT id FROM osmos.spaces WHERE name = $1) AND number = ANY($2)";
    let rows = query(db, sql, &[&&**space, &numbers]).await?;
    let found: HashMap<i64, &[u8]> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();
    Ok(numbers.iter().map(|number| found.get(number).map(|bytes| bytes.to_vec())).collect())
}

/// Only the space's writer may, since an old writer's pages could bring back what has been erased.
pub(super) async fn change(
    db: &mut Object,
    writer: i64,
    space: &SpaceName,
    changes: &PageChanges,
) -> Result<()> {
    let transaction = db.transaction().await?;
    // Pages may be lost, so they wait for no disk and no standby.
    transaction.batch_execute("SET LOCAL synchronous_commit = off").await?;
    let sql = "SELECT id FROM osmos.spaces WHERE name = $1 AND writer = $2";
    let own_id = async || -> Result<i64> {
        Ok(query(&transaction, sql, &[&&**space, &writer]).await?.first().ok_or(Error::LeaseEnded)?.get(0))
    };
    lock(&transaction, own_id().await?).await?;
    // Another node may have taken the space and erased in it while this waited for the lock.
    let id = own_id().await?;

    for range in &changes.remove {
        let sql = "DELETE FROM osmos.pages WHERE space = $1 AND number >= $2 AND number < $3";
        query(&transaction, sql, &[&id, &(range.start as i64), &(range.end as i64)]).await?;
    }
    let numbers = Vec::from_iter(changes.put.iter().map(|(number, _)| *number as i64));
    let pages = Vec::from_iter(changes.put.iter().map(|(_, bytes)| bytes.as_slice()));
    let sql = "INSERT INTO osmos.pages SELECT $1, * FROM unnest($2::bigint[], $3::bytea[])
        ON CONFLICT (space, number) DO UPDATE SET bytes = excluded.bytes";
    query(&transaction, sql, &[&id, &numbers, &pages]).await?;
    Ok(transaction.commit().await?)
}

/// Until the transaction ends, nobody else changes this space's pages. So none outlives an erasure.
pub(super) async fn lock(transaction: &impl GenericClient, space: i64) -> Result<()> {
    query(transaction, "SELECT pg_advisory_xact_lock($1, $2)", &[&LOCKS, &(space as i32)]).await.map(drop)
}
