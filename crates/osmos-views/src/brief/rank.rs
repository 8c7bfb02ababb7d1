//! Ranks the events that nothing has sent to the reader. It works on the indexes, so it fetches none of them.
//!
//! Say that the task is "why did the backup fail?", and the log ends in:
//!
//! ```text
//! #40 ana: "the backup failed again"      wording 1.0, for it is the best match
//! #41 bo: "the disk was full"             nearby 0.27, which #40 lends it
//!  ⋮
//! #97 cy: "lunch?"                        recency 0.3
//! ```

use std::collections::BTreeMap;

use osmos_kernel::{
    core::Class,
    families::{claims::Claims, intents::Intents},
};
use osmos_model::{AgentName, Kind, Resource, Seq, limits};
use osmos_text::{
    terms::{Term, Word, words_of},
    words,
};

use super::{
    Briefing, CHUNK, CLAIMS,
    focus::subscribed_resources,
    standing::is_always_routine,
    worth::{self, Fading, Relevance, Worth},
};
use crate::{
    index::{Found, Seqs, Sight, overlapping, seqs, term_of_parent, term_of_thread},
    matching::{self, Matches},
};

/// How many of the newest events get a weight that fades quickly. Past that, it is next to nothing.
const FADING_EVENTS: usize = 64;

#[derive(Default)]
pub(super) struct Ranking {
    /// The ties here are only what the indexes suggest. An event's own are known once it has been fetched.
    pub(super) worths: BTreeMap<Seq, Worth>,
    /// The words of the reader's work, and what each is worth.
    pub(super) words: Vec<Word>,
    pub(super) weights: Vec<f64>,
    /// The resources that the index was asked about for the reader's subscriptions, if it was.
    subscribed: Option<Vec<Resource>>,
}

/// What a ranking draws on.
struct Sources<'a> {
    sight: Sight<'a>,
    found: &'a Found,
    /// All that the brief's scope admits. It gives the statistics, and says what stands next to what.
    history: Seqs,
    /// What the brief may show.
    showable: Seqs,
    /// Claims and intents, which are shown only while they stand.
    mortal: Seqs,
}

impl Briefing<'_> {
    /// Whether to look up its [`terms`](Self::terms) before it ranks.
    pub fn needs_index(&self) -> bool {
        let has_interests =
            !self.focus.text.is_empty() || self.focus.is_busy() || !self.scope.terms().is_empty();
        let listens_for_resources =
            || self.reader.viewer.subscriptions().any(|it| it.held || !it.about.is_empty());
        // A few events are quicker to fetch than to look up.
        let has_many = self.fresh || self.news.len() > CHUNK as u64;
        self.has_anything_to_rank() && (has_interests || (has_many && listens_for_resources()))
    }

    /// What to ask of the index.
    pub fn terms(&mut self) -> Vec<Term> {
        self.ranking.words = words_of(&self.focus.text).take(limits::BRIEF_WORDS).collect();
        let subscribed = self.ranking.subscribed.insert(subscribed_resources(&self.reader));
        let mut terms = self.scope.terms();
        terms.extend(self.focus.reach.iter().chain(&*subscribed).flat_map(overlapping));
        terms.extend(self.focus.lineage.iter().copied().map(term_of_parent));
        terms.extend(matching::terms_of(&self.ranking.words));
        terms
    }

    /// The events that say what the reader's work is, and that it sees whole.
    pub fn work(&self) -> &[Seq] {
        &self.focus.whole
    }

    /// `found` is empty if it needs no index.
    pub fn rank(&mut self, found: &Found) {
        if !self.has_anything_to_rank() {
            return;
        }
        let about_its_work = having_resources(found, &self.focus.reach);
        let sources = self.sources(found, &about_its_work);
        let mut worths = BTreeMap::new();
        self.add_ties(&sources, &about_its_work, &mut worths);
        let weights = self.add_matches(&sources, &mut worths);
        self.add_fading_weights(&sources, &mut worths);

        worths.retain(|seq, worth| self.is_due_on_its_ties(*seq, worth) && self.stands(&sources, *seq));
        let sizes = worths.keys().map(|seq| worth::estimated_tokens(sources.sight.text_bytes(found, *seq)));
        let candidates =
            Vec::from_iter(worths.iter().zip(sizes).map(|((seq, worth), size)| (*seq, *worth, size)));
        self.ranking.worths = worths;
        self.ranking.weights = weights;
        self.line_up(candidates);
    }

    fn has_anything_to_rank(&self) -> bool {
        !self.only_mail && (self.looks_before_cursor() || !self.news.is_empty())
    }

    /// How many of the newest events of each sort are weighed.
    pub(super) fn window(&self) -> usize {
        limits::BRIEF_WINDOW.max(2 * self.most_lines())
    }

    /// Whether an event could be shown, going by what it is worth. An agent with subscriptions has said what it listens for.
    pub(super) fn is_due_on_its_ties(&self, seq: Seq, worth: &Worth) -> bool {
        let takes_any_talk = self.reader.viewer.subscriptions().next().is_none();
        if self.fresh {
            takes_any_talk
                || worth.concerns_the_reader()
                || worth.relevance.own + worth.relevance.thread > 0.0
        } else if self.news.contains(seq.0) {
            takes_any_talk || worth.concerns_the_reader()
        } else {
            // Before the cursor, a delta shows only what has come to bear on the reader's work.
            let ties = worth.ties;
            !ties.relied_on && (ties.resource || ties.lineage || worth.relevance.is_telling)
        }
    }
}

