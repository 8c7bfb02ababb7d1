//! Event types: the built-in ones, and the names that a team may declare.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Malformed, limits, name::checked_string, text::quoted};

checked_string!(
    /// A built-in type such as `claim`, or one that the team file declares.
    EventType,
    check
);

macro_rules! kinds {
    (posted { $($posted:ident = $posted_name:literal,)* } medium { $($own:ident = $own_name:literal,)* }) => {
        /// What the kernel knows an event type as.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($posted,)*
            $($own,)*
            Declared,
        }

        impl Kind {
            /// The built-in types that agents post. The rest are the medium's own.
            pub const POSTED: &[Self] = &[$(Self::$posted),*];
            pub const MEDIUM: &[Self] = &[$(Self::$own),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$posted => $posted_name,)*
                    $(Self::$own => $own_name,)*
                    Self::Declared => "declared",
                }
            }
        }

        impl EventType {
            pub fn kind(&self) -> Kind {
                match &**self {
                    $($posted_name => Kind::$posted,)*
                    $($own_name => Kind::$own,)*
                    _ => Kind::Declared,
                }
            }
        }
    };
}

kinds! {
    posted {
        Message = "message",
        Request = "request",
        Reply = "reply",
        Claim = "claim",
        Retract = "retract",
        Note = "note",
        Summary = "summary",
        Task = "task",
        Delegate = "delegate",
        TaskTake = "task.take",
        TaskDone = "task.done",
        TaskFail = "task.fail",
        TaskRelease = "task.release",
        TaskNote = "task.note",
        TaskCancel = "task.cancel",
        TaskVolunteer = "task.volunteer",
        TaskVerify = "task.verify",
        TaskEdit = "task.edit",
        TaskChange = "task.change",
        TaskSubmit = "task.submit",
        TaskReview = "task.review",
        AgentDeclare = "agent.declare",
        Intent = "intent",
        IntentBegin = "intent.begin",
        IntentRelease = "intent.release",
        DocEdit = "doc.edit",
        ArtifactSubmitted = "artifact.submitted",
        ArtifactApproved = "artifact.approved",
        ArtifactRejected = "artifact.rejected",
        Proposal = "proposal",
        Vote = "vote",
        GroupForm = "group.form",
        GroupRecruit = "group.recruit",
        GroupRelease = "group.release",
        GroupPlan = "group.plan",
        GroupDispatch = "group.dispatch",
        GroupHandover = "group.handover",
        GroupAccept = "group.accept",
        GroupEscalate = "group.escalate",
        GroupDissolve = "group.dissolve",
        IncidentOpen = "incident.open",
        IncidentAlert = "incident.alert",
        IncidentHypothesis = "incident.hypothesis",
        IncidentEvidence = "incident.evidence",
        IncidentVerdict = "incident.verdict",
        IncidentRunbook = "incident.runbook",
        ProtocolPropose = "protocol.propose",
        Constraint = "constraint",
        ImmuneFlag = "immune.flag",
        Answer = "answer",
        Halt = "halt",
        Resume = "resume",
        Veto = "veto",
        TaskReassign = "task.reassign",
        TaskClose = "task.close",
        ImmuneClear = "immune.clear",
        Erase = "erase",
        Usage = "usage",
        AgentCall = "agent.call",
        AgentResult = "agent.result",
    }
    medium {
        Notice = "notice",
        Escalation = "escalation",
        TaskReopened = "task.reopened",
        TaskClosed = "task.closed",
        TaskAssigned = "task.assigned",
        TaskOverdue = "task.overdue",
        IntentEnded = "intent.ended",
        ProposalRound = "proposal.round",
        Decision = "decision",
        GroupJoined = "group.joined",
        GroupEnded = "group.ended",
        ProtocolPhase = "protocol.phase",
        ProtocolFailed = "protocol.failed",
        ProtocolChanged = "protocol.changed",
        ProtocolSet = "protocol.set",
        ProtocolSignal = "protocol.signal",
        ProtocolMatched = "protocol.matched",
        Dissent = "dissent",
        ImmuneStep = "immune.step",
        Ack = "ack",
        SpaceCreated = "space.created",
        SpaceRestored = "space.restored",
        SpaceArchived = "space.archived",
        WebhookSet = "webhook.set",
        WebhookSent = "webhook.sent",
        TeamSet = "team.set",
        AgentJoined = "agent.joined",
        AgentRemoved = "agent.removed",
        TokenIssued = "token.issued",
        TokenRevoked = "token.revoked",
        TokenRefused = "token.refused",
    }
}

/// Kept free, so that no team's own type can collide with one that a later release builds in.
const KEPT_FAMILIES: &[&str] = &[
    "admin", "artifact", "decision", "doc", "erase", "group", "halt", "osmos", "proposal", "protocol",
    "resume", "room", "vote",
];

