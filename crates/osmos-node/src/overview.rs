//! The console's reads. Each looks through a bounded part of the log, however long that is.

use std::ops::{ControlFlow, Range};

use osmos_kernel::{Logged, Overview, Protocol, Seen, Stakes};
use osmos_model::{AgentName, Event, EventType, Kind, Refusal, Seq, Timestamp, api::PageQuery, limits};
use osmos_store::End;
use osmos_views::lineage;

use crate::{Caller, unavailable};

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

    /// Whether the event is in the caller's inbox.
    pub async fn awaits_answer(&self, question: Seq) -> Result<bool, Refusal> {
        let next = self.inbox(&PageQuery { after: Some(question.previous()), limit: Some(1) }).await?;
        Ok(next.events.first().is_some_and(|event| event.seq == question))
    }

    /// The first page of the events of these kinds that derive from `parent`, however much later they came.
    pub async fn children(&self, parent: Seq, kinds: &[Kind]) -> Result<Vec<Event>, Refusal> {
        let log = &self.space.log;
        let kernel = self.space.kernel();
        let reader = kernel.reader(&self.credential)?;
        let answer =
            log.look_up_terms(kernel.head(), None, &lineage::terms(parent)).await.map_err(unavailable)?;
        let mut seqs = lineage::children(&reader, &log.catalog, &answer.found, parent, kinds);
        seqs.truncate(limits::PAGE_EVENTS);
        let fetched = log.fetch(&seqs).await.map_err(unavailable)?;
        Ok(fetched.iter().filter_map(|logged| reader.see(logged)).map(Seen::into_event).collect())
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
                events.len() >= limit || looked >= limits::CONSOLE_EVENTS || bytes >= limits::PAGE_BYTES;
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let range = range.start..range.end.min(kernel.head().next());
        self.space.log.scan(range, from, visit).await.map_err(unavailable)?;
        Ok((events, reached))
    }
}
