//! An agent that works on a repository, in a worktree of its own. The runner takes each task for it,
//! and commits, checks and merges what it leaves.

mod converse;
mod next;

use osmos_client::Result;
use osmos_coding::Landing;
use osmos_model::{
    AgentName, Code, Draft, Drafts, Event, Kind, Refusal, Seq,
    api::{Lease, TaskStage},
    text::{clip, one_line, quoted},
};
use osmos_repo::{Finished, TaskName, Worktree, named, repaired_commit, subject};
use serde_json::{Value, json};

use self::{
    converse::{Said, converse, work_on},
    next::{Board, Next},
};
use crate::{desk::Desk, member::Member, owed::Owed, pauses::Pauses, turn::Ending};

pub(crate) use self::next::has_work;

/// How often work is tried against a check that fails for everyone, which may be only a passing fault.
const TRIES_ON_A_BROKEN_BRANCH: u32 = 3;
/// Of the diff in a reviewer's prompt. Its worktree has the files whole.
const DIFF_CHARS: usize = 60_000;

pub(crate) async fn take_turn(member: &Member, desk: &Desk) -> Result<Ending> {
    match work(member, desk).await {
        // Someone cancelled its task while it was being checked.
        Err(error) if error.code() == Code::NotHolder => Ok(Ending::Over),
        // Git or `prepare` has failed, and would fail again. The task is not to blame.
        Err(osmos_client::Error::Refused(refusal)) if refusal.code != Code::Unauthenticated => {
            let mut held = member.client.status().await?.leases;
            held.retain(|held| held.task.is_some());
            for lease in &held {
                release(member, lease).await?;
            }
            Ok(Ending::Unfit(format!("can't work: {}; {}", refusal.detail, refusal.hint)))
        }
        ending => ending,
    }
}

async fn work(member: &Member, desk: &Desk) -> Result<Ending> {
    match next::choose(member).await? {
        Next::Task(lease, task) => match task.cites("reviews").filter(|_| task.from == AgentName::OSMOS) {
            Some(submitted) => review(member, desk, &lease, submitted).await,
            None => do_task(member, desk, &lease, &task).await,
        },
        Next::Merge => merge_accepted(member, desk).await,
        Next::Reply => {
            desk.worktree.begin(None, None).await?;
            let said = converse(member, desk, None, "Reply to what you are asked. Change no file.").await?;
            Ok(said.err().unwrap_or(Ending::Over))
        }
        Next::Nothing => Ok(Ending::Over),
    }
}

async fn do_task(member: &Member, desk: &Desk, lease: &Lease, task: &Event) -> Result<Ending> {
    let worktree = &desk.worktree;
    let workshop = &worktree.workshop;
    let is_accepted =
        member.client.task(task.seq).await?.open.and_then(|open| open.review?.accepted) == Some(true);
    if is_accepted || !workshop.merges_of(task).await?.is_empty() {
        return finish(member, worktree, lease, "An earlier holder merged it.".into()).await;
    }

    // What an earlier holder left in good order comes first, then the work that this task repairs.
    let name = TaskName::of(task);
    let earlier = workshop.unmerged(&name).await;
    let conflicts = worktree.begin(Some(&name), earlier.as_deref().or(repaired_commit(task))).await?;
    worktree.prepare().await?;
    let owed = Owed::of(task);
    let before = worktree.tree().await?;
    let said =
        work_on(member, desk, task.seq, &charge(task.seq, &owed, earlier.as_deref(), &conflicts)).await?;

    let commit = worktree.commit(&subject(task)).await?;
    let board = Board::read(member).await?;
    if board.status.task_lease(Some(task.seq)).is_none() {
        // After a crash, the changes may be any that the pre-commit hook would refuse.
        let saved = if said.is_ok() { worktree.save().await? } else { worktree.set_aside().await? };
        if saved.is_some() {
            member.note(format!(
                "no longer holds {}. Its work is not merged, and is the commit {commit}",
                task.seq
            ));
        }
        return Ok(Ending::Over);
    }
    let Said { result, is_declared, shortfall } = match said {
        Ok(said) => said,
        Err(paused @ Ending::Paused(..)) => {
            worktree.save().await?;
            return release(member, lease).await.map(|()| paused);
        }
        // The next holder starts afresh, since a crash may leave anything, and is told where to look.
        Err(ending) => {
            if worktree.set_aside().await?.is_some() {
                leave_note(member, task.seq, format!("crashed. What it had done is the commit {commit}."))
                    .await?;
            }
            return Ok(ending);
        }
    };

    // What an earlier turn left was not done then, so only a change in this one counts.
    let has_changes = worktree.save().await?.is_some() && worktree.tree().await? != before;
    if board.is_held_up(task.seq) {
        if board.has_subtasks(task.seq) {
            workshop.keep(&name, &commit).await?;
        }
        // Its subtasks may build on what it has done so far. A flaw in that shows when it finishes.
        if board.has_subtasks(task.seq) && shortfall.is_none() && !workshop.needs_acceptance() {
            _ = workshop.merge_loose(&member.client).await?;
        }
        return Ok(Ending::Over);
    }
    let is_empty = owed == Owed::Result && !(has_changes || is_declared);
    let unchanged = || {
        let last = one_line(&clip(result.as_str().unwrap_or_default(), 200));
        format!("changed nothing, and did not say that its task is done. It ended with {}", quoted(&last))
    };
    if let Some(cause) = shortfall.or(is_empty.then(unchanged)) {
        leave_note(member, task.seq, format!("{cause}.")).await?;
        return Ok(Ending::Crashed(cause));
    }
    if owed == Owed::Result {
        return finish(member, worktree, lease, result).await;
    }
    hand_in(member, lease, &owed).await.map(|()| Ending::Over)
}

