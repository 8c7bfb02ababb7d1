//! Briefs: what an agent may see and needs to know now, packed into a token budget.
//!
//! A [`Briefing`] is made in four steps, and the node does the reading for each:
//!
//! 1. It is offered the events that it wants first: the reader's work, and its mail.
//! 2. It ranks the rest of the log by the indexes, for the words and resources of that work.
//! 3. It is offered the best of those, until they would fill the budget.
//! 4. It packs them.
//!
//! Each event passes the gate as it is offered, and all that follows works on the gated text alone.

mod age;
mod compose;
mod context;
mod focus;
mod item;
mod mail;
mod rank;
mod repeats;
mod rest;
mod sheet;
mod sleepers;
mod standing;
mod why;
mod worth;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use osmos_kernel::{
    Logged, Reader,
    core::{Fingerprint, Heading},
    families::{claims::Claims, halts::Halts, questions::Questions, tasks::Tasks},
};
use osmos_model::{AgentName, Kind, Refusal, Seq, Timestamp, api::BriefRequest, limits, record::Rank};

pub use self::sleepers::Sleepers;
pub(crate) use self::sleepers::gates_since;
use self::{
    focus::{Focus, subscriptions_to},
    item::Item,
    rank::Ranking,
    rest::Gathered,
    sheet::Section,
    worth::Ties,
};
use crate::{
    index::{Catalog, Seqs, Sight},
    scope::Scope,
};

/// The shortest line of an event is longer than this, which bounds how many a budget can hold.
const LINE_TOKENS: usize = 8;
/// How many of the claims that the reader has read are remembered, to spot repeats.
const CLAIMS: usize = 256;
/// Events in one fetch.
const CHUNK: usize = 64;

pub struct Briefing<'k> {
    reader: Reader<'k>,
    catalog: &'k Catalog,
    now: Timestamp,
    budget: usize,
    fresh: bool,
    only_mail: bool,
    cursor: Seq,
    focus: Focus,
    scope: Scope,
    /// The readable events after the cursor, apart from the reader's mail and its own.
    news: Seqs,
    /// The parts of a fresh brief that stand whatever is new, the most needed first.
    context: Vec<(Section, Seq)>,
    /// Further such parts, too many to fetch or of other work. They are only counted.
    unplanned: Vec<Seq>,
    mail: Vec<(Rank, Seq)>,
    ready: Vec<Seq>,
    ranking: Ranking,
    gathered: Gathered,
    /// Claims that the reader has acknowledged, to tell repeats from news.
    known: BTreeSet<(AgentName, Fingerprint)>,
    known_seqs: BTreeSet<Seq>,
    /// Events still to fetch.
    queue: VecDeque<Seq>,
    /// Edits that are fetched only so that their tasks read as they stand: first wanted, then as they were offered.
    edits_wanted: Vec<Seq>,
    edits: BTreeMap<Seq, Logged>,
    items: BTreeMap<Seq, Item>,
}

/// The tokens that a brief may have.
pub fn budget(reader: &Reader<'_>, request: &BriefRequest) -> Result<usize, Refusal> {
    let budget = request
        .budget
        .or(reader.viewer.agent.budget)
        .or(reader.kernel.state.rules.team.budget)
        .unwrap_or(limits::BUDGET_DEFAULT);
    if budget < limits::BUDGET_MIN {
        let hint = format!("ask for {} or more", limits::BUDGET_MIN);
        return Err(Refusal::invalid(format!("a budget of {budget} tokens is too small"), hint));
    }
    Ok(budget.min(limits::BUDGET_MAX) as usize)
}

