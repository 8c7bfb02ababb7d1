//! Group commit. Whatever a node's spaces queue up during one commit shares the next.

use std::{collections::HashSet, sync::Arc};

use deadpool_postgres::Object;
use osmos_model::record::Record;
use tokio::sync::{mpsc, oneshot};

use super::{
    Database,
    address::SILENCE,
    lease::Lease,
    log::{self, Append},
};
use crate::{Error, Result};

/// A group takes no more appends once it has this much.
const GROUP_BYTES: usize = 16 << 20;

pub(super) type Queued = (Append, oneshot::Sender<Result<()>>);

pub(super) async fn run(database: Database, lease: Arc<Lease>, mut queue: mpsc::UnboundedReceiver<Queued>) {
    let mut connection = None;
    let mut left_over = None;
    while let Some(first) = if left_over.is_some() { left_over.take() } else { queue.recv().await } {
        let mut queued = Vec::new();
        let mut spaces = HashSet::new();
        let mut bytes = 0;
        for next in [first].into_iter().chain(std::iter::from_fn(|| queue.try_recv().ok())) {
            if bytes >= GROUP_BYTES || !spaces.insert(next.0.space.clone()) {
                left_over = Some(next);
                break;
            }
            bytes += next.0.records.iter().map(Record::bytes).sum::<usize>();
            queued.push(next);
        }
        let (group, replies): (Vec<_>, Vec<_>) = queued.into_iter().unzip();
        let limit = SILENCE * (1 + bytes / GROUP_BYTES) as u32;
        let Ok(made) =
            tokio::time::timeout(limit, commit(&database, &mut connection, lease.id, &group)).await
        else {
            // All this node's spaces would wait behind it. With the lease, its connections end too.
            tracing::error!("{}", Error::Slow);
            return lease.ended.cancel();
        };
        for (index, reply) in replies.into_iter().enumerate() {
            _ = reply.send(match &made {
                Ok(made) if made[index] => Ok(()),
                Ok(_) => Err(Error::Moved { expected: group[index].head }),
                Err(Error::Database(cause) | Error::Unreachable { cause, .. }) => {
                    Err(Error::Database(cause.clone()))
                }
                Err(error) => Err(Error::Database(error.to_string())),
            });
        }
    }
}

async fn commit(
    database: &Database,
    kept: &mut Option<Object>,
    writer: i64,
    group: &[Append],
) -> Result<Vec<bool>> {
    let db = match kept.take().filter(|db| !db.is_closed()) {
        Some(db) => db,
        None => database.connection().await?,
    };
    log::append(kept.insert(db), writer, group).await
}
