//! Packs the gathered events into the budget, in order of priority.

use std::collections::{BTreeMap, BTreeSet};

use osmos_kernel::families::{halts::Halts, tasks::Tasks};
use osmos_model::{Seq, api::Brief, limits, medium::Ack, record::Rank, text::json_bytes};

use super::{
    Briefing,
    focus::{AMBIENT, Score},
    item::Item,
    sheet::{Section, Sheet},
};

/// Mail is shown with at least 200 characters of its text, or it waits. The rest covers a field's name.
const MAIL_CHARS: usize = 220;
/// A cut shorter than this says too little to be worth its tokens.
pub(super) const LEAST_TOKENS: usize = 32;

/// A sheet, and what went into it.
pub(super) struct Packed<'a> {
    pub(super) sheet: Sheet,
    /// Mail that is delivered without being shown.
    passed: Vec<Seq>,
    /// How much mail is left for the next brief.
    waiting: usize,
    pub(super) scores: BTreeMap<Seq, (&'a Item, Score)>,
    /// Whether anything other than mail had its chance, so that the cursor may move.
    reached_rest: bool,
    wakes: bool,
}

impl Briefing<'_> {
    pub fn finish(&mut self, page_bytes: Option<usize>) -> Brief {
        loop {
            let brief = self.compose();
            let least = limits::BUDGET_MIN as usize;
            if self.budget == least || page_bytes.is_none_or(|most| json_bytes(&brief.text) <= most) {
                return brief;
            }
            self.budget = least.max(brief.tokens as usize * 3 / 4);
        }
    }

    fn compose(&self) -> Brief {
        let Packed { sheet, passed, waiting, reached_rest, wakes, .. } = self.pack();
        let (mut text, events) = sheet.render();
        let shown =
            || sheet.shown().iter().filter_map(|(seq, is_whole)| Some((self.items.get(seq)?, *is_whole)));
        let is_left = |seq: &Seq| !sheet.shown().contains_key(seq);
        let counted = self.backlog - shown().filter(|(item, _)| item.is_counted).count() as u64;
        let left_out = counted + (passed.len() + self.still_standing().filter(is_left).count()) as u64;
        let footer = self.footer(waiting, left_out);
        text += &footer;
        let tokens = sheet.tokens() + osmos_tokens::count(&footer);
        debug_assert_eq!(tokens, osmos_tokens::count(&text), "{text}");

        let head = self.reader.kernel.head();
        let has_news = self.backlog > 0 || (!self.fresh && shown().any(|(item, _)| !self.is_mail(item.seq)));
        let ack = Ack {
            shown: sheet.shown().keys().copied().collect(),
            in_part: shown()
                .filter(|(item, is_whole)| !is_whole || item.is_narrowed)
                .map(|(item, _)| item.seq)
                .collect(),
            read: shown()
                .filter(|(item, is_whole)| {
                    *is_whole && item.print.is_some() && item.from != *self.reader.name()
                })
                .map(|(item, _)| item.seq)
                .collect(),
            passed,
            // It stays put when nothing is new, or an idle agent would write an ack for each ack.
            cursor: (reached_rest && !self.only_mail && (has_news || self.has_new_task())).then_some(head),
            head,
            fresh: self.fresh,
        };
        Brief {
            tokens: tokens as u32,
            text,
            events,
            cut: shown().filter(|(_, is_whole)| !is_whole).map(|(item, _)| item.seq).collect(),
            omitted: left_out + waiting as u64,
            wakes,
            receipt: self.reader.receipt(&ack),
        }
    }

    /// Whether a wait for news ends with `brief`. A quiet one sleeps through talk that doesn't concern it.
    pub fn ends_wait(&self, brief: &Brief, quiet: bool) -> bool {
        let has_news =
            if self.fresh { self.backlog > 0 || !self.mail.is_empty() } else { !brief.events.is_empty() };
        brief.wakes || (has_news && !quiet && !self.only_mail)
    }

    pub(super) fn pack(&self) -> Packed<'_> {
        let (mail, passed) = self.sort_mail();
        let unread = self.reader.kernel.state.mail.unread_count(self.reader.name());
        let at_most = self.backlog + (passed.len() + self.still_standing().count()) as u64;
        let footer = osmos_tokens::count(&self.footer(unread.saturating_sub(1), at_most));
        let mut sheet = Sheet::new(self.budget.saturating_sub(footer));

        // The first piece of mail is placed before all else, so that every brief delivers something.
        let mut queue = mail.iter();
        if let Some((section, first)) = queue.next() {
            let share =
                if self.fresh { (sheet.room() / 2).max(first.tokens_for(MAIL_CHARS)) } else { usize::MAX };
            sheet.put(*section, first, share, 0);
        }
        if self.fresh {
            self.put_context(&mut sheet, mail.len() > 1 || !self.ready.is_empty());
        }
        // The rest wait for a brief that has room for them, in order.
        _ = queue.all(|(section, item)| sheet.put(*section, item, usize::MAX, usize::MAX));
        let shown_mail: Vec<_> =
            mail.iter().filter(|(_, item)| sheet.shown().contains_key(&item.seq)).collect();
        let waiting = unread - passed.len() - shown_mail.len();
        let mut wakes =
            mail.iter().any(|(_, item)| !(item.is_pleasantry || (self.only_mail && item.is_aside)))
                || waiting > 0;

        let scores = self.score_rest();
        let before = sheet.shown().len();
        if waiting == 0 {
            if !self.fresh {
                self.put_context(&mut sheet, true);
            }
            self.put_ready(&mut sheet);
            self.put_rest(&mut sheet, &scores);
        }
        let has_rest = !self.ready.is_empty() || scores.values().any(|(_, score)| score.value() > 0.0);
        let reached_rest =
            waiting == 0 && (shown_mail.is_empty() || !has_rest || sheet.shown().len() > before);
        wakes |= self.has_new_task() || scores.values().any(|(item, _)| self.stirs(item));
        Packed { sheet, passed, waiting, scores, reached_rest, wakes }
    }

    /// The mail to show, and the mail to pass. What names the reader in `to` is never passed.
    fn sort_mail(&self) -> (Vec<(Section, &Item)>, Vec<Seq>) {
        let mut mail = Vec::new();
        let mut passed = Vec::new();
        let mut prints = BTreeSet::new();
        for (rank, seq) in &self.mail {
            let mut is_news = |item: &Item| {
                !self.is_stale(item)
                    && item.print.is_none_or(|print| prints.insert((item.from.clone(), print)))
            };
            let section = match rank {
                Rank::Urgent => Section::Urgent,
                Rank::Addressed => Section::Mail,
                Rank::News => Section::News,
            };
            match self.items.get(seq).filter(|item| is_news(item) || item.is_addressed) {
                Some(item) => mail.push((section, item)),
                None => passed.push(*seq),
            }
        }
        (mail, passed)
    }

    /// An agent that already has work keeps most of its budget for what bears on that work.
    fn put_ready(&self, sheet: &mut Sheet) {
        let kept = if self.focus.holds.is_empty() { 0 } else { sheet.room() * 2 / 3 };
        let share = (sheet.room() / self.ready.len().max(1)).max(2 * LEAST_TOKENS);
        for item in self.ready.iter().filter_map(|seq| self.items.get(seq)) {
            let is_first = sheet.shown().is_empty();
            let most =
                share.min(sheet.room().saturating_sub(kept)).max(if is_first { LEAST_TOKENS } else { 0 });
            sheet.put(Section::Ready, item, most, if is_first { 0 } else { LEAST_TOKENS });
        }
    }

    fn score_rest(&self) -> BTreeMap<Seq, (&Item, Score)> {
        let matches = self.matches();
        let mut prints = BTreeSet::new();
        let is_placed =
            |seq: &Seq| self.is_mail(*seq) || self.ready.contains(seq) || self.focus.holds.contains(seq);
        let candidates =
            self.rest.iter().rev().filter(|seq| !is_placed(seq)).filter_map(|seq| self.items.get(seq));
        // Before the cursor, a delta shows only what has come to bear on the reader's work.
        let is_due = |item: &&Item| self.fresh || item.is_counted || (!item.ties.own && !item.ties.relied_on);
        let news = candidates.filter(is_due).filter(|item| !self.is_stale(item));
        let distinct =
            news.filter(|item| item.print.is_none_or(|print| prints.insert((item.from.clone(), print))));
        let score = |(newer, item): (usize, &'_ Item)| {
            let ambient = if self.fresh || item.is_counted { self.ambient() } else { 0.0 };
            Score::of(item, &matches, newer, self.reader.kernel.wall(self.now), ambient, self.focus.is_busy())
        };
        let scored = distinct.enumerate().map(|(newer, item)| (item.seq, (item, score((newer, item)))));
        scored.filter(|(_, (item, score))| self.fresh || item.is_counted || score.is_tied()).collect()
    }

    /// Events that are tied to the reader, then the others, each by its value for each token.
    fn put_rest(&self, sheet: &mut Sheet, scores: &BTreeMap<Seq, (&Item, Score)>) {
        for is_tied in [true, false] {
            let is_in_tier = |item: &Item, score: &Score| {
                score.is_tied() == is_tied
                    && score.value() > 0.0
                    && (is_tied || item.ties.own || self.ambient() > 0.0)
            };
            let tier = scores.values().filter(|(item, score)| is_in_tier(item, score));
            let share = |score: &Score| ((score.value() * self.budget as f64) as usize).max(LEAST_TOKENS);
            // The root keeps a short line from outranking a longer one that matters much more.
            let density =
                |item: &Item, score: &Score| score.value() / (item.tokens().min(share(score)) as f64).sqrt();
            let mut ranked: Vec<_> =
                tier.map(|(item, score)| (density(item, score), *item, share(score))).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.seq.cmp(&a.1.seq)));

            let is_busy = !is_tied && self.focus.is_busy();
            let kept = if is_busy { sheet.room().saturating_sub(self.budget / 4) } else { 0 };
            let all_fit =
                ranked.iter().map(|(_, item, _)| item.tokens()).sum::<usize>() + kept + 4 <= sheet.room();
            for (_, item, share) in ranked {
                let room = sheet.room().saturating_sub(kept);
                let is_first = sheet.shown().is_empty();
                let most = if all_fit { room } else { share.min(room) };
                // A line that would fit but for the end of the sheet is left for a shorter one.
                let least = if is_first { 0 } else { share.min(4 * LEAST_TOKENS) };
                sheet.put(Section::Rest, item, if is_first { most.max(LEAST_TOKENS) } else { most }, least);
            }
        }
    }

    /// How many candidates have each word of the focus.
    pub(super) fn matches(&self) -> Vec<usize> {
        let mut matches = vec![0; self.focus.words.len()];
        let words = self.rest.iter().filter_map(|seq| self.items.get(seq)).flat_map(|item| &item.ties.words);
        for word in words {
            matches[*word] += 1;
        }
        matches
    }

    /// An agent with subscriptions has said what it listens for.
    pub(super) fn ambient(&self) -> f64 {
        if self.reader.viewer.subscriptions().next().is_some() { 0.0 } else { AMBIENT }
    }

    /// Whether an unaddressed event is reason enough to give an idle agent a turn.
    fn stirs(&self, item: &Item) -> bool {
        let ties = &item.ties;
        item.is_counted
            && !item.is_pleasantry
            && (item.is_addressed || ties.subscription || ties.resource || ties.relied_on)
    }

    fn has_new_task(&self) -> bool {
        let tasks = self.reader.kernel.state.get::<Tasks>();
        let is_new = |seq: &Seq| {
            tasks.ready_since(*seq) > self.cursor
                || tasks.freed_at(self.reader.name()).max(self.reader.kernel.state.get::<Halts>().resumed)
                    > self.cursor
        };
        self.ready.iter().any(is_new)
    }

    /// For a fresh brief: what is not new, and still stands. It is counted too if it doesn't fit.
    fn still_standing(&self) -> impl Iterator<Item = Seq> {
        let is_live =
            |item: &Item| item.print.is_some() && item.from != *self.reader.name() && !self.is_stale(item);
        let is_context = |item: &Item| {
            self.context.iter().any(|(section, seq)| *seq == item.seq && self.is_due(*section, item))
        };
        let old = self
            .items
            .values()
            .take_while(|_| self.fresh)
            .filter(|item| !item.is_counted && !self.is_mail(item.seq));
        let standing = old.filter(move |item| {
            (is_live(item) && self.rest.contains(&item.seq))
                || self.ready.contains(&item.seq)
                || is_context(item)
        });
        standing.map(|item| item.seq).chain(self.unplanned.iter().copied())
    }

    pub(super) fn is_mail(&self, seq: Seq) -> bool {
        self.reader.kernel.state.mail.is_unread(self.reader.name(), seq)
    }

    fn footer(&self, waiting: usize, left_out: u64) -> String {
        let waiting = if waiting > 0 { format!("Waiting for you: {waiting} more.\n") } else { String::new() };
        let after =
            if self.cursor.0 > 0 && !self.fresh { format!(", after {}", self.cursor) } else { String::new() };
        if left_out > 0 { format!("{waiting}Left out: {left_out}{after}.\n") } else { waiting }
    }
}
