//! A node's chores: load what is due, let go of what is idle or belongs elsewhere, and join again when its lease ends.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use osmos_model::SpaceName;
use osmos_store::Postgres;
use tokio::time::{Instant, sleep};

use super::{Cluster, Seeking, ownership::AT_ONCE};
use crate::Node;

const ROUND: Duration = Duration::from_millis(500);
/// A space is loaded this long before its timer.
const LEAD_S: u64 = 1;
const LOADS_AT_ONCE: usize = 6;
/// Spaces move to a new node only once the nodes have been the same for this long, and so many in a round.
const STEADY: Duration = Duration::from_secs(10);
const MOVES: usize = 16;

pub(super) async fn keep(node: Arc<Node>, cluster: Arc<Cluster>) {
    loop {
        let store = cluster.store();
        tokio::select! {
            () = store.ended() => {}
            () = load_due(&node, &cluster, &store) => {}
            () = shed(&node, &cluster, &store) => {}
        }
        if node.context.stopping.is_cancelled() {
            return;
        }
        tracing::warn!("this node's lease has ended, so it drops its spaces and joins again");
        for space in std::mem::take(&mut *node.spaces.write()).values() {
            space.abandon();
        }
        cluster.elsewhere.lock().clear();
        let joined = loop {
            match Postgres::join(&cluster.membership.database, &cluster.membership.url, cluster.admin_print)
                .await
            {
                Ok(joined) => break joined,
                Err(error) => tracing::warn!("{error}"),
            }
            sleep(ROUND).await;
        };
        _ = joined.end_lapsed(Some(store.id())).await;
        if cluster.is_leaving() {
            joined.begin_leaving();
        }
        *cluster.store.write() = Arc::new(joined);
        tracing::warn!("this node has joined again");
    }
}

async fn load_due(node: &Node, cluster: &Cluster, store: &Arc<Postgres>) {
    loop {
        let mut due = store.due(node.context.clock.wall().plus_s(LEAD_S)).await.unwrap_or_default();
        due.retain(|name| is_chosen(cluster, store, name));
        let load = async |name| {
            _ = node
                .seek(
                    cluster,
                    store.clone(),
                    name,
                    Seeking { creates: false, is_forwarded: false, is_chosen: true },
                )
                .await;
        };
        stream::iter(&due).for_each_concurrent(LOADS_AT_ONCE, load).await;
        sleep(ROUND).await;
    }
}

async fn shed(node: &Node, cluster: &Cluster, store: &Postgres) {
    let mut peers = store.peers();
    let mut changed = Instant::now();
    loop {
        sleep(ROUND).await;
        if peers.borrow_and_update().has_changed() {
            changed = Instant::now();
        }
        let mut going = Vec::new();
        let mut moves = if changed.elapsed() >= STEADY { MOVES } else { 0 };
        for space in node.loaded() {
            // The node's map has it, and so has this loop. Any other holder is a request, a wait or a stream.
            if Arc::strong_count(&space) > 2 {
                space.touch();
            }
            if space.closing.is_cancelled() {
                // It has stopped by itself, and is still ours in the database.
                going.push(space.log.space.clone());
            } else if space.unused_for() >= cluster.membership.unload_after {
                // Loading it again would start its leases afresh, and so they would never lapse.
                if space.kernel().can_rest(space.now()) {
                    going.push(space.log.space.clone());
                }
                space.touch();
            } else if moves > 0 && !is_chosen(cluster, store, &space.log.space) {
                going.push(space.log.space.clone());
                moves -= 1;
            }
        }
        stream::iter(&going).for_each_concurrent(AT_ONCE, |name| node.unload(store, name)).await;
    }
}

fn is_chosen(cluster: &Cluster, store: &Postgres, space: &SpaceName) -> bool {
    cluster.choice(store, space).is_some_and(|peer| peer.id == store.id())
}
