//! The indexes of words. Each is brought up to date when it is first needed, and holds hashes and not text.

use std::{collections::BTreeSet, ops::Range};

use deadpool_postgres::{GenericClient, Object};
use osmos_model::{Digest, Seq, SpaceName};

use super::{
    database::query,
    log::{self, number, seq_in},
    schema::LOCKS,
};
use crate::{End, Error, Index, Result};

/// Events that are indexed in one transaction.
const STEP: usize = 2_048;

pub(super) async fn nominate(
    db: &mut Object,
    space: &SpaceName,
    index: Index,
    stems: &[String],
    range: Range<Seq>,
    limit: usize,
) -> Result<Vec<Seq>> {
    let Some(id) = log::id_of(db, space).await?.filter(|_| !stems.is_empty()) else { return Ok(Vec::new()) };
    while mark(db, id, index).await?.next() < range.end && extend(db, (space, id), index, range.end).await? {}

    let sql = "SELECT seq FROM osmos.words WHERE space = $1 AND kind = $2 AND stems @> $3 AND seq >= $4 AND seq < $5
        ORDER BY seq DESC LIMIT $6";
    let stems = hashes(id, index, stems);
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    // Not prepared, since the best plan depends on how common the words are.
    let rows =
        db.query(sql, &[&id, &kind(index), &stems, &number(range.start), &number(range.end), &limit]).await?;
    Ok(rows.iter().map(|row| seq_in(row, 0)).collect())
}

/// Until the transaction ends, nobody else indexes this space. So no word outlives its erasure.
pub(super) async fn lock(transaction: &impl GenericClient, space: i64) -> Result<()> {
    query(transaction, "SELECT pg_advisory_xact_lock($1, $2)", &[&LOCKS, &(space as i32)]).await.map(drop)
}

/// Returns whether there was anything to add.
async fn extend(db: &mut Object, (name, id): (&SpaceName, i64), index: Index, end: Seq) -> Result<bool> {
    let transaction = db.transaction().await?;
    lock(&transaction, id).await?;
    let records =
        log::read(&transaction, name, mark(&transaction, id, index).await?.next()..end, End::Oldest, STEP)
            .await?;
    let Some(last) = records.last().map(|last| last.seq) else { return Ok(false) };
    let split = move || {
        let all = records.iter().map(|record| (record.seq, index.stems(record)));
        // The last has a row even with no words, which marks how far the index has got.
        let row = |(seq, stems): (Seq, BTreeSet<String>)| {
            let stems = Vec::from_iter(hashes(id, index, &stems).iter().map(i64::to_string));
            (number(seq), format!("{{{}}}", stems.join(",")))
        };
        all.filter(|(seq, stems)| !stems.is_empty() || *seq == last).map(row).unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let (seqs, stems) =
        tokio::task::spawn_blocking(split).await.map_err(|error| Error::Database(error.to_string()))?;
    let sql = "INSERT INTO osmos.words SELECT $1, $2, seq, stems::bigint[] FROM unnest($3::bigint[], $4::text[]) AS row (seq, stems)";
    query(&transaction, sql, &[&id, &kind(index), &seqs, &stems]).await?;
    transaction.commit().await?;
    Ok(true)
}

async fn mark(db: &impl GenericClient, space: i64, index: Index) -> Result<Seq> {
    let sql = "SELECT coalesce(max(seq), 0) FROM osmos.words WHERE space = $1 AND kind = $2";
    Ok(query(db, sql, &[&space, &kind(index)]).await?.first().map(|row| seq_in(row, 0)).unwrap_or_default())
}

/// With the space in each hash, a word that is common elsewhere costs this space nothing.
fn hashes<'a>(space: i64, index: Index, stems: impl IntoIterator<Item = &'a String>) -> Vec<i64> {
    let own = Digest::default().keyed(&[&space.to_le_bytes(), &kind(index).to_le_bytes()]);
    stems.into_iter().map(|stem| i64::from_le_bytes(own.keyed(&[stem.as_bytes()]).prefix())).collect()
}

/// A release that splits words in another way takes other numbers, and so starts afresh.
fn kind(index: Index) -> i16 {
    match index {
        Index::Claims => 1,
        Index::Search => 2,
    }
}