impl Kind {
    /// Events that run the space. Only the admin reads them, and no brief shows them.
    pub fn is_bookkeeping(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Ack | SpaceCreated
                | TeamSet
                | AgentJoined
                | AgentRemoved
                | TokenIssued
                | TokenRevoked
                | TokenRefused
                | SpaceRestored
                | SpaceArchived
                | WebhookSet
                | WebhookSent
                | ProtocolSet
                | ProtocolSignal
                | ProtocolMatched
        )
    }

    /// What an agent spent, called or changed. It can be fetched, but no brief or search shows it.
    pub fn is_record(self) -> bool {
        matches!(self, Self::Usage | Self::TaskChange) || self.is_tool_call()
    }

    pub fn is_tool_call(self) -> bool {
        matches!(self, Self::AgentCall | Self::AgentResult)
    }

    /// Whether no gate hides it.
    pub fn is_read_by_all(self) -> bool {
        matches!(self, Self::Halt | Self::Resume)
    }

    /// Whether only those whom the medium has addressed read it, whatever the gates say.
    pub fn is_only_for_addressees(self) -> bool {
        matches!(self, Self::Notice | Self::Escalation | Self::Dissent | Self::ImmuneStep)
    }

    /// Whether it is read whole or not at all, so that a gate's `fields` let none of it through.
    pub fn is_read_whole(self) -> bool {
        matches!(self, Self::DocEdit | Self::ArtifactSubmitted)
    }

    /// The fields that every reader sees, because the medium's treatment of the event shows them anyway.
    pub fn open_fields(self) -> &'static [&'static str] {
        match self {
            Self::Claim => &["topic", "ttl_s"],
            Self::Answer => &["event", "approve"],
            Self::IncidentHypothesis => &["owner"],
            Self::IncidentEvidence => &["hypothesis", "supports"],
            Self::IncidentVerdict => &["hypothesis", "status"],
            Self::IncidentAlert => &["status"],
            Self::Task | Self::Delegate => {
                &["priority", "takers", "route", "guard", "deadline_s", "max_tokens", "max_cost"]
            }
            _ => &[],
        }
    }

    pub fn is_for_humans(self) -> bool {
        use Kind::*;
        matches!(self, Answer | Halt | Resume | Veto | TaskReassign | TaskClose | ImmuneClear | Erase)
    }

    /// Whether it only says or asks something. With `needs_human`, such an event gets past every halt and restraint.
    pub fn is_report(self) -> bool {
        matches!(self, Self::Message | Self::Request | Self::Reply | Self::Claim | Self::ImmuneFlag)
    }

    /// Whether it only reports work or gives something up, and so still passes when its sender is stopped.
    pub fn winds_down(self) -> bool {
        use Kind::*;
        matches!(
            self,
            TaskDone
                | TaskFail
                | TaskRelease
                | TaskNote
                | TaskChange
                | TaskSubmit
                | IntentRelease
                | Retract
                | Usage
                | AgentResult
                | ArtifactSubmitted
                | ArtifactApproved
                | ArtifactRejected
        )
    }

    /// Whether the medium's event of this kind has a sentence of its own as `text`, with no agent's words in it.
    pub fn has_sentence(self) -> bool {
        !matches!(
            self,
            Self::Task
                | Self::Decision
                | Self::ProposalRound
                | Self::ProtocolFailed
                | Self::GroupEnded
                | Self::Dissent
        )
    }
}

impl EventType {
    /// Whether the part before the first dot belongs to the medium. Teams have `incident` types of their own.
    pub fn is_reserved(&self) -> bool {
        let mut built_in = Kind::POSTED.iter().chain(Kind::MEDIUM);
        let is_shared = family(self) == "incident" && self.kind() == Kind::Declared;
        self.is_kept() || (!is_shared && built_in.any(|kind| family(kind.name()) == family(self)))
    }

    /// Whether the name is kept for a later release.
    pub fn is_kept(&self) -> bool {
        self.kind() == Kind::Declared && KEPT_FAMILIES.contains(&family(self))
    }
}

fn family(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

impl From<Kind> for EventType {
    fn from(kind: Kind) -> Self {
        Self(SmolStr::new_static(kind.name()))
    }
}

fn check(text: &str) -> Result<SmolStr, Malformed> {
    let is_type = text.len() <= limits::NAME_CHARS
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b".-_".contains(&b));
    if !is_type {
        return Err(Malformed::new(
            format!("{} is not the name of a type", quoted(text)),
            format!("use up to {} letters, digits, dots, - and _, such as task.done", limits::NAME_CHARS),
        ));
    }
    Ok(smol_str::StrExt::to_ascii_lowercase_smolstr(text))
}
