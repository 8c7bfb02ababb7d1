//! What the bearer of a token can do in its space. Every door calls this, and nothing beneath it.

use std::{
    ops::ControlFlow,
    sync::{Arc, atomic::AtomicBool},
};

use osmos_kernel::{Credential, Logged, Lookup, Reader, Seen, Stop, Transaction};
use osmos_model::{
    Code, Draft, Drafts, Event, Kind, Refusal, Seq,
    api::{
        BriefRequest, Cost, Course, Delivery, LeaseRequest, Leases, Page, PageQuery, PostQuery, Presence,
        RenewRequest, Status, TaskReport, Tasks, Types,
    },
    doc::{DocQuery, Document, Documents, HistoryQuery},
    group::Groups,
    limits,
    medium::Bearer,
    registry::Ranking,
};
use osmos_store::End;

use crate::{space::Space, unavailable};

/// Entries in a page for which no `limit` is given.
const PAGE_DEFAULT: usize = 100;
/// How far back the caller's last post is looked for.
const LAST_POST_EVENTS: u64 = 4_096;

/// Each call checks the token again, so a revocation also ends waits and streams.
#[derive(Clone)]
pub struct Caller {
    pub(crate) space: Arc<Space>,
    pub(crate) credential: Credential,
    /// Who the caller is to a trusted proxy. Several people may be one human.
    pub(crate) colleague: Option<String>,
    /// Set for one that won't wait long for the index of words: whether that has been too slow.
    pub(crate) index_was_late: Option<Arc<AtomicBool>>,
}

pub struct Posted {
    pub events: Vec<Event>,
    /// Whether every draft was a retry.
    pub replayed: bool,
    pub cost: Cost,
}

impl Caller {
    pub(crate) fn new(space: Arc<Space>, credential: Credential) -> Result<Self, Refusal> {
        space.admit(&credential)?;
        Ok(Self { space, credential, colleague: None, index_was_late: None })
    }

    pub fn as_colleague(&self, colleague: Option<String>) -> Self {
        Self { colleague, ..self.clone() }
    }

    pub fn refuse_if_for_metrics(&self) -> Result<(), Refusal> {
        match self.space.kernel().state.roster.bearer(&self.credential)? {
            Bearer::Metrics => Err(Credential::only_for_metrics()),
            Bearer::Agent(_) | Bearer::Invited(_) => Ok(()),
        }
    }

    pub async fn post(&self, drafts: Drafts) -> Result<Posted, Refusal> {
        self.post_with(drafts, PostQuery::default()).await
    }

    pub async fn post_with(&self, drafts: Drafts, query: PostQuery) -> Result<Posted, Refusal> {
        if query.ack_shown == Some(true) {
            return self.post_acknowledging(drafts, query).await;
        }
        self.post_after(|_| Ok(()), drafts, query).await
    }

    /// Renews the token's leases and acknowledges `ack`, in the same trip through the writer. A refusal undoes those too.
    pub async fn attend_and_post(
        &self,
        ack: Option<String>,
        drafts: Drafts,
        query: PostQuery,
    ) -> Result<Posted, Refusal> {
        let credential = self.credential.clone();
        self.post_after(move |tx| attend(tx, &credential, ack.as_deref()), drafts, query).await
    }

    /// Whether `ack` is a receipt for news that the caller has yet to acknowledge.
    pub fn is_unacknowledged(&self, ack: &str) -> bool {
        let kernel = self.space.kernel();
        kernel.reader(&self.credential).and_then(|reader| reader.is_unacknowledged(ack)).unwrap_or(false)
    }

    /// As [`Self::attend_and_post`], with nothing to post.
    pub async fn attend(&self, ack: Option<String>) -> Result<(), Refusal> {
        let credential = self.credential.clone();
        self.space.write(move |tx| attend(tx, &credential, ack.as_deref())).await
    }

