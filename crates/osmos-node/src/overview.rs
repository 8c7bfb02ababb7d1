//! The console's reads. Each looks through a bounded part of the log, however long that is.

use std::ops::{ControlFlow, Range};

use osmos_kernel::{Card, History, Kernel, Logged, Overview, Protocol, Seen, TaskFact, Transaction};
use osmos_model::{
    AgentName, Code, Draft, Event, EventType, Refusal, Seq, Timestamp,
    api::{Outcome, PageQuery, PostQuery, Stakes},
    limits,
};
use osmos_store::End;

use crate::{Caller, unavailable};

#[derive(Default)]
pub struct Consequences {
    /// The tasks that would end, and how many more the caller's gates hide.
    pub tasks: Vec<(Seq, Outcome)>,
    pub hidden_tasks: usize,
    /// What else the medium would say.
    pub notices: Vec<Event>,
}

impl Caller {
    pub fn now(&self) -> Timestamp {
        self.space.context.clock.wall()
    }

    pub fn head(&self) -> Seq {
        self.space.kernel().head()
    }

    pub fn name(&self) -> Result<AgentName, Refusal> {
        Ok(self.space.kernel().reader(&self.credential)?.name().clone())
    }

    pub fn postable(&self) -> Result<Vec<EventType>, Refusal> {
        Ok(self.space.kernel().reader(&self.credential)?.postable())
    }

    pub async fn overview(&self) -> Result<Overview, Refusal> {
        self.space
            .read(|kernel, history| kernel.reader(&self.credential)?.overview(history, self.space.now()))
            .await
    }

    pub async fn stakes(&self, question: &Event) -> Result<Stakes, Refusal> {
        self.space
            .read(|kernel, history| {
                kernel.reader(&self.credential)?.stakes(history, question, self.space.now())
            })
            .await
    }

    /// The same for a client, which may ask only about what is in its inbox.
    pub async fn stakes_in_inbox(&self, question: Seq) -> Result<Stakes, Refusal> {
        if !self.awaits_answer(question).await? {
            let detail = format!("{question} is not in your inbox");
            return Err(Refusal::new(
                Code::NotFound,
                detail,
                "it may have been answered, so read your inbox again",
            ));
        }
        let mut stakes = self.stakes(&self.event(question).await?).await?;
        for incident in std::mem::take(&mut stakes.incidents) {
            // One that the caller's gates hide has no headline.
            if self.headline(incident).await.is_ok() {
                stakes.incidents.push(incident);
            }
        }
        Ok(stakes)
    }

    /// Whether the event is in the caller's inbox.
    pub async fn awaits_answer(&self, question: Seq) -> Result<bool, Refusal> {
        let next = self.inbox(&PageQuery { after: Some(question.previous()), limit: Some(1) }).await?;
        Ok(next.events.first().is_some_and(|event| event.seq == question))
    }

    /// All that waits for the caller, oldest first.
    pub async fn whole_inbox(&self) -> Result<Vec<Event>, Refusal> {
        let mut waiting: Vec<Event> = Vec::new();
        loop {
            let query =
                PageQuery { after: waiting.last().map(|last| last.seq), limit: Some(limits::PAGE_EVENTS) };
            match self.inbox(&query).await?.events {
                page if page.is_empty() => return Ok(waiting),
                page => waiting.extend(page),
            }
        }
    }

    /// Every open task that the caller may read, oldest first.
    pub fn board(&self) -> Result<Vec<Card>, Refusal> {
        Ok(self.space.kernel().reader(&self.credential)?.board())
    }

    /// Whether a claim is live: not superseded, retracted or run out.
    pub fn stands(&self, claim: &Event) -> bool {
        self.space.kernel().is_live(claim.seq, self.space.now())
    }

