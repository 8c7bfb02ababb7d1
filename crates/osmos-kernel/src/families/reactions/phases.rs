//! A human's goal goes through the team's phases. Each lasts for as long as the goal has open tasks under it.

use osmos_model::{Kind, Seq, api::Outcome, medium::Phase};

use crate::{
    core::{Context, PendingEvent, Transaction},
    families::{
        artifacts::Artifacts,
        questions::Questions,
        tasks::{self, Stage, TaskFact, Tasks},
    },
};

/// Moves one goal on, if any is due to. Returns whether it did.
pub(super) fn advance_a_goal(tx: &mut Transaction<'_>) -> bool {
    let state = tx.state();
    let phases = &tx.team().phases;
    let waits = |goal| {
        state.get::<Tasks>().has_parts(goal)
            || state
                .get::<Artifacts>()
                .rejected_under(goal)
                .any(|version| state.get::<Questions>().escalation_of(version).is_some())
    };
    let due = state.get::<Tasks>().goals().find_map(|(seq, goal)| match &goal.stage {
        Stage::Ready { .. } if !phases.is_empty() && state.roster.is_human(&goal.maker) => {
            Some((seq, goal, Some(0)))
        }
        Stage::InPhase(phase) if !waits(seq) => {
            Some((seq, goal, phases.iter().position(|other| other == phase).map(|last| last + 1)))
        }
        Stage::Ready { .. }
        | Stage::InPhase(_)
        | Stage::Blocked { .. }
        | Stage::Routing
        | Stage::Held { .. }
        | Stage::AwaitingHuman
        | Stage::Accepted
        | Stage::InReview => None,
    });
    let Some((seq, goal, next)) = due else { return false };
    match next.map(|next| phases.get(next)) {
        Some(Some(phase)) => {
            let mut new =
                PendingEvent::by_medium(Kind::ProtocolPhase, &Phase { task: seq, phase: phase.clone() })
                    .saying(format!("The goal {seq} is in the phase {phase}."));
            new.follow(seq, &goal.room);
            tx.emit(new.stating(TaskFact::EnteredPhase { task: seq, phase: phase.clone() }));
        }
        Some(None) => tasks::close_task(tx, seq, Outcome::Done, "its last phase is over"),
        None => {
            tasks::close_task(tx, seq, Outcome::Failed, "the team no longer has the phase that it was in");
        }
    }
    true
}

/// The goal in phases that an event bears on: the one at the root of its tree, or else the oldest.
pub(super) fn phased_goal<'a>(cx: &'a Context<'_>, root: Option<Seq>) -> Option<(Seq, &'a String)> {
    let goals = || cx.get::<Tasks>().goals().filter_map(|(seq, goal)| Some((seq, goal.phase()?)));
    goals().find(|(seq, _)| Some(*seq) == root).or_else(|| goals().next())
}
