//! Keeps leases alive while work goes on, at no cost in turns or in log.

use std::time::Duration;

use osmos_model::{Code, Seq, api::Lease};
use tokio::sync::Notify;

use crate::Client;

/// Renewals come at least this often, so that a lost lease is soon noticed.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// Renews the client's leases, or `only` one, until it holds none. `changed` brings a renewal forward.
pub async fn keep_leases(client: &Client, only: Option<Seq>, changed: &Notify) {
    let mut pause = Duration::from_millis(300);
    loop {
        match client.renew(only.map(|lease| vec![lease])).await {
            Ok(held) => match held.leases.iter().map(|Lease { lease_s, .. }| *lease_s).min() {
                Some(shortest_s) => pause = LONGEST_PAUSE.min(Duration::from_secs(shortest_s) / 3),
                None => return,
            },
            // A server that restarts gives leases their full time again.
            Err(error) if error.code() == Code::Unavailable => {}
            Err(_) => return,
        }
        _ = tokio::time::timeout(pause, changed.notified()).await;
    }
}
