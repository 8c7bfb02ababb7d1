//! Which node writes which space.

use std::sync::atomic::Ordering;

use osmos_model::{Seq, SpaceName, Timestamp};
use tokio::sync::watch;

use super::{Peer, Postgres, database::query, log};
use crate::Result;

/// Spaces that one look finds to be due.
const DUE_SPACES: i64 = 2_000;

/// A node that stalled in a transaction would keep its locks, so its connections are ended too.
const END_LAPSED: &str = "
    WITH ended AS (DELETE FROM osmos.nodes WHERE until < clock_timestamp() OR id = $1 RETURNING id)
    SELECT pg_terminate_backend(pid) FROM ended JOIN pg_stat_activity ON application_name = 'osmos ' || ended.id
    WHERE usename = current_user AND pid != pg_backend_pid()";

pub enum Tenant {
    /// There is no such space.
    Missing,
    /// Nobody else has it. This is the writer that it had, if any.
    Free(Option<i64>),
    Peer(Peer),
}

impl Postgres {
    pub fn id(&self) -> i64 {
        self.lease.id
    }

    /// Whether no other node can have any of this one's spaces yet.
    pub fn stands(&self) -> bool {
        self.lease.stands()
    }

    pub async fn ended(&self) {
        self.lease.ended.cancelled().await;
    }

    /// Every node, this one included, as of the last renewal.
    pub fn peers(&self) -> watch::Receiver<Vec<Peer>> {
        self.lease.peers.subscribe()
    }

    pub async fn tenant(&self, space: &SpaceName) -> Result<Tenant> {
        let sql = "SELECT writer, url, is_leaving, admin_print, until < clock_timestamp()
            FROM osmos.spaces LEFT JOIN osmos.nodes ON nodes.id = writer AND writer != $2 WHERE name = $1";
        loop {
            let Some(row) = self.query(sql, &[&&**space, &self.id()]).await?.pop() else {
                return Ok(Tenant::Missing);
            };
            match row.get(4) {
                None => return Ok(Tenant::Free(row.get(0))),
                Some(false) => return Ok(Tenant::Peer(Peer::of(&row))),
                Some(true) => self.end_lapsed(None).await?,
            }
        }
    }

    /// Takes a space that was found free or missing, unless another node has been quicker.
    pub async fn claim(&self, space: &SpaceName, found: &Tenant) -> Result<bool> {
        let name = &**space;
        let id = self.id();
        let rows = match found {
            Tenant::Missing => {
                let sql = "INSERT INTO osmos.spaces (name, writer) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id";
                self.query(sql, &[&name, &id]).await?
            }
            Tenant::Free(last) => {
                let sql = "UPDATE osmos.spaces SET writer = $2, due_ms = NULL
                    WHERE name = $1 AND writer IS NOT DISTINCT FROM $3 RETURNING id";
                self.query(sql, &[&name, &id, last]).await?
            }
            Tenant::Peer(_) => Vec::new(),
        };
        Ok(!rows.is_empty())
    }

    /// Lets go of a space, which some node is to load again at `due`. If it has grown past `head`, that is at once.
    pub async fn release(&self, space: &SpaceName, head: Option<Seq>, due: Option<Timestamp>) -> Result<()> {
        let sql = "WITH unused AS (DELETE FROM osmos.spaces WHERE name = $1 AND writer = $2 AND head = 0)
            UPDATE osmos.spaces SET writer = NULL, due_ms = CASE WHEN head != $3 THEN 0 ELSE $4::bigint END
            WHERE name = $1 AND writer = $2 AND head > 0";
        self.query(sql, &[&&**space, &self.id(), &head.map(log::number), &due.map(millis)]).await.map(drop)
    }

    /// The spaces with no writer that have a timer by `time`, or that may have because their writer is gone.
    pub async fn due(&self, time: Timestamp) -> Result<Vec<SpaceName>> {
        self.end_lapsed(None).await?;
        let sql = "(SELECT name FROM osmos.spaces WHERE due_ms <= $1 ORDER BY due_ms LIMIT $2)
            UNION ALL (SELECT name FROM osmos.spaces WHERE writer IS NOT NULL
                AND NOT EXISTS (SELECT FROM osmos.nodes WHERE nodes.id = writer) LIMIT $2)";
        log::names(&self.query(sql, &[&millis(time), &DUE_SPACES]).await?)
    }

    /// Ends the leases that have lapsed, and `own`: an earlier one of this process, which no longer answers under it.
    pub async fn end_lapsed(&self, own: Option<i64>) -> Result<()> {
        self.query(END_LAPSED, &[&own]).await.map(drop)
    }

    /// Tells the others to send this node no more spaces.
    pub fn begin_leaving(&self) {
        self.lease.is_leaving.store(true, Ordering::Relaxed);
    }

    /// Ends the lease now, so that nobody has to wait for it to lapse.
    pub async fn leave(&self) -> Result<()> {
        self.lease.ended.cancel();
        query(&self.database.connection().await?, "DELETE FROM osmos.nodes WHERE id = $1", &[&self.id()])
            .await
            .map(drop)
    }
}

fn millis(time: Timestamp) -> i64 {
    time.ms_since(Timestamp::default()).try_into().unwrap_or(i64::MAX)
}