    pub(crate) async fn post_after(
        &self,
        first: impl Fn(&mut Transaction<'_>) -> Result<(), Stop> + Send + 'static,
        drafts: Drafts,
        query: PostQuery,
    ) -> Result<Posted, Refusal> {
        let credential = self.credential.clone();
        let before = self.space.kernel();
        let reader = before.reader(&credential)?;
        let is_forged = |draft: &Draft| {
            let named = draft.body.get("colleague").and_then(|named| named.as_str());
            named.is_some() && named != self.colleague.as_deref()
        };
        if reader.viewer.agent.human && drafts.as_slice().iter().any(is_forged) {
            let detail =
                "`colleague` says whom a trusted proxy has signed in, and only the console fills it in";
            return Err(Refusal::new(Code::Denied, detail, "leave it out, or give the field another name"));
        }
        let posted = match drafts.as_slice() {
            [draft] if draft.r#type.kind() == Kind::Erase && query.dry_run == Some(true) => {
                return Err(Refusal::invalid(
                    "an `erase` has no dry run here",
                    "ask for its erasure-preview",
                ));
            }
            [draft] if draft.r#type.kind() == Kind::Erase => {
                self.space.write(first).await?;
                let erased = self.space.erase(credential, draft.clone()).await;
                erased.inspect_err(|refusal| self.space.context.meters.refused(refusal.code))?
            }
            _ => {
                let wants = Lookup::for_post(&reader, &drafts, before.head());
                self.space
                    .write_after(wants, move |tx| {
                        first(tx).and_then(|()| tx.post(&credential, &drafts, &query))
                    })
                    .await?
            }
        };

