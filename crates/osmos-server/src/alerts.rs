//! Alertmanager's webhook: each alert becomes an `incident.alert`.

use osmos_model::{
    Code, Draft, Kind, Refusal, body,
    incident::{AlertBatch, Alerted, WebhookAlert},
    limits, parse_json,
    text::clip,
};
use osmos_node::{Caller, Posted};
use serde_json::{Value, json};

use crate::{
    body::Bytes,
    wire::{Bearer, Reply, ok},
};

/// Of the annotations of an alert that is too large for an event.
const ANNOTATION_CHARS: usize = 4_000;

/// Alertmanager sends a batch again after a 5xx, and drops it after a 4xx. A repeat is safe, so a refusal that may
/// pass fails the batch, and one that never will fails it only if no alert was taken.
pub(crate) async fn receive(Bearer(caller): Bearer, Bytes(body): Bytes) -> Reply {
    let AlertBatch { alerts, group_key, group_labels, external_url } = parse_json(&body)?;
    let count = alerts.len();
    if count > limits::ALERTS {
        let hint = format!("set `max_alerts` to at most {}", limits::ALERTS);
        return Err(Refusal::new(Code::TooLarge, format!("this has {count} alerts"), hint).into());
    }
    // A route with no `group_by` puts all its alerts in one group, which says nothing of them.
    let group_labels = group_labels.filter(|labels| !labels.is_empty());
    let group_key = group_labels.map(|labels| group_key.unwrap_or_else(|| json!(labels).to_string()));
    // Staging's Alertmanager and production's give their groups the same keys.
    let group_key = group_key.map(|key| format!("{}{key}", external_url.unwrap_or_default()));

    let mut alerted = Alerted::default();
    for (index, alert) in alerts.into_iter().enumerate() {
        match post(&caller, alert, group_key.as_deref()).await {
            Ok(posted) => {
                alerted.new += usize::from(!posted.replayed);
                alerted.incidents.extend(posted.events.iter().filter_map(|alert| alert.cites("incident")));
            }
            Err(refusal) if matches!(refusal.code, Code::Denied | Code::Unavailable) => {
                return Err(refusal.into());
            }
            Err(mut refusal) => {
                tracing::warn!("an alert was refused: {}", refusal.detail);
                refusal.facts.index = Some(index);
                alerted.refused.push(refusal);
            }
        }
    }
    if let Some(passing) = alerted.refused.iter().find(|refusal| refusal.code == Code::Throttled) {
        return Err(Refusal { code: Code::Unavailable, ..passing.clone() }.into());
    }
    if count > 0 && alerted.refused.len() == count {
        return Err(alerted.refused.swap_remove(0).into());
    }
    alerted.incidents.sort();
    alerted.incidents.dedup();
    ok(&alerted)
}

async fn post(caller: &Caller, alert: Value, group_key: Option<&str>) -> Result<Posted, Refusal> {
    let mut alert: WebhookAlert = parse_json(alert.to_string().as_bytes())?;
    let is_resolved = alert.status.is_some_and(|status| status.trim().eq_ignore_ascii_case("resolved"));
    alert.status = Some(if is_resolved { "resolved" } else { "firing" }.into());
    alert.labels.retain(|_, value| !value.is_null());
    for value in alert.labels.values_mut() {
        *value = body::text_of(value).into();
    }

    let mut draft = Draft::new(Kind::IncidentAlert, json!(alert));
    draft.body.insert("group_key".into(), group_key.into());
    if let (Err(_), Some(annotations)) = (body::check_size(&draft.body), &alert.annotations) {
        draft.body.insert("annotations".into(), clip(&annotations.to_string(), ANNOTATION_CHARS).into());
    }
    draft.drop_nulls();
    caller.post(draft.into()).await
}
