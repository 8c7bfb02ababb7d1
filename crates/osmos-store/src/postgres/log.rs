//! The statements on events and their keys.

use std::{collections::HashMap, ops::Range};

use deadpool_postgres::GenericClient;
use osmos_model::{
    Digest, Seq, SpaceName,
    record::{Key, Record},
};
use tokio_postgres::Row;

use super::database::query;
use crate::{End, Error, READ_BYTES, Result, columns};

/// One statement, so that a writer which stalls holds no lock. It is also the fence: a space moves on only
/// if it still ends where its writer thinks, and that writer still has it.
const APPEND: &str = "
    WITH moved AS (
        UPDATE osmos.spaces SET head = asked.last
        FROM unnest($2::text[], $3::bigint[], $4::bigint[]) WITH ORDINALITY AS asked (name, head, last, place)
        WHERE spaces.name = asked.name AND spaces.head = asked.head AND spaces.writer = $1
        RETURNING spaces.id AS space, asked.place
    ), events AS (
        INSERT INTO osmos.events
        SELECT space, seq, id, salt, keys, envelope, body
        FROM unnest($5::bigint[], $6::bigint[], $7::bytea[], $8::bytea[], $9::bytea[], $10::bytea[], $11::bytea[])
            AS event (place, seq, id, salt, keys, envelope, body)
        JOIN moved USING (place)
    ), keys AS (
        INSERT INTO osmos.keys
        SELECT space, key, seq FROM unnest($12::bigint[], $13::bytea[], $14::bigint[]) AS key (place, key, seq)
        JOIN moved USING (place) ON CONFLICT DO NOTHING
    )
    SELECT place FROM moved";

pub(super) struct Append {
    pub(super) space: SpaceName,
    pub(super) head: Seq,
    pub(super) records: Vec<Record>,
}

/// For each append, whether it was made. No two may be to one space.
pub(super) async fn append(db: &impl GenericClient, writer: i64, group: &[Append]) -> Result<Vec<bool>> {
    fn column<'a, T, U>(rows: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
        rows.iter().map(field).collect()
    }
    let events = Vec::from_iter(
        (1_i64..).zip(group).flat_map(|(place, it)| it.records.iter().map(move |record| (place, record))),
    );
    let keys = Vec::from_iter(
        events.iter().flat_map(|(place, record)| record.keys.iter().map(|key| (*place, key, record.seq))),
    );
    let moved = query(
        db,
        APPEND,
        &[
            &writer,
            &column(group, |it| &*it.space),
            &column(group, |it| number(it.head)),
            &column(group, |it| number(it.records.last().map_or(it.head, |last| last.seq))),
            &column(&events, |(place, _)| place),
            &column(&events, |(_, record)| number(record.seq)),
            &column(&events, |(_, record)| &record.id.0[..]),
            &column(&events, |(_, record)| columns::salt(record)),
            &column(&events, |(_, record)| columns::keys(record)),
            &column(&events, |(_, record)| &record.envelope),
            &column(&events, |(_, record)| &record.body),
            &column(&keys, |(place, ..)| place),
            &column(&keys, |(_, key, _)| &key.0[..]),
            &column(&keys, |(.., seq)| number(*seq)),
        ],
    )
    .await?;
    let mut made = vec![false; group.len()];
    for row in moved.iter() {
        made[row.get::<_, i64>(0) as usize - 1] = true;
    }
    Ok(made)
}

/// Oldest first. A space exists once it has an event.
pub(super) async fn spaces(db: &impl GenericClient) -> Result<Vec<SpaceName>> {
    names(&query(db, "SELECT name FROM osmos.spaces WHERE head > 0 ORDER BY id", &[]).await?)
}

pub(super) async fn id_of(db: &impl GenericClient, space: &SpaceName) -> Result<Option<i64>> {
    Ok(query(db, "SELECT id FROM osmos.spaces WHERE name = $1", &[&&**space])
        .await?
        .first()
        .map(|row| row.get(0)))
}

