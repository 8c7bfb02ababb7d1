//! What has become of an event since it was posted, for the end of its head.

use osmos_kernel::families::{
    artifacts::Artifacts,
    claims::Claims,
    constraints::Constraints,
    groups::Groups,
    halts::Halts,
    intents::Intents,
    tasks::{Stage, Tasks},
    votes::Votes,
};
use osmos_model::{
    Kind, Room,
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
            Kind::Task | Kind::Delegate => match state.get::<Tasks>().get(seq).map(|task| &task.stage) {
                Some(Stage::Held { by, lease, .. }) if by == self.reader.name() => {
                    format!("lease {}", lease.0)
                }
                Some(Stage::Held { by, .. }) => format!("held by {by}"),
                Some(Stage::Blocked { .. } | Stage::AwaitingHuman) => "blocked".into(),
                Some(Stage::Routing) => "calls for volunteers".into(),
                Some(Stage::InReview) => "in review".into(),
                Some(Stage::InPhase(phase)) => format!("in the phase {phase}"),
                Some(Stage::Ready { .. }) => return None,
                None => ended(),
            },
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
}