/// The end of the agent's prompt.
fn charge(task: Seq, owed: &Owed, earlier: Option<&str>, conflicts: &[String]) -> String {
    let mut charge = format!("Your task is {task}.");
    match owed {
        Owed::Result => {}
        Owed::Artifact(name) => {
            charge += &format!(
                " Write {}: that file is handed in for review, and nothing is merged.",
                quoted(name)
            );
        }
        Owed::Verdict(version) => {
            charge += &format!(
                " Read {version}, and `post` artifact.approved, or artifact.rejected with a `reason`."
            );
        }
    }
    if let Some(commit) = earlier {
        charge += &format!(
            " This folder has the work on it so far, which was saved as the commit {commit}. Go on from there."
        );
    }
    if !conflicts.is_empty() {
        charge += &format!(" First resolve the conflict markers in {}.", named(conflicts));
    }
    charge
}

/// A turn on the task of reviewing another's commit.
async fn review(member: &Member, desk: &Desk, lease: &Lease, submitted: Seq) -> Result<Ending> {
    let worktree = &desk.worktree;
    let task = member.client.task(submitted).await?.event;
    let work = worktree.workshop.kept(&TaskName::of(&task)).await;
    worktree.begin(None, work.as_deref()).await?;
    worktree.prepare().await?;
    let diff = clip(&worktree.workshop.diff_of(&task).await?.unwrap_or_default(), DIFF_CHARS);
    let charge = format!(
        "Review the work on {submitted}, which this folder has. Change no file. In place of `finish_task`, call `post` with the type \
         task.review: its body has `accept`, and your remarks in `text`. The diff:\n{}",
        diff.lines().map(|line| format!("| {line}\n")).collect::<String>()
    );
    let said = converse(member, desk, lease.task, &charge).await?;
    worktree.discard().await?;
    let is_held = member.client.status().await?.task_lease(lease.task).is_some();
    match said {
        Ok(_) if is_held => hand_in(member, lease, &Owed::Verdict(submitted)).await.map(|()| Ending::Over),
        Ok(_) => Ok(Ending::Over),
        Err(paused @ Ending::Paused(..)) if is_held => release(member, lease).await.map(|()| paused),
        Err(ending) => Ok(ending),
    }
}

/// It runs no program of the agent's, and so uses no turn.
async fn merge_accepted(member: &Member, desk: &Desk) -> Result<Ending> {
    for landing in osmos_coding::merge_accepted(&desk.worktree.workshop, &member.client).await? {
        if let Landing::Stuck(cause) = landing
            && member.client.tasks().await?.iter().any(|task| task.stage == TaskStage::Accepted)
        {
            return Ok(Ending::Unfit(format!("is paused, since {}", one_line(&cause))));
        }
    }
    Ok(Ending::Over)
}

async fn finish(member: &Member, worktree: &Worktree, lease: &Lease, result: Value) -> Result<Ending> {
    let workshop = &worktree.workshop;
    let client = &member.client;
    let mut pauses = Pauses::for_a_quota();
    let mut tries = 0;
    loop {
        let Finished::Flawed { flaw, commit } = workshop.finish(client, lease, result.clone()).await? else {
            return Ok(Ending::Over);
        };
        if let Some(commit) = commit.filter(|_| !flaw.is_the_teams()) {
            workshop.request_repair(client, lease, &flaw, &commit).await?;
            return Ok(Ending::Over);
        }
        tries += 1;
        if tries == TRIES_ON_A_BROKEN_BRANCH {
            workshop.tell_humans_of(client, &flaw).await?;
            release(member, lease).await?;
            let cause = flaw.headline(workshop.branch()?);
            return Ok(Ending::Unfit(format!("is paused with its work saved, since {cause}")));
        }
        tokio::time::sleep(pauses.next()).await;
    }
}

async fn release(member: &Member, lease: &Lease) -> Result<()> {
    let release = Draft::new(Kind::TaskRelease, json!({"task": lease.task, "lease": lease.lease}));
    member.client.post_one(release).await.map(drop)
}

/// For the task's next holder. `what` follows the agent's name.
async fn leave_note(member: &Member, task: Seq, what: String) -> Result<()> {
    let text = format!("{} {what}", member.name);
    member.attest(Draft::new(Kind::TaskNote, json!({"task": task, "text": text}))).await.map(drop)
}

/// Ends a turn on a task that takes no `task.done`. A reviewer that is still holding one gave no verdict.
async fn hand_in(member: &Member, lease: &Lease, owed: &Owed) -> Result<()> {
    let mut body = json!({"task": lease.task, "lease": lease.lease});
    let mut drafts = vec![Draft::new(Kind::ArtifactSubmitted, body.clone())];
    body["reason"] = match owed {
        Owed::Verdict(_) => "it ended its turn with no verdict".into(),
        _ => match member.prepare_deliveries(&mut drafts).await? {
            Some(refusal) => refusal.detail.into(),
            None => match member.client.post(&Drafts::Many(drafts)).await {
                Err(error) if error.code() == Code::Invalid => Refusal::from(error).detail.into(),
                posted => return posted.map(drop),
            },
        },
    };
    member.client.post_one(Draft::new(Kind::TaskFail, body)).await.map(drop)
}
