//! Briefs: what an agent may see and needs to know now, packed into a token budget.
//!
//! A [`Briefing`] says which events it wants, the node fetches them, and each passes the gate as it is
//! offered. All that follows works on the gated text alone.

mod backlog;
mod compose;
mod context;
mod focus;
mod item;
mod sheet;
mod sleepers;
mod standing;
mod why;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::ControlFlow,
};

use osmos_kernel::{
    Logged, Reader,
    core::{Fingerprint, Heading},
    families::{claims::Claims, halts::Halts, questions::Questions, tasks::Tasks},
};
use osmos_model::{AgentName, Kind, Refusal, Seq, Timestamp, api::BriefRequest, limits, record::Rank};

use self::{
    backlog::is_news,
    focus::{Focus, subscriptions_to},
    item::{Item, Ties},
    sheet::Section,
};

pub(crate) use self::backlog::gates_since;
pub use self::{
    backlog::{Backlog, Missed},
    sleepers::Sleepers,
};

/// The shortest line of an event is longer than this, which bounds how many a budget can hold.
const LINE_TOKENS: usize = 8;
/// How many claims are looked up by resource, and how many read ones are remembered to spot repeats.
const CLAIMS: usize = 256;
/// Events in one fetch.
const CHUNK: usize = 64;

pub struct Briefing<'k> {
    reader: Reader<'k>,
    now: Timestamp,
    budget: usize,
    fresh: bool,
    only_mail: bool,
    cursor: Seq,
    focus: Focus,
    /// The readable events after the cursor, apart from mail.
    backlog: u64,
    /// The parts of a fresh brief that stand whatever is new, the most needed first.
    context: Vec<(Section, Seq)>,
    /// Further such parts, too many to fetch. They are only counted.
    unplanned: Vec<Seq>,
    mail: Vec<(Rank, Seq)>,
    ready: Vec<Seq>,
    /// Unaddressed events that may earn a place.
    rest: BTreeSet<Seq>,
    /// Claims that the reader has acknowledged, to tell repeats from news.
    known: BTreeSet<(AgentName, Fingerprint)>,
    known_seqs: BTreeSet<Seq>,
    /// Events still to fetch, holds first, because they decide how the others are weighed.
    queue: VecDeque<Seq>,
    items: BTreeMap<Seq, Item>,
    /// How many events a fresh brief has looked back at.
    earlier: usize,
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
        request: &BriefRequest,
        backlog: &Backlog,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let only_mail = request.only_mail == Some(true);
        let none = Backlog::default();
        let backlog = if only_mail { &none } else { backlog };
        let mut briefing = Briefing {
            reader: *reader,
            now,
            budget: budget(reader, request)?,
            fresh: request.fresh == Some(true) && !only_mail,
            only_mail,
            cursor: reader.kernel.state.mail.cursor(reader.name()),
            focus: Focus::of(reader),
            backlog: backlog.count,
            context: Vec::new(),
            unplanned: Vec::new(),
            mail: Vec::new(),
            ready: Vec::new(),
            rest: backlog.newest.iter().chain(&backlog.subscribed).copied().collect(),
            known: BTreeSet::new(),
            known_seqs: BTreeSet::new(),
            queue: VecDeque::new(),
            items: BTreeMap::new(),
            earlier: 0,
        };
        if !only_mail {
            briefing.plan(request.quiet == Some(true));
        }
        Ok(briefing)
    }
}

