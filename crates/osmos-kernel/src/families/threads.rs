//! Which work an event belongs to, so that a brief can keep one task's data out of another's.
//!
//! Every task is in a tree, and what is said in the course of that work is *private to* the tree's root. A *thread* is
//! a name that an application gives to several such trees, as to one customer's tickets. Both are handed down:
//!
//! ```text
//! #4 task, thread "c-17"        private to #4, in c-17
//! #5 task.take of #4            private to #4, in c-17     from the task that it names
//! #6 message, parents [#5]      private to #4, in c-17     from its parent
//! #7 claim, by the holder                      in c-17     a finding is for the team, so it is private to no task
//! ```
//!
//! Neither is a gate: whoever may read an event can fetch it.

use osmos_model::{AgentName, Kind, Room, Seq, Thread, links};
use serde::{Deserialize, Serialize};

use crate::{
    core::{Context, Facts, Family, Logged, NoFact, PendingEvent},
    families::tasks::{Task, TaskFact, Tasks, newest_hold},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Threads;

/// The work that an event may follow from.
struct Origin {
    root: Option<Seq>,
    thread: Option<Thread>,
}

impl Family for Threads {
    type Fact = NoFact;
    type Soft = ();

    fn stamp(cx: &Context<'_>, new: &mut PendingEvent) {
        let kind = new.r#type.kind();
        if !is_said_in_work(kind, &new.facts) && !is_for_the_team(kind) {
            return;
        }
        let mut origins = named_origins(cx, new);
        origins.extend(held_origin(cx, new));
        if new.thread.is_none() {
            new.thread = origins.iter().find_map(|origin| origin.thread.clone());
        }
        if can_be_private(kind, &new.room, &new.facts) {
            let own =
                TaskFact::terms_in(&new.facts).map(|terms| terms.root.unwrap_or(cx.state().head.next()));
            new.core.private_to = own.or_else(|| origins.iter().find_map(|origin| origin.root));
        }
    }
}

/// For an event from before format 3, which doesn't record it. A step of a subtask counts as that subtask's alone.
pub(crate) fn private_to_by_facts(Logged { event, facts, .. }: &Logged) -> Option<Seq> {
    let own = TaskFact::terms_in(facts).map(|terms| terms.root.unwrap_or(event.seq));
    let root = own.or_else(|| facts.of().find_map(TaskFact::task))?;
    can_be_private(event.kind(), &event.room, facts).then_some(root)
}

/// Tasks, their steps and deliverables, and talk.
fn is_said_in_work(kind: Kind, facts: &Facts) -> bool {
    use Kind::*;
    let is_about_a_task = facts.of::<TaskFact>().next().is_some() && kind != Notice && !kind.is_record();
    is_about_a_task
        || matches!(
            kind,
            Message
                | Request
                | Reply
                | Answer
                | TaskVerify
                | ArtifactSubmitted
                | ArtifactApproved
                | ArtifactRejected
        )
}

/// What an agent posts for others than those on its task. It stays in the task's thread all the same.
fn is_for_the_team(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, Claim | Retract | Note | Summary | Intent | IntentRelease | Declared)
}

/// A group's members share all that is in its room. What is told to one agent alone is not for the team.
fn can_be_private(kind: Kind, room: &Room, facts: &Facts) -> bool {
    let is_to_one = room.as_pair().is_some()
        && !matches!(kind, Kind::Note | Kind::Notice | Kind::Intent | Kind::IntentRelease);
    room.as_group().is_none() && (is_to_one || is_said_in_work(kind, facts))
}

/// The tasks that its facts name, and then the events that it cites.
fn named_origins(cx: &Context<'_>, new: &PendingEvent) -> Vec<Origin> {
    let tasks = new.facts.of().filter_map(TaskFact::task).chain(TaskFact::parent_in(&new.facts));
    let is_known =
        |seq: &Seq| new.from == AgentName::OSMOS || new.parents.contains(seq) || holds(cx, new, *seq);
    let cited = links::subjects(&new.body).filter(is_known).chain(new.parents.iter().copied());
    let origin = |seq| match cx.get::<Tasks>().get(seq) {
        Some(task) => Some(Origin::of(task)),
        None => {
            // A draft's parents are always at hand, and so is the cause of an event of the medium's.
            let logged = cx.envelope(seq).ok()??;
            Some(Origin { root: logged.core.private_to, thread: logged.event.thread.clone() })
        }
    };
    tasks.chain(cited).filter_map(origin).collect()
}

fn holds(cx: &Context<'_>, new: &PendingEvent, task: Seq) -> bool {
    cx.get::<Tasks>().get(task).is_some_and(|task| task.holder() == Some(&new.from))
}

/// The task that its sender has in hand, or has given to its one addressee. Talk to a whole room is not private for that.
fn held_origin(cx: &Context<'_>, new: &PendingEvent) -> Option<Origin> {
    let given = || match new.to.as_slice() {
        // A new task is new work, and no word on the one before it.
        [worker] if TaskFact::terms_in(&new.facts).is_none() => {
            newest_hold(cx, worker).filter(|(_, task)| task.maker == new.from)
        }
        _ => None,
    };
    let (_, task) = newest_hold(cx, &new.from).or_else(given)?;
    let Origin { root, thread } = Origin::of(task);
    Some(Origin { root: root.filter(|_| new.room.as_pair().is_some()), thread })
}

impl Origin {
    fn of(task: &Task) -> Self {
        Self { root: Some(task.root), thread: task.thread.clone() }
    }
}
