//! Fetches the best of the ranked events, and spends on them what is left of the budget.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use osmos_kernel::core::Fingerprint;
use osmos_model::{AgentName, Seq};

use super::{
    Briefing,
    item::Item,
    repeats::{Repeat, Sketch},
    sheet::{Section, Sheet},
    worth::Worth,
};
use crate::passage::Sought;

/// A cut shorter than this says too little to be worth its tokens.
pub(super) const LEAST_TOKENS: usize = 32;
/// An event of up to a paragraph is shown whole, or not at all.
const PARAGRAPH_TOKENS: usize = 160;
/// A longer one may take half its value as its share of the budget, within these bounds.
const LEAST_SHARE: f64 = 0.125;
const MOST_SHARE: f64 = 0.5;
/// Tied events take at most this share before any others have their turn, so a busy resource crowds out no good match.
const TIED_SHARE: f64 = 2.0 / 3.0;
/// In a delta for an agent at work, what doesn't concern it takes at most this share.
const IDLE_TALK_SHARE: f64 = 0.25;
/// Sizes are only estimated until an event is shown, so events are fetched for this many times the budget.
const FETCHED_SHARE: f64 = 1.25;
/// Fetching stops once so much has been read for each token of the budget, even if most of it was of no use.
const FETCHED_BYTES_A_TOKEN: usize = 512;
const LEAST_FETCHED_BYTES: usize = 512 << 10;
/// A fetch asks for at least so many events.
const LEAST_FETCHED: usize = 4;
/// A line is not counted if its estimated size is over this many times the room for it.
const HOPELESS: f64 = 1.5;

/// The ranked events on their way into a brief.
#[derive(Default)]
pub(super) struct Gathered {
    /// Those not yet asked for, the best first, each with about how many tokens it would take.
    line: VecDeque<(Seq, usize)>,
    asked: BTreeSet<Seq>,
    fetched: usize,
    fetched_bytes: usize,
    /// Those that can be shown.
    pub(super) usable: BTreeMap<Seq, Candidate>,
    /// About how many tokens those would take, apart from repeats.
    tied_tokens: usize,
    other_tokens: usize,
    sketches: Vec<Sketch>,
    prints: BTreeSet<(AgentName, Fingerprint)>,
}

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub(super) worth: Worth,
    /// A near repeat of a better event is shown only if there is room for it after all the others.
    is_repeat: bool,
}