impl<'k> Briefing<'k> {
    pub fn new(
        reader: &Reader<'k>,
        catalog: &'k Catalog,
        request: &BriefRequest,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let only_mail = request.only_mail == Some(true);
        let fresh = request.fresh == Some(true) && !only_mail;
        let mut briefing = Briefing {
            reader: *reader,
            catalog,
            now,
            budget: budget(reader, request)?,
            fresh,
            only_mail,
            cursor: reader.kernel.state.mail.cursor(reader.name()),
            focus: Focus::of(reader, request),
            scope: Scope::default(),
            news: Seqs::new(),
            context: Vec::new(),
            unplanned: Vec::new(),
            mail: Vec::new(),
            ready: Vec::new(),
            ranking: Ranking::default(),
            gathered: Gathered::default(),
            known: BTreeSet::new(),
            known_seqs: BTreeSet::new(),
            queue: VecDeque::new(),
            edits_wanted: Vec::new(),
            edits: BTreeMap::new(),
            items: BTreeMap::new(),
        };
        if !only_mail {
            briefing.news = briefing.find_news();
            briefing.plan_ready(request.quiet == Some(true));
        }
        briefing.scope = briefing.choose_scope(request);
        if !only_mail {
            briefing.plan();
        }
        Ok(briefing)
    }

    /// What a brief could show the reader of the log after `floor`.
    fn sight(&self, floor: Seq) -> Sight<'k> {
        Sight::of(&self.reader, self.catalog, floor, |class| self.reader.could_be_briefed(&class.heading()))
    }
}

