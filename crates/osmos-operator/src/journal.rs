//! Says what the operator changed: in its own log, and as events that `kubectl describe` shows.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Resource, ResourceExt,
    runtime::events::{Event, EventType, Recorder},
};
use osmos_model::text;

use crate::{Team, fault::Fault, names::OPERATOR};

/// An event's note holds 1,024 bytes, and a character has up to four.
const NOTE_CHARS: usize = 250;

pub(crate) struct Journal {
    cluster: kube::Client,
    team: ObjectReference,
    name: String,
}

impl Journal {
    pub(crate) fn of(team: &Team, cluster: &kube::Client) -> Self {
        let name = format!("{}/{}", team.namespace().unwrap_or_default(), team.name_any());
        Self { cluster: cluster.clone(), team: team.object_ref(&()), name }
    }

    pub(crate) async fn note(&self, reason: &str, message: String) {
        tracing::info!(team = self.name, reason, "{message}");
        self.publish(EventType::Normal, reason, &message).await;
    }

    pub(crate) async fn warn(&self, fault: &Fault) {
        let reason = fault.reason.name();
        let message = fault.to_string();
        tracing::warn!(team = self.name, reason, "{message}");
        self.publish(EventType::Warning, reason, &message).await;
    }

    async fn publish(&self, type_: EventType, reason: &str, message: &str) {
        let note = Some(text::clip(message, NOTE_CHARS));
        let event = Event { type_, reason: reason.into(), note, action: "Reconcile".into(), secondary: None };
        // A recorder that was kept would fold events of one reason into the first, and lose their notes.
        let recorder = Recorder::new(self.cluster.clone(), OPERATOR.into());
        // The log has it already, and a namespace that is being deleted takes no events.
        _ = recorder.publish(&event, &self.team).await;
    }
}
