//! What has become of an event since it was posted, for the end of its head.

use osmos_kernel::{
    Seen,
    families::{
        artifacts::Artifacts,
        claims::Claims,
        constraints::Constraints,
        groups::Groups,
        halts::Halts,
        intents::Intents,
        tasks::{Stage, Tasks},
        votes::Votes,
    },
};
use osmos_model::{
    Kind, Room, Seq,
    api::{IntentStage, word},
};

use super::{Briefing, item::Item};

impl Briefing<'_> {
    pub(super) fn standing(&self, item: &Item, room: &Room) -> Option<String> {
        let state = &self.reader.kernel.state;
        let seq = item.seq;
        let ended = || "ended".to_owned();
        Some(match item.kind {
            _ if item.print.is_some() => {
                state.get::<Claims>().get(seq, self.now).is_none().then(|| "no longer live".into())?
            }
            Kind::Task | Kind::Delegate => return self.standing_of_task(seq),
            Kind::Intent => match state.get::<Intents>().get(seq).map(|intent| intent.stage) {
                Some(IntentStage::AwaitingHuman) => "unanswered".into(),
                stage => stage.as_ref().map_or_else(ended, word),
            },
            Kind::ArtifactSubmitted => {
                state.get::<Artifacts>().get(seq).map_or("replaced".into(), |artifact| word(&artifact.stage))
            }
            Kind::Halt => state.get::<Halts>().get(seq).is_none().then(ended)?,
            Kind::Constraint => state.get::<Constraints>().get(seq, self.now).is_none().then(ended)?,
            Kind::Proposal => state.get::<Votes>().get(seq).is_none().then(ended)?,
            Kind::GroupPlan => {
                (state.get::<Groups>().get(room.as_group()?)?.plan != Some(seq)).then(|| "replaced".into())?
            }
            Kind::IncidentHypothesis => {
                let hypothesis = self.reader.hypothesis(room.as_group()?, seq)?;
                let status = word(&hypothesis.status);
                let sides = [&hypothesis.supporting, &hypothesis.opposing].map(Vec::len);
                format!("{status}, owner {}, {} for, {} against", hypothesis.owner, sides[0], sides[1])
            }
            _ => return None,
        })
    }

    fn standing_of_task(&self, seq: Seq) -> Option<String> {
        let Some(task) = self.reader.kernel.state.get::<Tasks>().get(seq) else {
            return Some("ended".into());
        };
        Some(match &task.stage {
            Stage::Held { by, lease, .. } if by == self.reader.name() => format!("lease {}", lease.0),
            Stage::Held { by, .. } => format!("held by {by}"),
            Stage::Blocked { .. } | Stage::AwaitingHuman => "blocked".into(),
            Stage::Routing => "calls for volunteers".into(),
            Stage::InReview => "in review".into(),
            Stage::Accepted => "accepted".into(),
            Stage::InPhase(phase) => format!("in the phase {phase}"),
            Stage::Ready { .. } => return None,
        })
    }

    /// The open task that a task is a part of, if the reader may read that.
    pub(super) fn parent_of(&self, task: Seq) -> Option<Seq> {
        let tasks = self.reader.kernel.state.get::<Tasks>();
        let parent = tasks.get(task)?.under?;
        self.reader.viewer.can_read(&tasks.get(parent)?.heading()).then_some(parent)
    }

    /// Whether an event only keeps the books, and tells a reader nothing that still holds.
    pub(super) fn is_routine(&self, event: &Seen) -> bool {
        let state = &self.reader.kernel.state;
        let lease = || state.get::<Tasks>().get(event.cites("task")?)?.lease();
        is_always_routine(event.kind())
            || (event.kind() == Kind::Intent && state.get::<Intents>().get(event.seq).is_none())
            || (event.kind() == Kind::TaskTake && lease() != Some(event.seq))
    }
}

pub(super) fn is_always_routine(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, IntentBegin | IntentRelease | IntentEnded | TaskVolunteer | TaskAssigned | AgentDeclare)
}
