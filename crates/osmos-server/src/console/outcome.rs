//! What a human is told has come of their action.

use osmos_model::{
    AgentName, Code, Draft, Event, Kind, Refusal, Seq, links, plain,
    text::{counted, listed},
};
use osmos_node::Selection;
use serde::Deserialize;
use serde_json::Value;

use super::visit::Visit;

/// The newest events on a subject, among which the one that settled it is looked for.
const SETTLING: usize = 4;

/// If the draft was refused because its subject is settled or has changed, a refusal that says who did that.
pub(super) async fn overtaken(visit: &Visit, draft: &Draft, refusal: &Refusal) -> Option<Refusal> {
    use Kind::*;
    let kind = draft.r#type.kind();
    // These name no event as their subject.
    if matches!(kind, ImmuneClear | ProtocolPropose) && refusal.code == Code::Conflict {
        let rivals: &[Kind] =
            if kind == ImmuneClear { &[ImmuneClear, ImmuneStep] } else { &[ProtocolPropose] };
        let is_its = |event: &Event| event.body.get("agent") == draft.body.get("agent");
        let newest = visit.caller.list_where(&Selection::of(rivals), Seq::MAX, 1, is_its).await;
        return newest.ok()?.items.first().map(|first| too_late(visit, first));
    }
    let settling: &[Kind] = match kind {
        Answer | Reply => &[Answer, Reply, TaskReview, IntentEnded, IntentRelease, Notice],
        Vote => &[Decision, ProposalRound],
        Resume => &[Resume],
        IntentRelease => &[IntentRelease, IntentEnded],
        ArtifactApproved | ArtifactRejected => &[ArtifactApproved, ArtifactRejected],
        GroupDissolve => &[GroupDissolve, GroupEnded],
        TaskEdit => &[TaskEdit, TaskDone, TaskFail, TaskCancel, TaskClosed],
        TaskReassign => {
            &[TaskReassign, TaskTake, TaskReopened, TaskRelease, TaskDone, TaskFail, TaskCancel, TaskClosed]
        }
        Veto | TaskCancel => {
            &[Veto, Retract, TaskDone, TaskFail, TaskCancel, TaskClosed, IntentRelease, Decision]
        }
        _ => return None,
    };
    let subject = draft.body.iter().find(|(name, _)| links::is_link(name))?;
    let subject = Seq::deserialize(subject.1).ok()?;
    let is_about_the_form = match refusal.code {
        Code::TooLarge | Code::Throttled | Code::Unavailable => true,
        // Nobody is in a group that has ended.
        Code::Denied => kind != GroupDissolve,
        _ => matches!(kind, Answer | Reply) && visit.caller.awaits_answer(subject).await.ok()?,
    };
    if is_about_the_form {
        return None;
    }
    let settles = |event: &Event| event.kind() != Notice || event.text("kind") == Some("answered");
    let selection = Selection::of(settling).children_of(subject);
    let newest = visit.caller.list_where(&selection, Seq::MAX, SETTLING, settles).await.ok()?.items;
    // What the medium adds in the same commit only reports what somebody did.
    let is_the_cause = |event: &&Event| event.from != AgentName::OSMOS && event.time == newest[0].time;
    Some(too_late(visit, newest.iter().find(is_the_cause).or(newest.first())?))
}

fn too_late(visit: &Visit, first: &Event) -> Refusal {
    let cause = match &first.from {
        you if *you == visit.status.you => "you have done it already".to_owned(),
        medium if *medium == AgentName::OSMOS => "it is too late".to_owned(),
        _ => format!("{} got there first", plain::sender(first)),
    };
    let detail = format!("this was not posted, because {cause}. See {}: {}", first.seq, plain::gist(first));
    Refusal::new(Code::Conflict, detail, "look at how it stands now")
}

/// `count` is how many events were posted, of which `event` is the first.
pub(super) fn confirmation(event: &Event, count: usize) -> String {
    let cited = |field: &str| event.cites(field).unwrap_or_default();
    let done = match event.kind() {
        Kind::Answer => match event.body.get("approve").and_then(Value::as_bool) {
            Some(true) => format!("You have approved {}", cited("event")),
            Some(false) => format!("You have refused {}", cited("event")),
            None => format!("You have answered {}", cited("event")),
        },
        Kind::Reply => format!("You have replied to {}", cited("event")),
        Kind::Vote if event.body.contains_key("late") => {
            "Your vote came after the decision, and is only kept".into()
        }
        Kind::Vote => format!("Your vote on {} is counted", cited("proposal")),
        Kind::Halt => "You have halted it".into(),
        Kind::Resume => "You have resumed it".into(),
        Kind::Veto => format!("You have vetoed {}", cited("event")),
        Kind::IntentRelease => format!("You have released {}", cited("intent")),
        Kind::ImmuneClear => {
            format!("You have lifted the restraint on {}", event.text("agent").unwrap_or_default())
        }
        Kind::TaskEdit => format!("You have edited {}", cited("task")),
        Kind::TaskCancel => format!("You have cancelled {}", cited("task")),
        Kind::TaskReassign => {
            format!("You have given {} to {}", cited("task"), event.text("agent").unwrap_or("anyone"))
        }
        Kind::ArtifactApproved => format!("You have approved {}", cited("version")),
        Kind::ArtifactRejected => format!("You have rejected {}", cited("version")),
        Kind::GroupDissolve => format!("You have ended {}", cited("group")),
        Kind::Task | Kind::Delegate if event.body.contains_key("retry_of") && count > 1 => {
            format!("It is tried again, with {} that ended with it", counted(count - 1, "task"))
        }
        Kind::Task | Kind::Delegate if event.body.contains_key("retry_of") => "It is tried again".into(),
        Kind::Task | Kind::Delegate if !event.to.is_empty() => {
            format!("You have posted a task for {}", listed(&event.to))
        }
        _ => format!("You have posted your {}", event.r#type),
    };
    format!("{done}. See {}.", event.seq)
}
