//! One open task.

use imbl::OrdSet;
use osmos_model::{
    AgentName, Event, EventType, Kind, Refusal, Resource, Room, Seq, Timestamp,
    api::TaskStage,
    artifact::ArtifactName,
    body::{self, Guard, Route},
    limits,
    medium::{Escalation, Notice, Phase, Reopening, TaskReopened},
    priority::Priority,
    record::{Marks, Work},
    registry,
    spend::Spend,
    team::Who,
};
use serde::{Deserialize, Serialize};

use super::{
    assign::{open_to_all, report_untaken},
    hold::lapse_task,
};
use crate::core::{Heading, Timer, Viewer};

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub maker: AgentName,
    r#type: EventType,
    pub(crate) room: Room,
    pub(crate) class: Option<String>,
    pub about: Vec<Resource>,
    pub stage: Stage,
    pub(crate) lease_s: u64,
    pub(crate) priority: Priority,
    pub(super) due: Option<Timestamp>,

    pub(crate) takers: Who,
    /// The only agent that may take it, whoever its `takers` are.
    pub assignee: Option<AgentName>,
    barred: Option<AgentName>,
    pub(crate) route: Option<Route>,
    pub(super) is_routed: bool,
    pub(crate) volunteers: OrdSet<AgentName>,

    pub(crate) owes: Owes,
    /// The version of an artifact that it reviews or repairs.
    pub(crate) version: Option<Seq>,
    pub(super) has_schema: bool,
    pub(crate) guard: Option<Guard>,
    /// The task that waits for this one, and ends as it does.
    pub(super) repairs: Option<Seq>,
    pub(super) retries: u32,
    pub(super) lapses: u32,
    pub(crate) repeatable: bool,
    is_reported: bool,
    /// The tokens and the money that its holder has spent on it.
    pub(super) spent: Spend,
    /// What it and those under it may spend, and have spent.
    pub(super) budget: (Option<u64>, Option<f64>),
    pub(super) spent_under: Spend,

    /// The nearest open task above it.
    pub under: Option<Seq>,
    pub(crate) root: Seq,
    pub(super) depth: u32,
    /// What its holder should see: its parents, notes, failures, and the outcomes that it waited for.
    pub notes: Vec<Seq>,
    /// From here on, the log has tool calls for it that a later holder must not repeat unawares.
    pub(crate) first_call: Option<Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Stage {
    Blocked {
        on: OrdSet<Seq>,
    },
    /// The medium has yet to choose who gets it.
    Routing,
    Ready {
        since: Seq,
    },
    Held {
        by: AgentName,
        lease: Seq,
        since: Timestamp,
    },
    /// Its artifact has been submitted, and it is done when a version of that is approved.
    InReview,
    /// A goal that the protocol works on, and nobody holds.
    InPhase(String),
    AwaitingHuman,
}

/// What its holder must post to finish it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Owes {
    Result,
    Artifact(ArtifactName),
    Verdict,
}

impl Stage {
    pub(crate) fn shown(&self) -> TaskStage {
        match self {
            Self::Blocked { .. } | Self::InPhase(_) => TaskStage::Blocked,
            Self::Routing => TaskStage::Routing,
            Self::InReview => TaskStage::InReview,
            Self::Ready { .. } => TaskStage::Ready,
            Self::Held { .. } => TaskStage::Held,
            Self::AwaitingHuman => TaskStage::AwaitingHuman,
        }
    }
}

impl Task {
    pub(super) fn new(event: &Event, marks: &Marks, offer: body::Task, above: Option<&Self>) -> Self {
        Self {
            maker: event.from.clone(),
            r#type: event.r#type.clone(),
            room: event.room.clone(),
            class: offer
                .class
                .filter(|class| class.len() <= limits::LABEL_BYTES)
                .map(|class| registry::class(&class)),
            about: event.about.clone(),
            stage: Stage::AwaitingHuman,
            lease_s: marks.span_s.unwrap_or_default(),
            priority: marks.priority.unwrap_or_default(),
            due: offer.deadline_s.map(|seconds| event.time.plus_s(seconds)),
            takers: offer.takers.unwrap_or_default(),
            assignee: event.to.first().filter(|_| event.kind() == Kind::Delegate).cloned(),
            barred: marks.barred.clone(),
            route: offer.route,
            is_routed: false,
            volunteers: OrdSet::new(),
            owes: if marks.barred.is_some() {
                Owes::Verdict
            } else {
                offer.artifact.map_or(Owes::Result, Owes::Artifact)
            },
            version: marks.version,
            has_schema: marks.has_schema,
            guard: offer.guard,

            repairs: marks.repairs,
            retries: offer.retries.unwrap_or(0),
            lapses: 0,
            repeatable: offer.repeatable.unwrap_or(true),
            is_reported: false,
            spent: Spend::default(),
            budget: (offer.max_tokens, offer.max_cost),
            spent_under: Spend::default(),
            under: marks.under,
            root: marks.root.unwrap_or(event.seq),
            depth: above.map_or(0, |above| above.depth + 1),
            notes: event.parents.clone(),
            first_call: None,
        }
    }

