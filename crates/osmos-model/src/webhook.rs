//! Addresses to which the medium sends what needs a human, and the ends of tasks. Only the admin sets them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Body, Event, Seq, SpaceName, api::TaskReport, incident::Headline};

/// It has no `Debug`, since its address and its secret are credentials.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Webhook {
    pub url: String,
    pub format: Format,
    /// By default, all but `task`.
    pub on: Vec<Topic>,
    /// Signs each delivery, and is made for you if you give none. For PagerDuty, it is the routing key.
    pub secret: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "WebhookFormat")]
pub enum Format {
    #[default]
    Json,
    Slack,
    PagerDuty,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Question,
    Reminder,
    Halt,
    Immune,
    Dissent,
    Incident,
    /// A task has ended, in any way.
    Task,
}

impl Topic {
    /// Those of a webhook that names none: all that may need a human.
    pub const USUAL: [Self; 6] =
        [Self::Question, Self::Reminder, Self::Halt, Self::Immune, Self::Dissent, Self::Incident];
}

#[derive(Serialize, Deserialize)]
pub struct WebhookSet {
    pub name: SpaceName,
    /// `None` removes it.
    pub webhook: Option<Webhook>,
}

#[derive(Serialize, Deserialize)]
pub struct WebhookSent {
    pub name: SpaceName,
    pub sent: Seq,
    /// Why it was given up.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Webhooks {
    pub webhooks: Vec<WebhookStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WebhookStatus {
    pub name: SpaceName,
    /// Without its path, which may be a credential.
    pub host: String,
    pub format: Format,
    pub on: Vec<Topic>,
    pub waiting: usize,
    pub failed: u64,
    /// Shown once, when the medium has made it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// The next event for a webhook.
pub struct Outgoing {
    pub space: SpaceName,
    pub webhook: Webhook,
    pub event: Event,
    /// The question that a reminder or an answer is about.
    pub question: Option<Event>,
    /// The task that it ends, for a webhook on tasks.
    pub task: Option<TaskReport>,
    /// The questions, halts and incidents that it ends.
    pub ends: Vec<Seq>,
    /// The incidents that it opens, ends or asks about.
    pub incidents: Vec<Headline>,
    /// For a question: the findings about its resources, and who else acts on those or asks to.
    pub evidence: Vec<Event>,
    pub others: Vec<Event>,
}

/// The part of a webhook's address that is no credential.
pub fn host_of(url: &str) -> &str {
    let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

/// The body of a `webhook.set` as any reader gets it: with a `host` in place of the address and the secret.
pub fn without_credentials(set: &Body) -> Body {
    let mut shown = set.clone();
    if let Some(webhook) = shown.get_mut("webhook").and_then(Value::as_object_mut) {
        webhook.shift_remove("secret");
        let url = webhook.shift_remove("url").unwrap_or_default();
        webhook.insert("host".into(), host_of(url.as_str().unwrap_or_default()).into());
    }
    shown
}
