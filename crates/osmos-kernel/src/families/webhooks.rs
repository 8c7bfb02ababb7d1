//! What waits for each webhook. It follows from the log, so a restart loses no delivery.

use imbl::{OrdMap, Vector};
use osmos_model::{
    AgentName, Code, Event, Kind, Refusal, Seq, SpaceName, body, limits,
    medium::Notice,
    record::Rank,
    webhook::{Format, Outgoing, Topic, Webhook, WebhookSent, WebhookSet, WebhookStatus, Webhooks, host_of},
};
use serde::{Deserialize, Serialize};

use crate::{
    core::{
        BareEvent, Bookkeeping, Family, History, Kernel, Logged, NoFact, PendingEvent, Seen, State, Stop,
        Transaction,
    },
    families::{
        halts::HaltFact,
        incidents::IncidentFact,
        questions::{QuestionFact, Questions},
        tasks::TaskFact,
    },
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Outbox(OrdMap<SpaceName, Hook>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Hook {
    webhook: Webhook,
    waiting: Vector<Seq>,
    failed: u64,
}

impl Family for Outbox {
    type Fact = NoFact;
    type Soft = ();

    fn overhear(&mut self, event: &BareEvent<'_>, earlier: &State) {
        if self.0.is_empty() || earlier.get::<Questions>().is_copy(event.seq) {
            return;
        }
        let mut topics = topics_of(event).to_vec();
        topics.extend(TaskFact::closed_in(event.facts).map(|_| Topic::Task));
        if topics.is_empty() {
            return;
        }
        let is_wanted = |hook: &&mut Hook| topics.iter().any(|topic| hook.topics().contains(topic));
        for name in Vec::from_iter(self.0.keys().cloned()) {
            match self.0.get_mut(&name).filter(is_wanted) {
                Some(hook) if hook.waiting.len() < limits::WEBHOOK_QUEUE => hook.waiting.push_back(event.seq),
                Some(hook) => hook.failed += 1,
                None => {}
            }
        }
    }

    fn keep_books(&mut self, event: &Event, _: &Bookkeeping<'_>) -> Result<(), Refusal> {
        if event.kind() == Kind::WebhookSet {
            self.set(body::read(&event.body)?);
        }
        if event.kind() == Kind::WebhookSent {
            self.sent(&body::read(&event.body)?);
        }
        Ok(())
    }

    fn annotate(_: &State, event: &mut Event) {
        if event.kind() == Kind::WebhookSet {
            event.body = osmos_model::webhook::without_credentials(&event.body).into();
        }
    }
}

fn topics_of(event: &BareEvent<'_>) -> &'static [Topic] {
    let kind = event.kind();
    if event.needs_human {
        &[Topic::Question]
    } else if kind == Kind::Answer {
        &[Topic::Question, Topic::Reminder]
    } else if event.facts.of().any(|fact| matches!(fact, QuestionFact::Reminded { .. })) {
        &[Topic::Reminder]
    } else if matches!(kind, Kind::Halt | Kind::Resume) {
        &[Topic::Halt]
    } else if kind == Kind::ImmuneStep && event.to.contains(&AgentName::ADMIN) {
        &[Topic::Immune]
    } else if kind == Kind::Dissent {
        &[Topic::Dissent]
    } else if event
        .facts
        .of()
        .any(|fact| matches!(fact, IncidentFact::Opened | IncidentFact::Worsened | IncidentFact::Ended(_)))
    {
        &[Topic::Incident]
    } else {
        &[]
    }
}

impl Hook {
    /// Before format 4, an empty list stood for the topics that there were then. A replay must queue no more than was sent.
    fn topics(&self) -> &[Topic] {
        if self.webhook.on.is_empty() { &Topic::USUAL[..5] } else { &self.webhook.on }
    }
}

impl Outbox {
    pub(crate) fn set(&mut self, WebhookSet { name, webhook }: WebhookSet) {
        let last = self.0.remove(&name).unwrap_or_default();
        self.0.extend(webhook.map(|webhook| (name, Hook { webhook, ..last })));
    }

    pub(crate) fn sent(&mut self, WebhookSent { name, sent, failure }: &WebhookSent) {
        if let Some(hook) = self.0.get_mut(name).filter(|hook| hook.waiting.front() == Some(sent)) {
            hook.waiting.pop_front();
            hook.failed += u64::from(failure.is_some());
        }
    }
}

/// The caller of each of these has checked that the admin is asking.
impl Kernel {
    pub fn webhooks(&self) -> Webhooks {
        let status = |(name, hook): (&SpaceName, &Hook)| {
            let Webhook { url, format, .. } = hook.webhook.clone();
            let on = if hook.topics() == Topic::USUAL { Vec::new() } else { hook.topics().to_vec() };
            let host = host_of(&url).to_owned();
            WebhookStatus {
                name: name.clone(),
                host,
                format,
                on,
                waiting: hook.waiting.len(),
                failed: hook.failed,
                secret: None,
            }
        };
        Webhooks { webhooks: self.state.get::<Outbox>().0.iter().map(status).collect() }
    }

    /// The webhooks that have something to be sent.
    pub fn due_webhooks(&self) -> impl Iterator<Item = &SpaceName> {
        self.state.get::<Outbox>().0.iter().filter(|(_, hook)| !hook.waiting.is_empty()).map(|(name, _)| name)
    }

    pub fn outgoing(&self, history: &History, name: &str) -> Result<Option<Outgoing>, Stop> {
        let Some((hook, seq)) =
            self.state.get::<Outbox>().0.get(name).and_then(|hook| Some((hook, *hook.waiting.front()?)))
        else {
            return Ok(None);
        };
        let (admin, Some(logged)) = (self.reader_named(&AgentName::ADMIN)?, history.event(seq)?) else {
            return Ok(None);
        };
        let see = |logged: &Logged| admin.see(logged).map(Seen::into_event);
        let asked = logged
            .event
            .cites("event")
            .filter(|_| matches!(logged.event.kind(), Kind::Answer | Kind::Notice));
        let question =
            asked.map(|asked| history.event(asked)).transpose()?.flatten().and_then(|asked| see(&asked));
        let closed = TaskFact::closed_in(&logged.facts).filter(|_| hook.topics().contains(&Topic::Task));
        let task = closed.map(|(task, _)| admin.task(history, task)).transpose()?;
        let mut ends = Vec::new();
        if logged.event.kind() == Kind::Answer {
            ends.extend(asked);
        }
        if logged.event.kind() == Kind::Resume {
            ends = HaltFact::ended_in(&logged.facts);
        }
        if matches!(logged.event.kind(), Kind::GroupDissolve | Kind::GroupEnded) {
            ends.extend(logged.event.cites("group"));
        }
        Ok(see(&logged).map(|event| Outgoing {
            space: self.space.clone(),
            webhook: hook.webhook.clone(),
            event,
            question,
            task,
            ends,
            incidents: Vec::new(),
            evidence: Vec::new(),
            others: Vec::new(),
        }))
    }
}

pub fn set_webhook(tx: &mut Transaction<'_>, set: &WebhookSet) -> Result<(), Stop> {
    let hooks = &tx.get::<Outbox>().0;
    let is_web = |url: &str| {
        ["http://", "https://"].iter().any(|scheme| url.len() > scheme.len() && url.starts_with(scheme))
            && !url.contains(char::is_whitespace)
    };
    let refusal = match &set.webhook {
        None if !hooks.contains_key(&set.name) => Refusal::new(
            Code::NotFound,
            format!("no webhook is called {}", set.name),
            "`osmos webhook` lists them",
        ),
        Some(webhook) if !is_web(&webhook.url) || webhook.url.len() > 4 * limits::LABEL_BYTES => {
            Refusal::invalid("this `url` is not a web address", "write one that starts with https://")
        }
        Some(Webhook { format: Format::PagerDuty, secret: None, .. }) => {
            Refusal::invalid("PagerDuty needs its routing key", "give it as the secret")
        }
        Some(Webhook { format: Format::PagerDuty, on, .. }) if on.contains(&Topic::Task) => Refusal::invalid(
            "a task that has ended is no alert for PagerDuty",
            "send the topic `task` to a webhook in the format json or slack",
        ),
        Some(_) if hooks.len() >= limits::WEBHOOKS && !hooks.contains_key(&set.name) => Refusal::new(
            Code::Throttled,
            format!("the space has {} webhooks", limits::WEBHOOKS),
            "remove one",
        ),
        _ => return Ok(_ = tx.emit(PendingEvent::by_medium(Kind::WebhookSet, set))),
    };
    Err(refusal.into())
}

pub fn record_sent(tx: &mut Transaction<'_>, sent: &WebhookSent) {
    tx.emit(PendingEvent::by_medium(Kind::WebhookSent, sent));
    if let Some(failure) = sent.failure.as_ref().filter(|_| !tx.state().is_archived) {
        let text = format!("{} could not be sent to the webhook {}: {failure}.", sent.sent, sent.name);
        tx.notify(
            tx.roster().humans().collect(),
            Rank::Addressed,
            &Notice::Undelivered { event: sent.sent },
            text,
        );
    }
}