impl Briefing<'_> {
    /// Puts the ranked events in the order in which they are fetched. Each comes with its estimated tokens.
    pub(super) fn line_up(&mut self, mut ranked: Vec<(Seq, Worth, usize)>) {
        ranked.retain(|(seq, ..)| !self.has_a_place(*seq));
        let mut line = Vec::from_iter(ranked.into_iter().rev().map(|(seq, worth, tokens)| {
            let tokens = tokens.min(self.share_for(&worth));
            (worth.for_size(tokens), worth.ties.come_first(), seq, tokens)
        }));
        line.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut tied_tokens = 0;
        let (first, others): (Vec<_>, Vec<_>) = line.into_iter().partition(|(_, is_tied, _, tokens)| {
            let goes_first = *is_tied && tied_tokens < self.budget;
            tied_tokens += if goes_first { *tokens } else { 0 };
            goes_first
        });
        self.gathered.line = first.into_iter().chain(others).map(|(.., seq, tokens)| (seq, tokens)).collect();
    }

    /// Asks for as many more as would fill the budget.
    pub(super) fn plan_rest(&mut self) {
        let most = self.window();
        let budget = self.budget as f64;
        let gathered = &mut self.gathered;
        let mut tokens = gathered.other_tokens + gathered.tied_tokens.min((budget * TIED_SHARE) as usize);
        let enough = (budget * FETCHED_SHARE) as usize;
        let most_bytes = LEAST_FETCHED_BYTES.max(FETCHED_BYTES_A_TOKEN * self.budget);
        if tokens >= enough || gathered.fetched >= 2 * most || gathered.fetched_bytes >= most_bytes {
            return;
        }
        // The more have been of no use, the more are asked for at once.
        let least = LEAST_FETCHED.max(gathered.fetched - gathered.sketches.len());
        while (tokens < enough || self.queue.len() < least)
            && let Some((seq, estimate)) = gathered.line.pop_front()
        {
            tokens += estimate;
            gathered.fetched += 1;
            gathered.asked.insert(seq);
            self.queue.push_back(seq);
        }
    }

    /// Takes in an event that has been offered, if it was asked for by its rank.
    pub(super) fn gather(&mut self, seq: Seq) {
        let Some(item) = self.items.get(&seq).filter(|_| self.gathered.asked.contains(&seq)) else { return };
        let worth = self.worth_of(item);
        let is_usable = self.is_usable(item, &worth);
        let tokens = item.estimated_tokens().min(self.share_for(&worth));
        let gathered = &mut self.gathered;
        gathered.asked.remove(&seq);
        gathered.fetched_bytes += item.body.len();
        if !is_usable || item.print.is_some_and(|print| !gathered.prints.insert((item.from.clone(), print))) {
            return;
        }
        let repeat =
            gathered.sketches.iter().map(|better| item.sketch.repeats(better)).max().unwrap_or_default();
        // What is new may differ in the one word that matters, so a near repeat of that only has to wait its turn.
        let is_repeat = match repeat {
            Repeat::No => false,
            Repeat::Nearly if item.is_counted || worth.concerns_the_reader() => true,
            Repeat::Exactly if item.is_counted && worth.ties.subscription => true,
            Repeat::Nearly | Repeat::Exactly => return,
        };
        gathered.usable.insert(seq, Candidate { worth, is_repeat });
        if !is_repeat {
            gathered.sketches.push(item.sketch.clone());
            if worth.ties.come_first() {
                gathered.tied_tokens += tokens;
            } else {
                gathered.other_tokens += tokens;
            }
        }
    }

    pub(super) fn worth_of(&self, item: &Item) -> Worth {
        let relevance = self.ranking.worths.get(&item.seq).map(|worth| worth.relevance);
        Worth { ties: item.ties, relevance: relevance.unwrap_or_default() }
    }

    fn is_usable(&self, item: &Item, worth: &Worth) -> bool {
        let is_subscribed_news = worth.ties.subscription && item.is_counted;
        let may_cross = !self.focus.is_named && (!self.fresh || item.belonging.thread.is_none());
        let is_in_scope = self.admits(item) || (is_subscribed_news && may_cross);
        is_in_scope
            && (is_subscribed_news || !item.is_routine)
            && (self.fresh || item.is_counted || !item.is_addressed)
            && !self.is_stale(item)
            && self.is_due_on_its_ties(item.seq, worth)
    }

    /// Whether another section shows it, if any does.
    fn has_a_place(&self, seq: Seq) -> bool {
        self.is_mail(seq) || self.ready.contains(&seq) || self.focus.holds.contains(&seq)
    }

    /// The most tokens that an event may take while others wait for their turn.
    fn share_for(&self, worth: &Worth) -> usize {
        let share = (worth.value() / 2.0).clamp(LEAST_SHARE, MOST_SHARE) * self.budget as f64;
        (share as usize).max(PARAGRAPH_TOKENS)
    }

    /// Tied events, then all by their value for their size. What room is left goes to those that were cut, and then to repeats.
    pub(super) fn put_rest(&self, sheet: &mut Sheet) {
        let mut ranked = Vec::new();
        for (seq, candidate) in self.gathered.usable.iter().rev() {
            let item = &self.items[seq];
            let tokens = item.estimated_tokens().min(self.share_for(&candidate.worth));
            ranked.push((candidate.worth.for_size(tokens), item, *candidate));
        }
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
        let those = |is_wanted: fn(&Candidate) -> bool| {
            ranked.iter().filter(move |(.., it)| is_wanted(it)).map(|(_, item, it)| (*item, it.worth))
        };
        let is_rationed = self.focus.is_busy() && !self.fresh;
        let mut packing = Packing {
            briefing: self,
            for_idle_talk: if is_rationed {
                (self.budget as f64 * IDLE_TALK_SHARE) as usize
            } else {
                usize::MAX
            },
        };

        let kept = (sheet.room() as f64 * (1.0 - TIED_SHARE)) as usize;
        packing.put_all(sheet, those(|it| !it.is_repeat && it.worth.ties.come_first()), kept);
        packing.put_all(sheet, those(|it| !it.is_repeat), 0);
        for (item, worth) in those(|it| !it.is_repeat) {
            packing.widen(sheet, item, &worth);
        }
        packing.put_all(sheet, those(|it| it.is_repeat), 0);
    }

    pub(super) fn sought(&self) -> Sought<'_> {
        Sought { words: &self.ranking.words, weights: &self.ranking.weights }
    }
}

struct Packing<'a> {
    briefing: &'a Briefing<'a>,
    /// The tokens that are left for events which don't concern the reader.
    for_idle_talk: usize,
}

impl Packing<'_> {
    /// Leaves `kept` tokens of the sheet free.
    fn put_all<'i>(
        &mut self,
        sheet: &mut Sheet,
        items: impl Iterator<Item = (&'i Item, Worth)>,
        kept: usize,
    ) {
        for (item, worth) in items {
            let share = self.briefing.share_for(&worth);
            let room = self.room_for(sheet, &worth).min(sheet.room().saturating_sub(kept));
            // A line that would fit but for the end of the sheet is left for a shorter one, unless it is the first.
            let is_first = sheet.shown().is_empty();
            let least = if is_first { 0 } else { PARAGRAPH_TOKENS };
            let is_hopeless = room < least && item.estimated_tokens() as f64 > HOPELESS * room as f64;
            if is_hopeless || sheet.shown().contains_key(&item.seq) {
                continue;
            }
            let most = share.min(room).max(if is_first { LEAST_TOKENS } else { 0 });
            if most >= least {
                item.aim_at(&self.briefing.sought(), most);
            }
            let before = sheet.room();
            sheet.put(Section::Rest, item, most, least);
            self.charge(&worth, before - sheet.room());
        }
    }

    fn widen(&mut self, sheet: &mut Sheet, item: &Item, worth: &Worth) {
        let before = sheet.room();
        let more = self.room_for(sheet, worth);
        if more >= LEAST_TOKENS {
            sheet.widen(Section::Rest, item, more);
            self.charge(worth, before.saturating_sub(sheet.room()));
        }
    }

    fn room_for(&self, sheet: &Sheet, worth: &Worth) -> usize {
        if worth.concerns_the_reader() { sheet.room() } else { sheet.room().min(self.for_idle_talk) }
    }

    fn charge(&mut self, worth: &Worth, tokens: usize) {
        if !worth.concerns_the_reader() {
            self.for_idle_talk = self.for_idle_talk.saturating_sub(tokens);
        }
    }
}