impl Briefing<'_> {
    /// The next events to [`offer`](Self::offer), in order. Empty once there are none, until it has ranked.
    pub fn wanted(&mut self) -> Vec<Seq> {
        if self.queue.is_empty() {
            self.plan_mail();
        }
        if self.queue.is_empty() {
            self.plan_rest();
        }
        let next = Vec::from_iter(self.queue.drain(..self.queue.len().min(CHUNK)));
        self.edits_wanted = next.iter().flat_map(|seq| self.edits_of(*seq)).collect();
        [self.edits_wanted.clone(), next].concat()
    }

    pub fn offer(&mut self, logged: &Logged) {
        let seq = logged.event.seq;
        if let Some(place) = self.edits_wanted.iter().position(|edit| *edit == seq) {
            self.edits_wanted.swap_remove(place);
            self.edits.insert(seq, logged.clone());
            return;
        }
        if !self.items.contains_key(&seq)
            && let Some(item) = self.take_in(logged)
        {
            self.items.insert(seq, item);
        }
        self.gather(seq);
    }

    /// Whether packing it may take more than a moment.
    pub fn is_large(&self) -> bool {
        const SMALL_BYTES: usize = 128 << 10;
        self.items.values().map(|item| item.body.len()).sum::<usize>() > SMALL_BYTES
    }

    fn edits_of(&self, task: Seq) -> Vec<Seq> {
        let task = self.reader.kernel.state.get::<Tasks>().get(task);
        task.into_iter().flat_map(|task| task.edits()).collect()
    }

    fn take_in(&mut self, logged: &Logged) -> Option<Item> {
        let event = &logged.event;
        let me = self.reader.name();
        let state = &self.reader.kernel.state;
        let mut seen = self.reader.accept(logged)?;
        for edit in self.edits_of(event.seq) {
            if let Some(edit) = self.edits.get(&edit).and_then(|edit| self.reader.accept(edit)) {
                seen.apply_edit(&edit);
            }
        }
        let mut item = Item::new(&seen, logged, me, self.reader.kernel.wall(self.now));
        // A human's "OK" is a decision.
        item.is_pleasantry &= !state.roster.is_human(&event.from);
        item.is_counted = self.news.contains(event.seq.0);
        item.is_routine = self.is_routine(&seen);
        item.note_standing(self.standing(&item, &event.room));
        if let Some(parent) = self.parent_of(event.seq).filter(|_| !seen.body.contains_key("under")) {
            item.note_parent(parent);
        }
        // Copies are known by their whole bodies, so they collapse here only for a reader who sees those.
        let first_copy =
            state.get::<Questions>().with_copies(event.seq).next().filter(|_| self.reader.viewer.agent.human);
        item.is_question = first_copy
            .is_some_and(|(first, _)| first == event.seq || !self.reader.accepts_whole(&Heading::of(logged)));
        item.ties = Ties {
            addressed: item.is_addressed && item.is_counted,
            resource: self.focus.reach.iter().any(|held| seen.about.iter().any(|other| held.overlaps(other))),
            relied_on: state
                .get::<Claims>()
                .reading(me, event.seq)
                .is_some_and(|read| read.version != event.seq),
            lineage: seen.parents.iter().any(|parent| self.focus.lineage.contains(parent))
                && item.kind != Kind::TaskTake,
            subscription: subscriptions_to(&self.reader, &seen).next().is_some(),
        };

        if self.known_seqs.contains(&event.seq) {
            self.known.extend(item.print.map(|print| (event.from.clone(), print)));
        }
        if self.focus.holds.contains(&event.seq) {
            self.focus.learn(&seen);
        } else if self.is_asked_of_an_idle_reader(&item) {
            self.focus.learn(&seen);
            self.scope.threads.extend(event.thread.clone());
        }
        Some(item)
    }

    fn find_news(&self) -> Seqs {
        let me = self.reader.name();
        let sight = Sight::of(&self.reader, self.catalog, self.cursor, |class| {
            class.from != *me && self.reader.could_be_briefed(&class.heading())
        });
        sight.readable - self.catalog.mail_of(me, &sight.range)
    }

    fn plan_ready(&mut self, quiet: bool) {
        let reader = self.reader;
        let me = reader.name();
        let tasks = reader.kernel.state.get::<Tasks>();
        let halts = reader.kernel.state.get::<Halts>();
        let is_absorbed = quiet && tasks.held_by(me).next().is_some();
        if is_absorbed || !reader.viewer.can_post(&Kind::TaskTake.into()) {
            return;
        }
        let all_are_news = self.fresh || tasks.freed_at(me).max(halts.resumed) > self.cursor;
        let offered = tasks.ready().filter(|(seq, task)| {
            let is_for_me = task.is_for(&reader.viewer) && (task.assignee.is_some() || task.maker != *me);
            is_for_me
                && (all_are_news || tasks.ready_since(*seq) > self.cursor)
                && halts.on_task(task).is_none()
                && reader.viewer.can_read(&task.heading())
        });
        self.ready = offered.map(|(seq, _)| seq).take(self.most_lines()).collect();
    }

    fn plan(&mut self) {
        if self.keeps_to_its_work() {
            let (own, others) = self.ready.iter().partition(|seq| self.admits_task(**seq));
            self.ready = own;
            self.unplanned = others;
        }
        self.plan_context();
        self.plan_known_claims();
        let context = self.context.iter().map(|(_, seq)| seq);
        let others: BTreeSet<_> = context.chain(&self.ready).chain(&self.known_seqs).collect();
        // Its work comes first, and in its own order, since only so many words of that are kept.
        self.queue = self.focus.holds.iter().chain(others).copied().collect();
    }

    fn plan_known_claims(&mut self) {
        let me = self.reader.name();
        let state = &self.reader.kernel.state;
        let may_meet_claims =
            !self.news.is_empty() || self.looks_before_cursor() || state.mail.unread_count(me) > 0;
        if self.fresh || !may_meet_claims {
            return;
        }
        for (seq, reading) in state.get::<Claims>().readings(me).take(CLAIMS) {
            match state.get::<Claims>().get(seq, self.now) {
                Some(claim) if self.reader.accepts_whole(&claim.heading()) => {
                    _ = self.known.insert((claim.from.clone(), reading.print));
                }
                Some(_) => _ = self.known_seqs.insert(reading.version),
                None => {}
            }
        }
    }

    /// Whether a claim is no longer live, or says only what the reader has acknowledged.
    fn is_stale(&self, item: &Item) -> bool {
        let claims = self.reader.kernel.state.get::<Claims>();
        item.print.filter(|_| !item.is_question).is_some_and(|print| {
            let is_known = || {
                claims.has_read(self.reader.name(), item.seq)
                    || self.known.contains(&(item.from.clone(), print))
            };
            claims.get(item.seq, self.now).is_none() || (!self.fresh && is_known())
        })
    }

    /// New work makes old claims matter, though earlier deltas passed over them.
    fn looks_before_cursor(&self) -> bool {
        self.fresh || self.focus.since > self.cursor
    }

    fn most_lines(&self) -> usize {
        (self.budget / LINE_TOKENS).min(limits::PAGE_EVENTS)
    }
}