        let costs = posted.events.iter().map(|own| reader.cost(own));
        let cost = costs.fold(Cost::default(), |sum, cost| Cost {
            readers: sum.readers.max(cost.readers),
            tokens: sum.tokens + cost.tokens,
        });
        let events = posted.events.iter().filter_map(|own| reader.see(own)).map(Seen::into_event).collect();
        Ok(Posted { events, replayed: posted.replayed, cost })
    }

    pub async fn renew(&self, request: RenewRequest) -> Result<Leases, Refusal> {
        let credential = self.credential.clone();
        self.space.write(move |tx| osmos_kernel::renew(tx, &credential, &request)).await
    }

    pub async fn lapse(&self, LeaseRequest { leases }: LeaseRequest) -> Result<Leases, Refusal> {
        let credential = self.credential.clone();
        self.space.write(move |tx| osmos_kernel::lapse(tx, &credential, leases.as_deref())).await
    }

    pub async fn event(&self, seq: Seq) -> Result<Event, Refusal> {
        let kernel = self.space.kernel();
        Ok(self.readable(&kernel.reader(&self.credential)?, kernel.head(), seq).await?.1.into_event())
    }

    pub async fn delivery(&self, seq: Seq) -> Result<Delivery, Refusal> {
        let kernel = self.space.kernel();
        let reader = kernel.reader(&self.credential)?;
        let (logged, _) = self.readable(&reader, kernel.head(), seq).await?;
        reader.delivery(&logged, |agent| self.space.has_shown(agent, seq))
    }

    pub async fn status(&self) -> Result<Status, Refusal> {
        let now = self.space.now();
        let mut status =
            self.space.read(|kernel, history| kernel.reader(&self.credential)?.status(history, now)).await?;
        // A hook listens for an idle agent, and that is no wait of the agent's own.
        for agent in &mut status.agents {
            if self.space.waits.has(&agent.name)
                && !matches!(agent.presence, Some(Presence::Idle | Presence::Starting))
            {
                agent.presence = Some(Presence::Waiting);
            }
        }
        Ok(status)
    }

    pub async fn tasks(&self, query: &PageQuery) -> Result<Tasks, Refusal> {
        let (after, limit) = bounds(query)?;
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.tasks(history, after, limit)).await
    }

    pub async fn task(&self, task: Seq) -> Result<TaskReport, Refusal> {
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.task(history, task)).await
    }

    pub async fn claims(&self, query: &PageQuery) -> Result<Page, Refusal> {
        let (after, limit) = bounds(query)?;
        let now = self.space.now();
        self.space
            .read(|kernel, history| kernel.reader(&self.credential)?.claims(history, after, limit, now))
            .await
    }

    pub async fn course(&self, task: Seq) -> Result<Course, Refusal> {
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.course(history, task)).await
    }

    pub async fn inbox(&self, query: &PageQuery) -> Result<Page, Refusal> {
        let (after, limit) = bounds(query)?;
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.inbox(history, after, limit)).await
    }

    pub async fn dissent(&self) -> Result<Page, Refusal> {
        let now = self.space.now();
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.dissent(history, now)).await
    }

    pub fn types(&self) -> Result<Types, Refusal> {
        self.space.kernel().types(&self.credential)
    }

    /// The tokens in the caller's briefs, unless it asks for others.
    pub fn budget(&self) -> Result<u32, Refusal> {
        let kernel = self.space.kernel();
        Ok(osmos_views::budget(&kernel.reader(&self.credential)?, &BriefRequest::default())? as u32)
    }

    pub async fn groups(&self) -> Result<Groups, Refusal> {
        self.space.read(|kernel, history| kernel.reader(&self.credential)?.groups(history)).await
    }

    pub fn who(&self, class: &str) -> Result<Ranking, Refusal> {
        self.space.kernel().reader(&self.credential)?.who(class, self.space.now())
    }

    pub fn documents(&self) -> Result<Documents, Refusal> {
        Ok(self.space.kernel().reader(&self.credential)?.documents())
    }

    pub async fn document(&self, name: &str, query: &DocQuery) -> Result<Document, Refusal> {
        self.space
            .read(|kernel, history| kernel.reader(&self.credential)?.document(history, name, query))
            .await
    }

    /// A page of a document's edits, oldest first.
    pub async fn edits(
        &self,
        name: &str,
        HistoryQuery { room, after, limit }: HistoryQuery,
    ) -> Result<Page, Refusal> {
        let (after, limit) = bounds(&PageQuery { after, limit })?;
        let doc = (name, room.as_deref());
        self.space
            .read(|kernel, history| kernel.reader(&self.credential)?.edits(history, doc, after, limit))
            .await
    }

    /// The log's newest seq, and the caller's last post if that is at most `within_s` old and it has been shown no mail since.
    pub async fn last_unanswered_post(&self, within_s: u64) -> Result<(Seq, Option<Event>), Refusal> {
        let kernel = self.space.kernel();
        let reader = kernel.reader(&self.credential)?;
        let now = self.space.context.clock.wall();
        let mut last = None;
        let find = |logged: &Logged| {
            let event = &logged.event;
            if event.time.plus_s(within_s) < now {
                return ControlFlow::Break(());
            }
            if event.from == *reader.name() {
                last = reader.see(logged).map(Seen::into_event);
                return ControlFlow::Break(());
            }
            let is_mail = logged.core.mail.iter().any(|(agent, _)| agent == reader.name());
            if is_mail && (!reader.is_unread(event.seq) || self.space.has_shown(reader.name(), event.seq)) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let head = kernel.head();
        let range = Seq(head.0.saturating_sub(LAST_POST_EVENTS))..head.next();
        self.space.log.scan(range, End::Newest, find).await.map_err(unavailable)?;
        Ok((head, last))
    }

    pub(crate) async fn readable(
        &self,
        reader: &Reader<'_>,
        head: Seq,
        seq: Seq,
    ) -> Result<(Arc<Logged>, Seen), Refusal> {
        let seqs = Vec::from_iter((seq <= head).then_some(seq));
        let logged = self.space.log.fetch(&seqs).await.map_err(unavailable)?.pop();
        let seen = logged.and_then(|logged| Some((logged.clone(), reader.see(&logged)?)));
        seen.ok_or_else(|| Reader::missing(seq))
    }
}

pub(crate) fn bounds(query: &PageQuery) -> Result<(Seq, usize), Refusal> {
    match query.limit.unwrap_or(PAGE_DEFAULT) {
        0 => Err(Refusal::invalid("`limit` is 0", "ask for at least one")),
        limit => Ok((query.after.unwrap_or_default(), limit.min(limits::PAGE_EVENTS))),
    }
}

/// A subagent lives in its parent's process, so it is the parent that is seen to be alive.
fn attend(tx: &mut Transaction<'_>, credential: &Credential, ack: Option<&str>) -> Result<(), Stop> {
    let bearer = match credential {
        Credential::Subagent(token, _) => Credential::Token(*token),
        own => own.clone(),
    };
    osmos_kernel::renew(tx, &bearer, &RenewRequest::default())?;
    if let Some(ack) = ack {
        // A receipt that a model has garbled only means that the same news comes again.
        _ = tx.acknowledge(credential, ack);
    }
    Ok(())
}