pub(super) async fn read(
    db: &impl GenericClient,
    space: &SpaceName,
    range: Range<Seq>,
    from: End,
    limit: usize,
) -> Result<Vec<Record>> {
    let order = if from == End::Oldest { "seq" } else { "seq DESC" };
    let sql = format!(
        "SELECT seq, id, salt, keys, envelope, body FROM (
            SELECT *, sum(length(envelope) + length(body)) OVER (
                ORDER BY {order} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS before
            FROM osmos.events WHERE space = (SELECT id FROM osmos.spaces WHERE name = $1) AND seq >= $2 AND seq < $3
            ORDER BY {order} LIMIT $4
        ) AS page WHERE coalesce(before, 0) < {READ_BYTES} ORDER BY {order}"
    );
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    query(db, &sql, &[&&**space, &number(range.start), &number(range.end), &limit])
        .await?
        .iter()
        .map(record)
        .collect()
}

pub(super) async fn fetch(db: &impl GenericClient, space: &SpaceName, seqs: &[Seq]) -> Result<Vec<Record>> {
    let sql = "SELECT found.* FROM unnest($2::bigint[]) AS asked, LATERAL (
        SELECT seq, id, salt, keys, envelope, body FROM osmos.events
        WHERE space = (SELECT id FROM osmos.spaces WHERE name = $1) AND seq = asked LIMIT 1
    ) AS found";
    let rows = query(db, sql, &[&&**space, &Vec::from_iter(seqs.iter().copied().map(number))]).await?;
    let rows: HashMap<_, _> = rows.iter().map(|row| (seq_in(row, 0), row)).collect();
    seqs.iter().filter_map(|seq| rows.get(seq).copied()).map(record).collect()
}

pub(super) async fn find(
    db: &impl GenericClient,
    space: &SpaceName,
    keys: &[Key],
) -> Result<Vec<Option<Seq>>> {
    // A lookup for each key. Given `= ANY`, a plan made while the table was small reads all of a space's keys.
    let sql = "SELECT asked, seq FROM unnest($2::bytea[]) AS asked, LATERAL (
        SELECT seq FROM osmos.keys WHERE space = (SELECT id FROM osmos.spaces WHERE name = $1) AND key = asked LIMIT 1
    ) AS found";
    let rows = query(db, sql, &[&&**space, &Vec::from_iter(keys.iter().map(|key| &key.0[..]))]).await?;
    let found: HashMap<&[u8], _> = rows.iter().map(|row| (row.get(0), seq_in(row, 1))).collect();
    Ok(keys.iter().map(|key| found.get(&key.0[..]).copied()).collect())
}

pub(super) async fn save_blob(
    db: &impl GenericClient,
    space: &SpaceName,
    hash: Digest,
    bytes: &[u8],
) -> Result<()> {
    let sql = "INSERT INTO osmos.blobs SELECT id, $2, $3 FROM osmos.spaces WHERE name = $1
        ON CONFLICT (space, hash) DO UPDATE SET bytes = excluded.bytes WHERE blobs.bytes != excluded.bytes";
    query(db, sql, &[&&**space, &&hash.0[..], &bytes]).await.map(drop)
}

/// `None` if it is missing, or no longer has its hash.
pub(super) async fn blob(
    db: &impl GenericClient,
    space: &SpaceName,
    hash: Digest,
) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT bytes FROM osmos.blobs WHERE space = (SELECT id FROM osmos.spaces WHERE name = $1) AND hash = $2";
    let rows = query(db, sql, &[&&**space, &&hash.0[..]]).await?;
    Ok(rows.first().map(|row| row.get::<_, Vec<u8>>(0)).filter(|bytes| Digest::of(bytes) == hash))
}

pub(super) fn names(rows: &[Row]) -> Result<Vec<SpaceName>> {
    rows.iter()
        .map(|row| {
            row.get::<_, &str>(0).parse().map_err(|_| Error::Database("a space has a damaged name".into()))
        })
        .collect()
}

pub(super) fn number(seq: Seq) -> i64 {
    seq.0.try_into().unwrap_or(i64::MAX)
}

pub(super) fn seq_in(row: &Row, column: usize) -> Seq {
    Seq(row.get::<_, i64>(column).unsigned_abs())
}

fn record(row: &Row) -> Result<Record> {
    let id = Digest(row.try_get::<_, &[u8]>(1)?.try_into().unwrap_or_default());
    Ok(columns::record(
        seq_in(row, 0),
        id,
        row.try_get(2)?,
        row.try_get(3)?,
        row.try_get(4)?,
        row.try_get(5)?,
    ))
}