impl Briefing<'_> {
    /// The next events to [`offer`](Self::offer), in order. Empty once there are none.
    pub fn wanted(&mut self) -> Vec<Seq> {
        if self.queue.is_empty() {
            self.plan_mail();
        }
        self.queue.drain(..self.queue.len().min(CHUNK)).collect()
    }

    pub fn offer(&mut self, logged: &Logged) {
        let event = &logged.event;
        let me = self.reader.name();
        let state = &self.reader.kernel.state;
        let Some(seen) = self.reader.accept(logged).filter(|_| !self.items.contains_key(&event.seq)) else {
            return;
        };
        let is_claim = event.kind() == Kind::Claim || logged.core.answers_claim;
        let mut item = Item::new(&seen, me, is_claim, self.budget);
        // A human's "OK" is a decision.
        item.is_pleasantry &= !state.roster.is_human(&event.from);
        if self.known_seqs.contains(&event.seq) {
            self.known.extend(item.print.map(|print| (event.from.clone(), print)));
        }
        if self.focus.holds.contains(&event.seq) {
            self.focus.learn(&seen);
        }
        item.head += self
            .standing(&item, &event.room)
            .map(|standing| format!(" ({standing})"))
            .unwrap_or_default()
            .as_str();
        item.is_counted = event.seq > self.cursor && is_news(&self.reader, logged);
        // Copies are known by their whole bodies, so they collapse here only for a reader who sees those.
        let first_copy =
            state.get::<Questions>().with_copies(event.seq).next().filter(|_| self.reader.viewer.agent.human);
        item.is_question = first_copy
            .is_some_and(|(first, _)| first == event.seq || !self.reader.accepts_whole(&Heading::of(logged)));
        item.ties = Ties {
            resource: self.focus.reach.iter().any(|held| seen.about.iter().any(|other| held.overlaps(other))),
            lineage: seen.parents.iter().any(|parent| self.focus.lineage.contains(parent))
                && item.kind != Kind::TaskTake,
            subscription: subscriptions_to(&self.reader, &seen).next().is_some(),
            relied_on: state
                .get::<Claims>()
                .reading(me, event.seq)
                .is_some_and(|read| read.version != event.seq),
            own: event.from == *me || item.is_addressed,
            words: if self.focus.holds.contains(&event.seq) {
                Vec::new()
            } else {
                self.focus.words_in(&seen)
            },
        };
        self.items.insert(event.seq, item);
    }

    pub fn is_fresh(&self) -> bool {
        self.fresh
    }

    /// Takes the log's events into a fresh brief, newest first, until it has enough.
    pub fn look_back(&mut self, logged: &Logged) -> ControlFlow<()> {
        let is_routine =
            matches!(logged.event.kind(), Kind::Note | Kind::Summary | Kind::Notice | Kind::TaskTake);
        if !is_routine && self.reader.could_be_briefed(logged) {
            self.rest.insert(logged.event.seq);
            self.offer(logged);
            self.earlier += 1;
        }
        let has_enough = self.earlier >= limits::BRIEF_WINDOW.min(self.most_lines() * 2);
        if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// The words of the agent's work, and the seq after which claims that have them are wanted.
    pub fn words(&self) -> (Vec<String>, Seq) {
        let has_gaps = self.looks_before_cursor() || self.backlog > limits::BRIEF_WINDOW as u64;
        (if has_gaps && !self.only_mail { self.focus.words.clone() } else { Vec::new() }, self.floor())
    }

    /// Whether a claim that an index nominates is worth fetching.
    pub fn could_use(&self, seq: Seq) -> bool {
        let claim = self.reader.kernel.state.get::<Claims>().get(seq, self.now);
        claim.is_some_and(|claim| self.reader.viewer.can_read(&claim.heading()))
    }

    /// Takes a claim that an index nominated for `word`, if the gated text has that word.
    pub fn nominate(&mut self, word: &str, logged: &Logged) -> bool {
        let seq = logged.event.seq;
        self.offer(logged);
        let has_word = |item: &Item| item.ties.words.iter().any(|index| self.focus.words[*index] == word);
        let is_match = self.items.get(&seq).is_some_and(has_word);
        if is_match {
            self.rest.insert(seq);
        }
        is_match
    }

    fn plan(&mut self, quiet: bool) {
        let reader = self.reader;
        let me = self.reader.name();
        let state = &reader.kernel.state;
        self.plan_context();

        let is_absorbed = quiet && state.get::<Tasks>().held_by(me).next().is_some();
        if reader.viewer.can_post(&Kind::TaskTake.into()) && !is_absorbed {
            let all_are_news = self.fresh
                || state.get::<Tasks>().freed_at(me).max(state.get::<Halts>().resumed) > self.cursor;
            let is_news = |seq: Seq| all_are_news || state.get::<Tasks>().ready_since(seq) > self.cursor;
            let offered = state.get::<Tasks>().ready().filter(|(seq, task)| {
                let is_for_me = task.is_for(&reader.viewer) && (task.assignee.is_some() || task.maker != *me);
                is_for_me
                    && is_news(*seq)
                    && state.get::<Halts>().on_task(task).is_none()
                    && reader.viewer.can_read(&task.heading())
            });
            self.ready = offered.map(|(seq, _)| seq).take(self.most_lines()).collect();
        }

        let subscribed: Vec<_> = reader.viewer.subscriptions().flat_map(|rule| rule.about.clone()).collect();
        let subscribed = if self.fresh { state.rules.reach(&subscribed) } else { Vec::new() };
        let floor = self.floor();
        for reach in [&self.focus.reach, &subscribed] {
            let claims =
                state.get::<Claims>().about(reach, self.now).rev().take_while(|(seq, _)| *seq > floor);
            let readable = claims.filter(|(_, claim)| reader.viewer.can_read(&claim.heading()));
            self.rest.extend(readable.map(|(seq, _)| seq).take(CLAIMS));
        }

        if !self.fresh && (!self.rest.is_empty() || state.mail.unread_count(me) > 0) {
            for (seq, reading) in state.get::<Claims>().readings(me).take(CLAIMS) {
                match state.get::<Claims>().get(seq, self.now) {
                    Some(claim) if reader.accepts_whole(&claim.heading()) => {
                        _ = self.known.insert((claim.from.clone(), reading.print));
                    }
                    Some(_) => _ = self.known_seqs.insert(reading.version),
                    None => {}
                }
            }
        }
        let others = self
            .context
            .iter()
            .map(|(_, seq)| seq)
            .chain(&self.ready)
            .chain(&self.rest)
            .chain(&self.known_seqs);
        self.queue = self.focus.holds.iter().chain(others.collect::<BTreeSet<_>>()).copied().collect();
    }

    /// Asks for more mail, unless what has been fetched would fill the budget.
    fn plan_mail(&mut self) {
        let showable = self.mail.iter().filter_map(|(_, seq)| self.items.get(seq));
        let mut prints = BTreeSet::new();
        let distinct = showable.filter(|item| {
            item.is_addressed || !self.is_stale(item) && item.print.is_none_or(|print| prints.insert(print))
        });
        let mut tokens = 0;
        if distinct.map(Item::tokens).any(|size| {
            tokens += size;
            tokens > self.budget
        }) {
            return;
        }
        let unread = self.reader.kernel.state.mail.unread(self.reader.name());
        let more: Vec<_> = unread.skip(self.mail.len()).take(CHUNK.max(self.mail.len())).collect();
        self.queue.extend(more.iter().map(|(_, seq)| *seq));
        self.mail.extend(more);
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

    fn floor(&self) -> Seq {
        if self.looks_before_cursor() { Seq(0) } else { self.cursor }
    }

    fn most_lines(&self) -> usize {
        (self.budget / LINE_TOKENS).min(limits::PAGE_EVENTS)
    }
}
