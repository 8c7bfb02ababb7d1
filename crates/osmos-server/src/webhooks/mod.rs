//! Delivers each webhook's queue, in order and at least once.

mod notice;
mod payload;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use osmos_client::{cause, http_client};
use osmos_model::{
    Refusal, limits,
    webhook::{Format, Outgoing},
};
use osmos_node::{Node, Outbox};
use reqwest::StatusCode;
use ring::hmac;
use tokio::{task::JoinSet, time::sleep};

const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_max_delay(LONGEST_PAUSE)
    .with_max_times(limits::WEBHOOK_ATTEMPTS as usize - 1);

struct Failure {
    cause: String,
    /// `None` if another attempt can't help.
    pause_s: Option<u64>,
}

/// Each webhook has its own task, so one that is down holds up no other. Links lead to the `console`.
pub(crate) async fn deliver(node: Arc<Node>, console: String) {
    let mut busy = BTreeSet::new();
    let mut couriers = JoinSet::new();
    loop {
        for outbox in node.outboxes().into_iter().filter(|outbox| busy.insert(outbox.id())) {
            let console = console.clone();
            couriers.spawn(async move {
                if !matches!(deliver_next(&outbox, &console).await, Ok(true)) {
                    sleep(Duration::from_secs(1)).await;
                }
                outbox.id()
            });
        }
        tokio::select! {
            () = node.outbox_filled() => {}
            Some(Ok(id)) = couriers.join_next() => { busy.remove(&id); }
        }
    }
}

/// Returns whether there was anything to deliver.
async fn deliver_next(outbox: &Outbox, console: &str) -> Result<bool, Refusal> {
    let mut pauses = RETRIES.build();
    // Asked for at each attempt, since the admin may have mended the address, or erased the text.
    while let Some(outgoing) = outbox.next().await? {
        let failure = send(&outgoing, console).await.err();
        let asked = failure.as_ref().and_then(|failure| failure.pause_s).map(Duration::from_secs);
        let Some((asked, usual)) = asked.zip(pauses.next()) else {
            return outbox.settle(&outgoing, failure.map(|failure| failure.cause)).await.map(|()| true);
        };
        sleep(asked.clamp(usual, LONGEST_PAUSE)).await;
    }
    Ok(false)
}

async fn send(outgoing: &Outgoing, console: &str) -> Result<(), Failure> {
    let Outgoing { webhook, event, .. } = outgoing;
    // Without the address, whose path may be a credential.
    let unreachable = |error: reqwest::Error| Failure {
        pause_s: (!error.is_builder()).then_some(0),
        cause: cause(&error.without_url()),
    };
    for (index, body) in payload::bodies(outgoing, console).iter().map(ToString::to_string).enumerate() {
        let id = format!("{}-{index}", event.id);
        let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let mut request = http_client(&webhook.url).map_err(unreachable)?.post(&webhook.url).timeout(TIMEOUT);
        if let Some(secret) = webhook.secret.as_ref().filter(|_| webhook.format != Format::PagerDuty) {
            request = request.header("webhook-signature", signature(secret, &format!("{id}.{time}.{body}")));
        }
        let request = request
            .header("webhook-id", id)
            .header("webhook-timestamp", time)
            .header("content-type", "application/json");
        let response = request.body(body).send().await.map_err(unreachable)?;
        let status = response.status();
        if !status.is_success() {
            let may_pass = status.is_server_error()
                || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
            let asked_s =
                response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            return Err(Failure {
                cause: format!("it answered {status}"),
                pause_s: may_pass.then(|| asked_s.unwrap_or(0)),
            });
        }
    }
    Ok(())
}

/// As Standard Webhooks has it, so that any of its libraries can check a delivery.
fn signature(secret: &str, signed: &str) -> String {
    let key = secret
        .strip_prefix("whsec_")
        .and_then(|key| BASE64.decode(key).ok())
        .unwrap_or_else(|| secret.into());
    format!("v1,{}", BASE64.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), signed.as_bytes())))
}