impl<'k> Briefing<'k> {
    fn sources<'a>(&self, found: &'a Found, about_its_work: &Seqs) -> Sources<'a>
    where
        'k: 'a,
    {
        let me = self.reader.name();
        let needs_history = self.looks_before_cursor() || !self.ranking.words.is_empty();
        let sight = self.sight(if needs_history { Seq(0) } else { self.cursor });
        let mut history = sight.select(|class| !self.is_routine_class(class));
        // Those of a thread are not pinned, since each would take the place of another thread's.
        let unpinned = self.catalog.of_kinds(&[Kind::Note, Kind::Summary], &sight.range)
            & self.catalog.threaded(&sight.range);
        history |= unpinned & &sight.readable;
        let claims = self.catalog.of_kinds(&[Kind::Claim], &sight.range);
        history -= self.scope.barred(&sight, found, about_its_work) - (about_its_work & &claims);
        history -= Seqs::from_iter(self.focus.holds.iter().chain(&self.focus.whole).map(|seq| seq.0));

        let mut showable = if self.fresh { history.clone() } else { &self.news & &history };
        if !self.fresh && self.looks_before_cursor() {
            showable |= (&claims & &history) - sight.select(|class| class.from == *me);
        }
        // Whoever subscribes to intents hears in a delta of those that have ended too.
        let is_heard = |class: &Class| !self.fresh && self.reader.rules_for(class.heading()).next().is_some();
        let mortal = claims | sight.select(|class| class.r#type.kind() == Kind::Intent && !is_heard(class));
        Sources { sight, found, history, showable, mortal }
    }

    /// A fresh brief has its own places for notes and summaries.
    fn is_routine_class(&self, class: &Class) -> bool {
        let kind = class.r#type.kind();
        is_always_routine(kind)
            || (self.fresh && matches!(kind, Kind::Note | Kind::Summary | Kind::Notice | Kind::TaskTake))
    }

    fn stands(&self, sources: &Sources<'_>, seq: Seq) -> bool {
        let state = &self.reader.kernel.state;
        !sources.mortal.contains(seq.0)
            || state.get::<Claims>().get(seq, self.now).is_some()
            || state.get::<Intents>().get(seq).is_some()
    }

    /// The newest of `seqs` that still stand. It gives up on a long run of those that don't.
    fn newest_standing<'a>(&'a self, sources: &'a Sources<'_>, seqs: &'a Seqs) -> impl Iterator<Item = Seq> {
        let newest = seqs::newest(seqs).take(limits::BRIEF_PASSED);
        newest.filter(|seq| self.stands(sources, *seq)).take(self.window())
    }

    fn add_ties(&self, sources: &Sources<'_>, about_its_work: &Seqs, worths: &mut BTreeMap<Seq, Worth>) {
        for seq in self.newest_standing(sources, &(about_its_work & &sources.showable)) {
            worths.entry(seq).or_default().ties.resource = true;
        }
        let parents = Vec::from_iter(self.focus.lineage.iter().copied().map(term_of_parent));
        for seq in self.newest_standing(sources, &(sources.found.having_any(&parents) & &sources.showable)) {
            worths.entry(seq).or_default().ties.lineage = true;
        }
        for seq in self.newest_standing(sources, &self.subscribed(sources)) {
            worths.entry(seq).or_default().ties.subscription = true;
        }
        let readings = self.reader.kernel.state.get::<Claims>().readings(self.reader.name());
        for (seq, reading) in readings.take(CLAIMS) {
            if reading.version != seq && sources.showable.contains(seq.0) {
                worths.entry(seq).or_default().ties.relied_on = true;
            }
        }
    }

    /// The events that may match a subscription. One gets all the news that it asks for, of any task.
    fn subscribed(&self, sources: &Sources<'_>) -> Seqs {
        if self.reader.viewer.subscriptions().next().is_none() {
            return Seqs::new();
        }
        let matching = |names_resources: bool| {
            sources.sight.select(|class| {
                let mut rules = self.reader.rules_for(class.heading());
                rules.any(|rule| (rule.held || !rule.about.is_empty()) == names_resources)
            })
        };
        let mut by_resource = matching(true);
        if let Some(resources) = &self.ranking.subscribed {
            by_resource &= having_resources(sources.found, resources);
        }
        let matching = matching(false) | by_resource;
        let of_any_task = if self.focus.is_named { Seqs::new() } else { &matching & &self.news };
        (matching & &sources.showable) | of_any_task
    }

    /// Returns what each word is worth.
    fn add_matches(&self, sources: &Sources<'_>, worths: &mut BTreeMap<Seq, Worth>) -> Vec<f64> {
        if self.ranking.words.is_empty() {
            return Vec::new();
        }
        let Sources { sight, found, history, showable, .. } = sources;
        let matches = Matches::of(&self.ranking.words, sight, found, history, showable, 2 * self.window());
        let standing = matches.scored.iter().filter(|(seq, _)| self.stands(sources, **seq));
        let mut best_first = Vec::from_iter(standing.rev());
        best_first.sort_by(|one, other| other.1.score.total_cmp(&one.1.score));

        for (place, (seq, found)) in best_first.into_iter().enumerate() {
            let wording = found.score;
            let relevance = &mut worths.entry(*seq).or_default().relevance;
            relevance.wording = wording;
            relevance.is_telling = found.rarity >= worth::TELLING_RARITY;
            if place < worth::LENDERS {
                lend(sources, *seq, wording, seqs::before(history, *seq), worths);
                lend(sources, *seq, wording, seqs::after(history, *seq), worths);
            }
        }
        matches.weights
    }

    fn add_fading_weights(&self, sources: &Sources<'_>, worths: &mut BTreeMap<Seq, Worth>) {
        let Sources { sight, found, showable, .. } = sources;
        let mut add = |seqs: &Seqs, most: usize, fading: Fading, part: fn(&mut Relevance) -> &mut f64| {
            for (newer, seq) in self.newest_standing(sources, seqs).take(most).enumerate() {
                *part(&mut worths.entry(seq).or_default().relevance) = fading.with_newer(newer);
            }
        };
        add(showable, usize::MAX, worth::RECENT, |it| &mut it.recency);

        let threads = Vec::from_iter(self.scope.threads.iter().map(term_of_thread));
        add(&(found.having_any(&threads) & showable), usize::MAX, worth::THREAD, |it| &mut it.thread);
        if self.fresh {
            let me = self.reader.name();
            let own = sight.select(|class| class.from == *me) | self.catalog.mail_of(me, &sight.range);
            add(&(own & showable), FADING_EVENTS, worth::OWN, |it| &mut it.own);
        }
        if !self.focus.text.is_empty() {
            let named = self.said_by_named_senders(sight) & showable;
            add(&named, FADING_EVENTS, worth::NAMED_SENDER, |it| &mut it.sender);
            for (seq, worth) in worths {
                worth.relevance.is_from_a_named_sender = named.contains(seq.0);
            }
        }
    }

    /// The events of the other agents whose names stand in the reader's work, as "Project Manager" does for `project-manager`.
    fn said_by_named_senders(&self, sight: &Sight<'_>) -> Seqs {
        let spaced = |text: &str| format!(" {} ", Vec::from_iter(words::split(text)).join(" "));
        let text = spaced(&self.focus.text);
        let mut is_named = BTreeMap::from([(self.reader.name().clone(), false), (AgentName::OSMOS, false)]);
        sight.select(|class| {
            *is_named.entry(class.from.clone()).or_insert_with(|| text.contains(&spaced(&class.from)))
        })
    }
}

fn having_resources(found: &Found, resources: &[Resource]) -> Seqs {
    found.having_any(&Vec::from_iter(resources.iter().flat_map(overlapping)))
}

/// `neighbours` are those on one side of the match, the nearest first.
fn lend(
    sources: &Sources<'_>,
    lender: Seq,
    wording: f64,
    neighbours: impl Iterator<Item = Seq>,
    worths: &mut BTreeMap<Seq, Worth>,
) {
    let size = |seq| sources.sight.text_bytes(sources.found, seq) + worth::HEAD_BYTES;
    // From the middle of the one to the middle of the other.
    let mut distance = size(lender) / 2.0;
    for seq in neighbours.take(worth::NEIGHBOURS) {
        let half = size(seq) / 2.0;
        distance += half;
        if sources.showable.contains(seq.0) {
            let lent = worth::LENT * wording * (-distance / worth::LENT_HALVES_IN_BYTES).exp2();
            worths.entry(seq).or_default().relevance.nearby += lent;
        }
        distance += half;
    }
}