    /// What posting `draft` now would bring about. Nothing changes.
    pub async fn consequences(&self, draft: Draft) -> Result<Consequences, Refusal> {
        let drafts = draft.into();
        let post = |tx: &mut Transaction<'_>| tx.post(&self.credential, &drafts, &PostQuery::default());
        let foresee = |kernel: &Kernel, history: &History| {
            let reader = kernel.reader(&self.credential)?;
            let mut all = Consequences::default();
            for logged in kernel.rehearse(self.space.now(), history, post)? {
                match (TaskFact::closed_in(&logged.facts), reader.see(&logged).map(Seen::into_event)) {
                    (Some(ended), Some(_)) => all.tasks.push(ended),
                    (Some(_), None) => all.hidden_tasks += 1,
                    (None, Some(event)) if event.from == AgentName::OSMOS => all.notices.push(event),
                    (None, _) => {}
                }
            }
            Ok(all)
        };
        self.space.read(foresee).await
    }

    /// The newest event that was there at `time`, or else the first. It halves the log until it has that.
    pub async fn seq_at(&self, time: Timestamp) -> Result<Seq, Refusal> {
        let (mut low, mut high) = (1, self.head().0);
        while low < high {
            let middle = (low + high).div_ceil(2);
            // A restored log skips many seqs, so `middle` itself may be no event.
            let mut next = None;
            let take_first = |logged: &Logged| {
                next = Some((logged.event.seq, logged.event.time));
                ControlFlow::Break(())
            };
            self.space
                .log
                .scan(Seq(middle)..Seq(high).next(), End::Oldest, take_first)
                .await
                .map_err(unavailable)?;
            match next {
                Some((seq, posted)) if posted <= time => low = seq.0,
                _ => high = middle - 1,
            }
        }
        Ok(Seq(low))
    }

    pub async fn protocol(&self) -> Result<Option<Protocol>, Refusal> {
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.protocol(history)).await
    }

    /// Up to `limit` events before `seq` that `keeps`, newest first, and the oldest seq that was looked at.
    pub async fn before(
        &self,
        seq: Seq,
        limit: usize,
        keeps: impl FnMut(&Event) -> bool,
    ) -> Result<(Vec<Event>, Seq), Refusal> {
        self.look(Seq(1)..seq, End::Newest, limit, keeps).await
    }

    /// As [`Self::before`], the other way.
    pub async fn after(
        &self,
        seq: Seq,
        limit: usize,
        keeps: impl FnMut(&Event) -> bool,
    ) -> Result<Vec<Event>, Refusal> {
        Ok(self.look(seq.next()..Seq::MAX, End::Oldest, limit, keeps).await?.0)
    }

    /// The log's head, once that is past `seq`. `None` when the node is stopping, or the token has ended.
    pub async fn grown_past(&self, seq: Seq) -> Option<Seq> {
        let mut published = self.space.published.clone();
        let grown = self
            .space
            .closing
            .run_until_cancelled(published.wait_for(|kernel| kernel.head() > seq))
            .await?
            .ok()?;
        grown.knows(&self.credential).then(|| grown.head())
    }

    async fn look(
        &self,
        range: Range<Seq>,
        from: End,
        limit: usize,
        mut keeps: impl FnMut(&Event) -> bool,
    ) -> Result<(Vec<Event>, Seq), Refusal> {
        let kernel = self.space.kernel();
        let reader = kernel.reader(&self.credential)?;
        let mut events = Vec::new();
        let mut reached = Seq(0);
        let mut looked = 0;
        let mut bytes = 0;
        let visit = |logged: &Logged| {
            reached = logged.event.seq;
            looked += 1;
            if let Some(seen) = reader.see(logged).filter(|seen| keeps(seen)) {
                bytes += seen.body.bytes();
                events.push(seen.into_event());
            }
            let is_full =
                events.len() >= limit || looked >= limits::SCANNED_EVENTS || bytes >= limits::PAGE_BYTES;
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let range = range.start..range.end.min(kernel.head().next());
        self.space.log.scan(range, from, visit).await.map_err(unavailable)?;
        Ok((events, reached))
    }
}
