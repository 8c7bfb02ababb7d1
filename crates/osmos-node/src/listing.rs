//! Pages of the events that a [`Selection`] chooses, newest first.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use osmos_kernel::{Logged, TaskFact};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Seq, Timestamp, api::Outcome, body, limits, spend::Spend,
};
use osmos_text::terms::Term;
use osmos_views::{index::Found, selection::Selection};

use crate::{Caller, unavailable};

/// The most events that are fetched at one time.
const STEP: usize = 1_024;
/// An impatient caller waits only so long for an index of words that lacks more than so many events.
const FAR_BEHIND: u64 = 20_000;
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Listing<T = Event> {
    pub items: Vec<T>,
    /// On all pages, where the indexes can tell.
    pub total: Option<u64>,
    /// The `before` of the next page, if there may be one.
    pub older: Option<Seq>,
}

pub struct Ending {
    pub task: Seq,
    pub outcome: Outcome,
    pub event: Event,
}

pub struct Expense {
    pub time: Timestamp,
    pub spend: Spend,
    /// The task that it was charged to.
    pub task: Option<Seq>,
}

impl Caller {
    /// While the index of words is being built, it does without some of that. [`Self::index_was_late`] then says so.
    pub fn impatient(self) -> Self {
        Self { index_was_late: Some(Default::default()), ..self }
    }

    pub fn index_was_late(&self) -> bool {
        self.index_was_late.as_ref().is_some_and(|was_late| was_late.load(Relaxed))
    }

    pub(crate) async fn look_up(&self, head: Seq, terms: &[Term]) -> Result<Found, Refusal> {
        if self.index_was_late() {
            return Ok(Found::default());
        }
        let is_far_behind = self.space.log.index.reached().0 + FAR_BEHIND < head.0;
        let patience = (self.index_was_late.is_some() && is_far_behind).then_some(PATIENCE);
        let answer = self.space.log.look_up_terms(head, patience, terms).await.map_err(unavailable)?;
        if let Some(was_late) = &self.index_was_late {
            was_late.fetch_or(!answer.is_complete, Relaxed);
        }
        Ok(answer.found)
    }

    pub async fn list(
        &self,
        selection: &Selection<'_>,
        before: Seq,
        limit: usize,
    ) -> Result<Listing, Refusal> {
        self.list_logged(selection, before, limit, |event, _| Some(event)).await
    }

    /// Only those that `keeps`. It may stop short of `limit`, where the selection's reach ends.
    pub async fn list_where(
        &self,
        selection: &Selection<'_>,
        before: Seq,
        limit: usize,
        mut keeps: impl FnMut(&Event) -> bool,
    ) -> Result<Listing, Refusal> {
        let listing = self.list_logged(selection, before, limit, |event, _| Some(event).filter(&mut keeps));
        Ok(Listing { total: None, ..listing.await? })
    }

    /// The newest page of the events of these kinds that derive from `parent`, oldest first.
    pub async fn children(&self, parent: Seq, kinds: &[Kind]) -> Result<Vec<Event>, Refusal> {
        let selection = Selection::of(kinds).children_of(parent);
        let mut children = self.list(&selection, Seq::MAX, limits::PAGE_EVENTS).await?.items;
        children.reverse();
        Ok(children)
    }

    /// The events that ended tasks for good.
    pub async fn endings(&self, before: Seq, limit: usize) -> Result<Listing<Ending>, Refusal> {
        use Kind::*;
        let kinds = [
            TaskDone,
            TaskFail,
            TaskCancel,
            TaskClose,
            TaskClosed,
            TaskReview,
            ArtifactApproved,
            ArtifactRejected,
        ];
        let ending = |event, logged: &Logged| {
            let (task, outcome) = TaskFact::closed_in(&logged.facts)?;
            Some(Ending { task, outcome, event })
        };
        Ok(Listing { total: None, ..self.list_logged(&Selection::of(&kinds), before, limit, ending).await? })
    }

    /// The newest `limit` reports of usage between two events, of those from these senders if any are named.
    pub async fn expenses(
        &self,
        senders: &[AgentName],
        (after, before): (Seq, Seq),
        limit: usize,
    ) -> Result<Listing<Expense>, Refusal> {
        let by_class = Selection::by(|class| {
            class.r#type.kind() == Kind::Usage && (senders.is_empty() || senders.contains(&class.from))
        });
        let expense = |event: Event, logged: &Logged| {
            let spend = Spend::of(&body::read(&event.body).ok()?);
            Some(Expense { time: event.time, spend, task: TaskFact::charged_in(&logged.facts) })
        };
        self.list_logged(&Selection { after, ..by_class }, before, limit, expense).await
    }

    /// `read` gets each event as the caller sees it, and as it is in the log.
    async fn list_logged<T>(
        &self,
        selection: &Selection<'_>,
        before: Seq,
        limit: usize,
        mut read: impl FnMut(Event, &Logged) -> Option<T>,
    ) -> Result<Listing<T>, Refusal> {
        let log = &self.space.log;
        let kernel = self.space.kernel();
        let reader = kernel.reader(&self.credential)?;
        let found = match &selection.terms()[..] {
            [] => Found::default(),
            terms => self.look_up(kernel.head(), terms).await?,
        };
        let selected = selection.select(&reader, &log.catalog, &found, before);
        let mut listing = Listing { items: Vec::new(), total: Some(selected.total), older: None };
        let mut bytes = 0;
        let mut looked = 0;
        let in_reach = selected.seqs.len().min(selection.reach);
        'pages: while looked < in_reach {
            // Each fetch is as large as all before it, so that a filter which keeps most reads little.
            let end = in_reach.min(looked + limit.max(looked).clamp(1, STEP));
            let oldest_first = Vec::from_iter(selected.seqs[looked..end].iter().rev().copied());
            for logged in log.fetch(&oldest_first).await.map_err(unavailable)?.iter().rev() {
                looked += 1;
                let Some(seen) = reader.see(logged) else { continue };
                let size = seen.body.bytes();
                if let Some(item) = read(seen.into_event(), logged) {
                    listing.items.push(item);
                    bytes += size;
                }
                if listing.items.len() >= limit || bytes >= limits::PAGE_BYTES {
                    break 'pages;
                }
            }
            looked = end;
        }
        if looked < selected.seqs.len() {
            listing.older = selected.seqs[..looked].last().copied();
        }
        Ok(listing)
    }
}
