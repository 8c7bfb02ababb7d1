//! Webhooks: the admin sets them here, and whoever delivers them asks here what is due.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use osmos_kernel::Credential;
use osmos_model::{
    Kind, Refusal, SpaceName,
    api::Stakes,
    webhook::{Format, Outgoing, Topic, Webhook, WebhookSent, WebhookSet, Webhooks},
};

use crate::{Caller, Node, space::Space};

/// One webhook's queue.
#[derive(Clone)]
pub struct Outbox {
    space: Arc<Space>,
    name: SpaceName,
}

impl Caller {
    pub fn webhooks(&self) -> Result<Webhooks, Refusal> {
        self.credential.require_admin().map(|()| self.space.kernel().webhooks())
    }

    /// `None` removes it.
    pub async fn set_webhook(&self, name: &str, mut webhook: Option<Webhook>) -> Result<Webhooks, Refusal> {
        self.credential.require_admin()?;
        if let Some(webhook) = webhook.as_mut().filter(|webhook| webhook.on.is_empty()) {
            webhook.on = Topic::USUAL.into();
        }
        let mut made = None;
        if let Some(Webhook { secret: secret @ None, format: Format::Json, .. }) = &mut webhook {
            made = Some(format!("whsec_{}", BASE64.encode(self.space.context.entropy.draw().0)));
            secret.clone_from(&made);
        }
        let set = WebhookSet { name: name.parse()?, webhook };
        let name = set.name.clone();
        self.space.write(move |tx| osmos_kernel::set_webhook(tx, &set)).await?;
        let mut all = self.webhooks()?;
        for it in all.webhooks.iter_mut().filter(|it| it.name == name) {
            it.secret = made.take();
        }
        Ok(all)
    }
}

impl Node {
    /// The webhooks that have something to be sent.
    pub fn outboxes(&self) -> Vec<Outbox> {
        let due = |space: &Arc<Space>| {
            Vec::from_iter(
                space.kernel().due_webhooks().map(|name| Outbox { space: space.clone(), name: name.clone() }),
            )
        };
        self.spaces.read().values().flat_map(due).collect()
    }

    /// Returns when there may be more of them.
    pub async fn outbox_filled(&self) {
        self.context.outbox.notified().await;
    }
}

impl Outbox {
    pub fn id(&self) -> (SpaceName, SpaceName) {
        (self.space.log.space.clone(), self.name.clone())
    }

    pub async fn next(&self) -> Result<Option<Outgoing>, Refusal> {
        // Another node may be delivering it by now.
        if self.space.closing.is_cancelled() {
            return Ok(None);
        }
        let next = self.space.read(|kernel, history| kernel.outgoing(history, &self.name)).await?;
        let Some(mut outgoing) = next else { return Ok(None) };
        self.add_background(&mut outgoing).await?;
        Ok(Some(outgoing))
    }

    /// What a person needs to know besides the event, as it stands now.
    async fn add_background(&self, outgoing: &mut Outgoing) -> Result<(), Refusal> {
        let admin = Caller::new(self.space.clone(), Credential::Admin)?;
        let event = &outgoing.event;
        let incidents =
            match (event.kind(), outgoing.question.as_ref().or(event.needs_human.then_some(event))) {
                (Kind::IncidentOpen, _) => vec![event.seq],
                (Kind::IncidentAlert, _) => Vec::from_iter(event.cites("incident")),
                (Kind::GroupDissolve | Kind::GroupEnded, _) => outgoing.ends.clone(),
                (_, Some(question)) => {
                    let Stakes { rivals, neighbours, also_asked, claims, incidents, .. } =
                        admin.stakes(question).await?;
                    outgoing.evidence = claims;
                    outgoing.others = [rivals, also_asked, neighbours].concat();
                    incidents
                }
                (_, None) => Vec::new(),
            };
        for incident in incidents {
            outgoing.incidents.push(admin.headline(incident).await?);
        }
        Ok(())
    }

    /// Takes it off the queue, delivered or given up.
    pub async fn settle(&self, outgoing: &Outgoing, failure: Option<String>) -> Result<(), Refusal> {
        let sent = WebhookSent { name: self.name.clone(), sent: outgoing.event.seq, failure };
        self.space
            .write(move |tx| {
                osmos_kernel::record_sent(tx, &sent);
                Ok(())
            })
            .await
    }
}
