//! What a coding agent does next. Its turns are costly, so only a task or a request earns one.

use osmos_client::Result;
use osmos_model::{
    Draft, Event, Kind, Seq,
    api::{BriefRequest, Lease, Status, TaskStage, TaskStatus},
};
use serde_json::json;

use crate::seat::Seat;

pub(super) enum Next {
    Task(Lease, Box<Event>),
    /// It owes a reply.
    Reply,
    Nothing,
}

pub(super) struct Board {
    pub(super) status: Status,
    tasks: Vec<TaskStatus>,
}

pub(crate) async fn has_work(seat: &Seat) -> Result<bool> {
    let board = Board::read(seat).await?;
    Ok(board.resumable(seat).await?.is_some() || board.has_offer() || owes_reply(seat).await?)
}

pub(super) async fn choose(seat: &Seat) -> Result<Next> {
    let board = Board::read(seat).await?;
    let mut lease = board.resumable(seat).await?.cloned();
    if lease.is_none()
        && !board.is_waiting()
        && seat.client.post_one(Draft::new(Kind::TaskTake, json!({}))).await.is_ok()
    {
        lease = seat.client.status().await?.task_lease(None).cloned();
    }
    Ok(match lease {
        Some(lease) => {
            Next::Task(lease.clone(), seat.client.event(lease.task.unwrap_or_default()).await?.into())
        }
        None if owes_reply(seat).await? => Next::Reply,
        None => Next::Nothing,
    })
}

impl Board {
    pub(super) async fn read(seat: &Seat) -> Result<Self> {
        Ok(Self { status: seat.client.status().await?, tasks: seat.client.tasks().await? })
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

    async fn resumable(&self, seat: &Seat) -> Result<Option<&Lease>> {
        let held =
            self.status.leases.iter().filter(|held| held.task.is_some_and(|task| !self.has_subtasks(task)));
        let newest = held.max_by_key(|held| held.lease);
        Ok(if newest.is_some() && self.is_waiting() && !has_mail(seat).await? { None } else { newest })
    }

    fn has_offer(&self) -> bool {
        !self.is_waiting() && self.tasks.iter().any(|task| task.stage == TaskStage::Ready && task.may_take)
    }
}

async fn owes_reply(seat: &Seat) -> Result<bool> {
    Ok(!seat.client.inbox().await?.is_empty() && has_mail(seat).await?)
}

async fn has_mail(seat: &Seat) -> Result<bool> {
    Ok(seat.client.brief(&BriefRequest { only_mail: Some(true), ..BriefRequest::default() }).await?.wakes)
}
