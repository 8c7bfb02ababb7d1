//! What a coding agent does next. Its turns are costly, so only a task or a request earns one.

use osmos_client::Result;
use osmos_model::{
    Draft, Event, Kind, Seq,
    api::{BriefRequest, Lease, Status, TaskStage, TaskStatus},
};
use serde_json::json;

use crate::member::Member;

pub(super) enum Next {
    Task(Lease, Box<Event>),
    /// Work has been accepted, and waits to be merged.
    Merge,
    /// It owes a reply.
    Reply,
    Nothing,
}

pub(super) struct Board {
    pub(super) status: Status,
    tasks: Vec<TaskStatus>,
}

pub(crate) async fn has_work(member: &Member) -> Result<bool> {
    let board = Board::read(member).await?;
    Ok(board.has_accepted()
        || board.resumable(member).await?.is_some()
        || board.has_offer()
        || owes_reply(member).await?)
}

pub(super) async fn choose(member: &Member) -> Result<Next> {
    let board = Board::read(member).await?;
    if board.has_accepted() {
        return Ok(Next::Merge);
    }
    let mut lease = board.resumable(member).await?.cloned();
    if lease.is_none()
        && !board.is_waiting()
        && member.client.post_one(Draft::new(Kind::TaskTake, json!({}))).await.is_ok()
    {
        lease = member.client.status().await?.task_lease(None).cloned();
    }
    Ok(match lease {
        Some(lease) => {
            Next::Task(lease.clone(), member.client.task(lease.task.unwrap_or_default()).await?.event.into())
        }
        None if owes_reply(member).await? => Next::Reply,
        None => Next::Nothing,
    })
}

impl Board {
    pub(super) async fn read(member: &Member) -> Result<Self> {
        Ok(Self { status: member.client.status().await?, tasks: member.client.tasks().await? })
    }

    pub(super) fn has_subtasks(&self, task: Seq) -> bool {
        self.tasks.iter().any(|other| other.under == Some(task))
    }

    pub(super) fn is_held_up(&self, task: Seq) -> bool {
        self.has_subtasks(task) || self.is_waiting()
    }

    /// Whether its task waits for a file, a reply or a human. What it asked under an earlier one doesn't count.
    fn is_waiting(&self) -> bool {
        let Some(held) = self.status.task_lease(None) else { return false };
        !self.status.waits_for.is_empty() || self.status.awaiting.iter().any(|asked| *asked > held.lease)
    }

    async fn resumable(&self, member: &Member) -> Result<Option<&Lease>> {
        let held =
            self.status.leases.iter().filter(|held| held.task.is_some_and(|task| !self.has_subtasks(task)));
        let newest = held.max_by_key(|held| held.lease);
        Ok(if newest.is_some() && self.is_waiting() && !has_mail(member).await? { None } else { newest })
    }

    /// A halt on a task's tree keeps it from being taken.
    fn has_accepted(&self) -> bool {
        self.status.halts.is_empty() && self.tasks.iter().any(|task| task.stage == TaskStage::Accepted)
    }

    fn has_offer(&self) -> bool {
        !self.is_waiting() && self.tasks.iter().any(|task| task.stage == TaskStage::Ready && task.may_take)
    }
}

async fn owes_reply(member: &Member) -> Result<bool> {
    Ok(!member.client.inbox().await?.is_empty() && has_mail(member).await?)
}

async fn has_mail(member: &Member) -> Result<bool> {
    Ok(member.client.brief(&BriefRequest { only_mail: Some(true), ..BriefRequest::default() }).await?.wakes)
}
