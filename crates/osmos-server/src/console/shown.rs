//! What a page showed of a form's subject.
//!
//! The kernel refuses an answer to a question that is settled. But it would let a human take a task from a holder that they
//! never saw, or overturn a verdict that came a second ago. So such a form carries a digest of what the page showed, and
//! is refused unless that is still so.

use osmos_model::{Digest, Draft, Kind, Refusal, Seq, api::TaskStatus, artifact::ArtifactStage, board::Edit};
use osmos_node::{Consequences, Protocol};
use serde::{Deserialize, Serialize};

use super::visit::Visit;

pub(super) const FIELD: &str = "shown";

pub(super) fn holder(task: &TaskStatus) -> String {
    digest(&(&task.holder, &task.assignee))
}

pub(super) fn wording(task: &TaskStatus) -> String {
    digest(&Edit::FIELDS.map(|field| task.event.body.get(field)))
}

pub(super) fn verdict(stage: ArtifactStage) -> String {
    digest(&stage)
}

pub(super) fn version(protocol: &Protocol) -> String {
    digest(&protocol.versions.first().map(|newest| newest.seq))
}

pub(super) fn consequences(all: &Consequences) -> String {
    digest(&(&all.tasks, all.hidden_tasks))
}

/// A halt or an immune step that is in force.
pub(super) fn standing(event: Seq) -> String {
    digest(&event)
}

/// The newest event that has begun a round of a vote, which is the proposal for its first.
pub(super) fn round(began: Seq) -> String {
    digest(&began)
}

/// What a page would show now of the subject of `draft`.
pub(super) async fn now(visit: &Visit, draft: &Draft) -> Result<Option<String>, Refusal> {
    let caller = &visit.caller;
    let cited =
        |field: &str| draft.body.get(field).and_then(|seq| Seq::deserialize(seq).ok()).unwrap_or_default();
    Ok(match draft.r#type.kind() {
        Kind::TaskReassign => caller.task(cited("task")).await?.open.as_ref().map(holder),
        Kind::TaskEdit => caller.task(cited("task")).await?.open.as_ref().map(wording),
        Kind::ArtifactApproved | Kind::ArtifactRejected => {
            let mut artifacts = caller.artifacts()?.artifacts.into_iter();
            artifacts.find(|it| it.version == cited("version")).map(|it| verdict(it.stage))
        }
        Kind::ImmuneClear => {
            let steps = caller.overview().await?.steps;
            steps.iter().find(|it| it.body.get("agent") == draft.body.get("agent")).map(|it| standing(it.seq))
        }
        Kind::Resume => {
            visit.status.halts.iter().find(|it| it.halt == cited("event")).map(|it| standing(it.halt))
        }
        Kind::ProtocolPropose => caller.protocol().await?.as_ref().map(version),
        Kind::Veto | Kind::TaskCancel => Some(consequences(&caller.consequences(draft.clone()).await?)),
        Kind::Vote if visit.awaits(cited("proposal")) => {
            let rounds = caller.children(cited("proposal"), &[Kind::ProposalRound]).await?;
            Some(round(rounds.last().map_or(cited("proposal"), |began| began.seq)))
        }
        _ => None,
    })
}

fn digest(shown: &impl Serialize) -> String {
    Digest::of(&serde_json::to_vec(shown).unwrap_or_default()).short()
}