    pub fn heading(&self) -> Heading<'_> {
        Heading::new(&self.maker, &self.r#type, &self.room)
    }

    pub(crate) fn holder(&self) -> Option<&AgentName> {
        if let Stage::Held { by, .. } = &self.stage { Some(by) } else { None }
    }

    pub fn lease(&self) -> Option<Seq> {
        if let Stage::Held { lease, .. } = self.stage { Some(lease) } else { None }
    }

    pub(crate) fn phase(&self) -> Option<&String> {
        if let Stage::InPhase(phase) = &self.stage { Some(phase) } else { None }
    }

    pub(crate) fn is_delegation(&self) -> bool {
        self.r#type.kind() == Kind::Delegate
    }

    pub(crate) fn calls_for_volunteers(&self) -> bool {
        self.route == Some(Route::Volunteers) && !self.is_routed
    }

    pub fn is_for(&self, viewer: &Viewer<'_>) -> bool {
        self.assignee.as_ref().map_or_else(|| self.is_open_to(viewer), |assignee| assignee == viewer.name)
    }

    /// Whether the agent is among its takers, whoever it is assigned to.
    pub(crate) fn is_open_to(&self, viewer: &Viewer<'_>) -> bool {
        (self.takers.is_empty() || viewer.is_among(&self.takers))
            && self.barred.as_ref() != Some(viewer.principal())
    }

    /// Its holder's attempt so far, as the work of `agent`. A task with no class goes on no record.
    pub(crate) fn work(&self, agent: &AgentName, now: Timestamp) -> Option<Box<Work>> {
        let Stage::Held { since, .. } = self.stage else { return None };
        let seconds = now.ms_since(since) as f64 / 1000.0;
        let Spend { tokens, cost } = self.spent;
        Some(Box::new(Work { agent: agent.clone(), class: self.class.clone()?, seconds, tokens, cost }))
    }

    pub(super) fn timer(&self, now: Timestamp) -> Option<Timer> {
        let untaken = (!self.is_reported)
            .then(|| Timer::new("untaken", now.plus_s(limits::DEADLINE_S), report_untaken));
        let lease_end = now.plus_s(self.lease_s);
        match self.stage {
            Stage::Held { lease, .. } => {
                Some(Timer::new("lease", lease_end, lapse_task).numbered(lease.0).shown())
            }
            Stage::Ready { .. } | Stage::Blocked { .. } if self.is_delegation() => untaken,
            Stage::Ready { .. } if self.assignee.is_some() => {
                Some(Timer::new("assignment", lease_end, |tx, seq| {
                    open_to_all(tx, seq, "it was not taken in time");
                }))
            }
            Stage::Ready { .. } if self.owes == Owes::Verdict => untaken,
            Stage::Ready { .. }
            | Stage::Blocked { .. }
            | Stage::Routing
            | Stage::InReview
            | Stage::InPhase(_)
            | Stage::AwaitingHuman => None,
        }
    }

    /// Takes in an event that names it. Returns the stage that this puts it in, if that changes.
    pub(super) fn advance(&mut self, event: &Event) -> Result<Option<Stage>, Refusal> {
        let ready = Some(Stage::Ready { since: event.seq });
        match event.kind() {
            Kind::TaskTake => {
                self.spent = Spend::default();
                return Ok(Some(Stage::Held { by: event.from.clone(), lease: event.seq, since: event.time }));
            }
            Kind::TaskRelease => return Ok(ready),
            Kind::TaskFail => {
                self.retries = self.retries.saturating_sub(1);
                self.is_routed = false;
                self.add_note(event.seq);
                return Ok(ready);
            }
            Kind::TaskReopened => {
                self.lapses = match body::read::<TaskReopened>(&event.body)?.cause {
                    Reopening::Lapsed => self.lapses + 1,
                    Reopening::Approved => 0,
                    _ => self.lapses,
                };
                return Ok(ready);
            }
            Kind::Escalation => {
                let waits = matches!(
                    body::read(&event.body)?,
                    Escalation::OutcomeUnknown { .. } | Escalation::KeepsLapsing { .. }
                );
                return Ok(waits.then_some(Stage::AwaitingHuman));
            }
            Kind::ProtocolPhase => return Ok(Some(Stage::InPhase(body::read::<Phase>(&event.body)?.phase))),
            Kind::TaskNote => self.add_note(event.seq),
            Kind::AgentCall if event.body.get("built_in") != Some(&true.into()) => {
                self.first_call.get_or_insert(event.seq);
            }
            Kind::TaskVolunteer => _ = self.volunteers.insert(event.from.clone()),
            Kind::Notice => self.is_reported |= matches!(body::read(&event.body)?, Notice::Untaken { .. }),
            _ => {}
        }
        Ok(None)
    }

    pub(super) fn add_note(&mut self, seq: Seq) {
        self.notes.extend((self.notes.last() != Some(&seq)).then_some(seq));
        self.notes.drain(..self.notes.len().saturating_sub(limits::TASK_NOTES));
    }
}
