//! Fetches what a brief needs, and waits until there is something to say.

use std::{ops::ControlFlow, time::Duration};

use osmos_kernel::{Logged, Reader};
use osmos_model::{
    Refusal, Seq,
    api::{Brief, BriefRequest, Why},
    limits,
};
use osmos_store::{End, Index};
use osmos_views::{Backlog, Briefing};
use tokio::time::{Instant, timeout_at};

use crate::{Caller, attention::Attention, space::Space, unavailable};

impl Caller {
    pub async fn brief(&self, request: BriefRequest) -> Result<Brief, Refusal> {
        let credential = &self.credential;
        let space = &*self.space;
        let deadline = Instant::now() + wait(request.wait_s)?;
        let kernel = space.kernel();
        let reader = kernel.reader(credential)?;
        osmos_views::budget(&reader, &request)?;
        let mut backlog = space.backlog(&reader);
        if let Some(ack) = request.ack.clone()
            && reader.is_unacknowledged(&ack)?
        {
            let credential = credential.clone();
            space.write(move |tx| tx.acknowledge(&credential, &ack)).await?;
        }
        drop(kernel);

        loop {
            let is_last = Instant::now() >= deadline || space.closing.is_cancelled();
            let (kernel, waiting) = match is_last {
                true => (space.kernel(), None),
                false => space
                    .waits
                    .enter(&space.published, credential, &request)
                    .map(|(kernel, it)| (kernel, Some(it)))?,
            };
            let reader = kernel.reader(credential)?;
            if request.only_mail != Some(true) {
                space.catch_up(&reader, kernel.head(), &mut backlog).await?;
            }
            let mut briefing = space.gather(&reader, kernel.head(), &request, &backlog).await?;
            let brief = briefing.finish(request.page_bytes);
            let Some(waiting) = waiting.filter(|_| !briefing.ends_wait(&brief, request.quiet == Some(true)))
            else {
                let attention = Attention { backlog, shown: brief.events.clone() };
                space.attention.lock().insert(reader.name().clone(), attention);
                return Ok(brief);
            };
            drop((briefing, brief));
            drop(kernel);
            backlog.add(waiting.until(timeout_at(deadline, space.closing.cancelled())).await);
        }
    }

    /// For the admin: the brief that `agent` would get now, and why each of `events` is in it or not. Nothing is delivered.
    pub async fn preview(
        &self,
        agent: &str,
        fresh: bool,
        events: &[Seq],
    ) -> Result<(Brief, Vec<Why>), Refusal> {
        let space = &self.space;
        let kernel = self.space.kernel();
        let reader = kernel.reader_for(&self.credential, agent)?;
        let mut backlog = space.backlog(&reader);
        space.catch_up(&reader, kernel.head(), &mut backlog).await?;
        space.attention.lock().entry(reader.name().clone()).or_default().backlog = backlog.clone();
        let request = BriefRequest { fresh: Some(fresh), ..BriefRequest::default() };
        let mut briefing = space.gather(&reader, kernel.head(), &request, &backlog).await?;
        let brief = briefing.finish(None);
        let events = space.log.fetch(events).await.map_err(unavailable)?;
        Ok((
            Brief { receipt: String::new(), ..brief },
            events.iter().map(|logged| briefing.explain(logged)).collect(),
        ))
    }

    /// For the admin: why an event is in `agent`'s next delta, or is not.
    pub async fn why(&self, seq: Seq, agent: &str) -> Result<Why, Refusal> {
        let kernel = self.space.kernel();
        let reader = kernel.reader_for(&self.credential, agent)?;
        let (logged, _) = self.readable(&kernel.reader(&self.credential)?, kernel.head(), seq).await?;
        let mut backlog = self.space.backlog(&reader);
        self.space.catch_up(&reader, kernel.head(), &mut backlog).await?;
        Ok(self
            .space
            .gather(&reader, kernel.head(), &BriefRequest::default(), &backlog)
            .await?
            .explain(&logged))
    }
}

impl Space {
    fn backlog(&self, reader: &Reader<'_>) -> Backlog {
        self.attention
            .lock()
            .get(reader.name())
            .map(|attention| attention.backlog.clone())
            .unwrap_or_default()
    }

    async fn catch_up(&self, reader: &Reader<'_>, head: Seq, backlog: &mut Backlog) -> Result<(), Refusal> {
        let range = backlog.resume(reader).next()..head.next();
        let count = |logged: &Logged| {
            backlog.count(reader, logged);
            ControlFlow::Continue(())
        };
        self.log.scan(range, End::Oldest, count).await.map_err(unavailable)
    }

    async fn gather<'k>(
        &self,
        reader: &Reader<'k>,
        head: Seq,
        request: &BriefRequest,
        backlog: &Backlog,
    ) -> Result<Briefing<'k>, Refusal> {
        let mut briefing = Briefing::new(reader, request, backlog, self.now())?;
        self.fill(&mut briefing, head).await.map_err(unavailable)?;
        Ok(briefing)
    }

    async fn fill(&self, briefing: &mut Briefing<'_>, head: Seq) -> osmos_store::Result<()> {
        while let Some(wanted) = Some(briefing.wanted()).filter(|wanted| !wanted.is_empty()) {
            for logged in self.log.fetch(&wanted).await?.iter() {
                briefing.offer(logged);
            }
        }
        if briefing.is_fresh() {
            self.log.scan(Seq(1)..head.next(), End::Newest, |logged| briefing.look_back(logged)).await?;
        }
        let (words, after) = briefing.words();
        for word in words {
            // Only matches in the gated text count towards the limit, so hidden ones crowd out nothing.
            let mut range = after.next()..head.next();
            let mut matches = 0;
            while matches < limits::WORD_MATCHES {
                let mut seqs = self
                    .log
                    .store
                    .nominate(
                        &self.log.space,
                        Index::Claims,
                        std::slice::from_ref(&word),
                        range.clone(),
                        limits::WORD_MATCHES,
                    )
                    .await?;
                let Some(&oldest) = seqs.last() else { break };
                range.end = oldest;
                seqs.retain(|seq| briefing.could_use(*seq));
                let claims = self.log.fetch(&seqs).await?;
                let found = claims.iter().filter(|claim| briefing.nominate(&word, claim));
                matches += found.take(limits::WORD_MATCHES - matches).count();
            }
        }
        Ok(())
    }
}

fn wait(seconds: Option<f64>) -> Result<Duration, Refusal> {
    match seconds.unwrap_or(0.0) {
        seconds if seconds >= 0.0 => Ok(Duration::from_secs_f64(seconds.min(limits::WAIT_S as f64))),
        _ => Err(Refusal::invalid("`wait_s` is negative", format!("use 0 to {}", limits::WAIT_S))),
    }
}
