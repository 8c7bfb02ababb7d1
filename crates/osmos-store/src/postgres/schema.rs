//! The tables, and the steps that lead to them from any earlier format.

use deadpool_postgres::{GenericClient, Object};

use super::Address;
use crate::{Error, FORMAT, Result};

/// The first of the two keys of each of our advisory locks.
pub(super) const LOCKS: i32 = i32::from_be_bytes(*b"Osmo");

/// The step at index n leads from format n. A step that is released never changes.
const STEPS: [&str; FORMAT as usize] = [
    TABLES,
    // Only new events differ in format 2. Its version keeps out the releases that can't read them.
    "",
    // Pages are dense already, so compressing them would only cost time.
    "DROP TABLE osmos.words;
    CREATE TABLE osmos.pages (space bigint, number bigint, bytes bytea NOT NULL, PRIMARY KEY (space, number));
    ALTER TABLE osmos.pages ALTER bytes SET STORAGE EXTERNAL;",
    // Format 4 only has new events.
    "",
];

/// Envelopes and bodies are bytes, since hashes cover them, whatever the database's encoding.
/// There are no foreign keys: each would cost a lookup for each event.
const TABLES: &str = "
    CREATE TABLE osmos.format (version integer NOT NULL);
    INSERT INTO osmos.format VALUES (0);
    CREATE TABLE osmos.nodes (
        id bigint PRIMARY KEY, url text NOT NULL, is_leaving boolean NOT NULL, admin_print smallint NOT NULL,
        until timestamptz NOT NULL
    );
    CREATE TABLE osmos.spaces (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,
        head bigint NOT NULL DEFAULT 0, writer bigint, due_ms bigint
    ) WITH (fillfactor = 50);
    CREATE INDEX ON osmos.spaces (writer) WHERE writer IS NOT NULL;
    CREATE INDEX ON osmos.spaces (due_ms) WHERE due_ms IS NOT NULL;
    CREATE TABLE osmos.events (
        space bigint, seq bigint, id bytea NOT NULL, salt bytea NOT NULL, keys bytea NOT NULL,
        envelope bytea NOT NULL, body bytea NOT NULL, PRIMARY KEY (space, seq)
    );
    CREATE TABLE osmos.keys (space bigint, key bytea, seq bigint NOT NULL, PRIMARY KEY (space, key));
    CREATE TABLE osmos.blobs (space bigint, hash bytea, bytes bytea NOT NULL, PRIMARY KEY (space, hash));
    CREATE TABLE osmos.snapshots (space bigint PRIMARY KEY, state bytea NOT NULL);
    CREATE TABLE osmos.words (
        space bigint, kind smallint, seq bigint, stems bigint[] NOT NULL, PRIMARY KEY (space, kind, seq)
    );
    CREATE INDEX ON osmos.words USING gin (stems);";

/// Nodes that start together take turns, and each step commits with its version.
pub(super) async fn migrate(db: &mut Object, address: &Address) -> Result<()> {
    if format(db, address).await? == FORMAT {
        return Ok(());
    }
    let transaction = db.transaction().await?;
    transaction.execute("SELECT pg_advisory_xact_lock($1, 0)", &[&LOCKS]).await?;
    let found = format(&transaction, address).await?;
    // A role that may not make a schema is refused even `IF NOT EXISTS`, though it may have been given ours.
    if transaction.query("SELECT FROM pg_namespace WHERE nspname = 'osmos'", &[]).await?.is_empty() {
        transaction.batch_execute("CREATE SCHEMA osmos").await?;
    }
    for step in &STEPS[found as usize..] {
        transaction.batch_execute(step).await?;
    }
    transaction.execute("UPDATE osmos.format SET version = $1", &[&(FORMAT as i32)]).await?;
    Ok(transaction.commit().await?)
}

/// 0 for a database that has no tables of ours.
pub(super) async fn format(db: &impl GenericClient, address: &Address) -> Result<u32> {
    if db
        .query("SELECT FROM pg_tables WHERE schemaname = 'osmos' AND tablename = 'format'", &[])
        .await?
        .is_empty()
    {
        return Ok(0);
    }
    match db.query_one("SELECT version FROM osmos.format", &[]).await?.try_get::<_, i32>(0)?.unsigned_abs() {
        found if found > FORMAT => Err(Error::Newer { path: address.to_string().into(), found }),
        found => Ok(found),
    }
}
