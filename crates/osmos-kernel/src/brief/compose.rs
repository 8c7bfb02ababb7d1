//! Packs the gathered events into the budget, in order of priority.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{
    AgentName, Seq,
    api::{Brief, Why},
    medium::Ack,
    record::{Logged, Rank},
    text::{listed, one_line},
};
use serde_json::Value;

use super::{
    Briefing, count_tokens,
    focus::{AMBIENT, Score},
    item::Item,
    sheet::{Section, Sheet},
};
use crate::gate::{Heading, View};

/// Mail is shown with at least 200 characters of its text, or it waits. The rest covers a field's name.
const MAIL_CHARS: usize = 220;
/// A cut shorter than this says too little to be worth its tokens.
const LEAST_TOKENS: usize = 32;

/// A sheet, and what went into it.
struct Packed<'a> {
    sheet: Sheet,
    /// Mail that is delivered without being shown.
    passed: Vec<Seq>,
    /// How much mail is left for the next brief.
    waiting: usize,
    scores: BTreeMap<Seq, (&'a Item, Score)>,
    /// Whether anything other than mail had its chance, so that the cursor may move.
    reached_rest: bool,
    wakes: bool,
}

impl Briefing<'_> {
    pub fn finish(&self) -> Brief {
        let Packed { sheet, passed, waiting, reached_rest, wakes, .. } = self.pack();
        let (mut text, events) = sheet.render();
        let shown =
            || sheet.shown().iter().filter_map(|(seq, is_whole)| Some((self.items.get(seq)?, *is_whole)));
        let left_out =
            self.backlog - shown().filter(|(item, _)| item.is_counted).count() as u64 + passed.len() as u64;
        text += &self.footer(waiting, left_out);

        let head = self.reader.kernel.head();
        let has_news = self.backlog > 0 || (!self.fresh && shown().any(|(item, _)| !self.is_mail(item.seq)));
        let ack = Ack {
            shown: sheet.shown().keys().copied().collect(),
            read: shown()
                .filter(|(item, is_whole)| {
                    *is_whole && item.print.is_some() && item.from != *self.reader.name()
                })
                .map(|(item, _)| item.seq)
                .collect(),
            passed,
            // It stays put when nothing is new, or an idle agent would write an ack for each ack.
            cursor: (reached_rest && (has_news || self.has_new_task())).then_some(head),
            head,
            fresh: self.fresh,
        };
        Brief {
            tokens: count_tokens(&text) as u32,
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
        brief.wakes || (has_news && !quiet)
    }

    /// Why this brief shows an event, or doesn't.
    pub fn explain(&mut self, logged: &Logged) -> Why {
        let (seq, me) = (logged.event.seq, self.reader.name());
        let (readable, gate) = match self.reader.viewer.view(&Heading::of(logged)) {
            View::Whole(cause) => (true, cause.to_owned()),
            View::Hidden(cause) => (false, cause.to_owned()),
            View::Fields(paths) => {
                (true, format!("an [[allow]] rule reads only these fields: {}", paths.join(", ")))
            }
        };
        self.offer(logged);
        let Packed { sheet, scores, .. } = self.pack();
        let (item, shown) = (self.items.get(&seq), sheet.shown().get(&seq));
        let was_mail = logged.marks.mail.iter().any(|(agent, _)| agent == me);
        let is_unread = self.reader.kernel.state.mail.is_unread(me, seq);
        let verdict = match (shown, scores.get(&seq)) {
            _ if !readable => "the gate keeps it out",
            (Some(_), _) if is_unread => "it is unread mail, which comes first",
            (Some(_), _) if self.ready.contains(&seq) => "it is a task that this agent may take now",
            (Some(true), _) => "its value justifies its tokens",
            (Some(false), _) => "its value justifies part of its tokens, so it is cut",
            _ if logged.event.from == *me => "deltas leave out an agent's own events",
            _ if !self.reader.could_be_briefed(logged) => "briefs never show this type",
            _ if was_mail && !is_unread => "it was mail, and is acknowledged",
            _ if item.is_some_and(|item| self.is_stale(item)) => {
                "it is no longer live, or it or a repeat of it has been read"
            }
            _ if is_unread => "it is unread mail, and waits behind other mail",
            (_, Some((_, score))) if score.value() == 0.0 => {
                "it matches no subscription, and has no tie to this agent's work"
            }
            (_, Some(_)) => "events with more value for each token took the budget",
            _ if seq <= self.cursor => {
                "it is older than the last acknowledged brief, which showed it or counted it as left out"
            }
            _ if self.rest.contains(&seq) => "a newer claim repeats it",
            _ => "it is too far back in the backlog to be ranked, and is counted as left out",
        };
        let unranked = item.map(|item| Score::of(item, &self.matches(), 0, self.now, self.ambient()));
        let score =
            scores.get(&seq).map(|(_, score)| score).or(unranked.as_ref()).into_iter().flat_map(|score| {
                let parts = score.parts.iter().map(|(name, worth)| (*name, *worth));
                parts.chain([("age", score.age), ("value", score.value().min(1.0))])
            });
        let score = score.map(|(name, worth)| (name.to_owned(), (worth * 100.0).round() / 100.0)).collect();
        Why { readable, gate, shown: shown.is_some(), verdict: verdict.to_owned(), score }
    }

    fn pack(&self) -> Packed<'_> {
        let (mail, passed) = self.sort_mail();
        let unread = self.reader.kernel.state.mail.unread_count(self.reader.name());
        let footer = count_tokens(&self.footer(unread.saturating_sub(1), self.backlog + passed.len() as u64));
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
        let mut wakes = mail.iter().any(|(_, item)| !item.is_pleasantry) || waiting > 0;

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
        let (mut mail, mut passed, mut prints) = (Vec::new(), Vec::new(), BTreeSet::new());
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

    /// Who the reader is, what it holds and what it should keep in mind. `shares` leaves room for news.
    fn put_context(&self, sheet: &mut Sheet, shares: bool) {
        let kept = sheet.room() / if shares { 3 } else { 5 };
        let is_due = |(section, item): &(Section, &Item)| match section {
            Section::Goal => item.is_goal,
            Section::TaskNotes => !self.is_stale(item) && (self.fresh || !item.ties.own),
            _ => true,
        };
        let items = self.context.iter().filter_map(|(section, seq)| Some((*section, self.items.get(seq)?)));
        let items: Vec<_> = items.filter(is_due).collect();
        if self.fresh {
            let me = self.reader.name();
            if !sheet.say(Section::You, format!("You are {}.\n", self.introduce(me, true)), sheet.room() / 3)
            {
                sheet.say(Section::You, format!("You are {me}.\n"), usize::MAX);
            }
            self.put_roster(sheet);
        }
        // Short ones leave what they don't need to the long ones, which share it evenly.
        let mut sizes: Vec<_> = items.iter().map(|(_, item)| item.tokens()).collect();
        sizes.sort_unstable();
        let (mut spare, mut share) = (sheet.room().saturating_sub(kept), usize::MAX);
        for (index, size) in sizes.iter().enumerate() {
            share = spare / (sizes.len() - index);
            spare -= share.min(*size);
            if *size > share {
                break;
            }
        }
        for (section, item) in items {
            let most = share.max(2 * LEAST_TOKENS).min(sheet.room().saturating_sub(kept));
            sheet.put(section, item, most, LEAST_TOKENS / 2);
        }
    }

    fn put_roster(&self, sheet: &mut Sheet) {
        let me = self.reader.name();
        let roster = self.reader.kernel.state.roster.iter().map(|(name, _)| name);
        let others: Vec<_> = roster.filter(|name| ![me, &AgentName::ADMIN].contains(name)).collect();
        let line = |count: usize, described: bool| {
            let named = others.iter().take(count).map(|name| self.introduce(name, described));
            let more = (others.len() > count).then(|| format!("{} more", others.len() - count));
            format!("Team: {}.\n", named.chain(more).collect::<Vec<_>>().join("; "))
        };
        let most = sheet.room() / 4;
        let counts = std::iter::successors(Some(others.len().min(most)), |count| Some(count * 2 / 3))
            .take_while(|count| *count > 0);
        let mut attempts =
            counts.clone().take(1).map(|count| (count, true)).chain(counts.map(|count| (count, false)));
        attempts.any(|(count, described)| sheet.say(Section::Team, line(count, described), most));
    }

    fn introduce(&self, name: &AgentName, described: bool) -> String {
        let Some((_, agent)) = self.reader.kernel.state.roster.get(name) else { return name.to_string() };
        let traits =
            listed(agent.human.then_some("human").into_iter().chain(agent.roles.iter().map(AsRef::as_ref)));
        let traits = if traits.is_empty() { traits } else { format!(" ({traits})") };
        let description =
            agent.description.as_deref().filter(|_| described).map(|text| format!(" {}", Value::from(text)));
        one_line(&format!("{name}{traits}{}", description.unwrap_or_default()))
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
        let (matches, mut prints) = (self.matches(), BTreeSet::new());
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
            Score::of(item, &matches, newer, self.now, ambient)
        };
        let scored = distinct.enumerate().map(|(newer, item)| (item.seq, (item, score((newer, item)))));
        scored.filter(|(_, (item, score))| self.fresh || item.is_counted || score.is_tied()).collect()
    }

    /// Events that are tied to the reader, then the others, each by its value for each token.
    fn put_rest(&self, sheet: &mut Sheet, scores: &BTreeMap<Seq, (&Item, Score)>) {
        for is_tied in [true, false] {
            let is_in_tier = |score: &Score| {
                score.is_tied() == is_tied && score.value() > 0.0 && (is_tied || self.ambient() > 0.0)
            };
            let tier = scores.values().filter(|(_, score)| is_in_tier(score));
            let share = |score: &Score| ((score.value() * self.budget as f64) as usize).max(LEAST_TOKENS);
            // The root keeps a short line from outranking a longer one that matters much more.
            let density =
                |item: &Item, score: &Score| score.value() / (item.tokens().min(share(score)) as f64).sqrt();
            let mut ranked: Vec<_> =
                tier.map(|(item, score)| (density(item, score), *item, share(score))).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.seq.cmp(&a.1.seq)));

            let is_busy = !is_tied && !self.focus.holds.is_empty();
            let kept = if is_busy { sheet.room().saturating_sub(self.budget / 4) } else { 0 };
            let all_fit =
                ranked.iter().map(|(_, item, _)| item.tokens()).sum::<usize>() + kept + 4 <= sheet.room();
            for (_, item, share) in ranked {
                let (room, is_first) = (sheet.room().saturating_sub(kept), sheet.shown().is_empty());
                let most = if all_fit { room } else { share.min(room) };
                // A line that would fit but for the end of the sheet is left for a shorter one.
                let least = if is_first { 0 } else { share.min(4 * LEAST_TOKENS) };
                sheet.put(Section::Rest, item, if is_first { most.max(LEAST_TOKENS) } else { most }, least);
            }
        }
    }

    /// How many candidates have each word of the focus.
    fn matches(&self) -> Vec<usize> {
        let mut matches = vec![0; self.focus.words.len()];
        let words = self.rest.iter().filter_map(|seq| self.items.get(seq)).flat_map(|item| &item.ties.words);
        words.for_each(|word| matches[*word] += 1);
        matches
    }

    /// An agent with subscriptions has said what it listens for.
    fn ambient(&self) -> f64 {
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
        let tasks = &self.reader.kernel.state.tasks;
        let is_new = |seq: &Seq| {
            tasks.ready_since(*seq) > self.cursor || tasks.freed_at(self.reader.name()) > self.cursor
        };
        self.ready.iter().any(is_new)
    }

    fn is_mail(&self, seq: Seq) -> bool {
        self.reader.kernel.state.mail.is_unread(self.reader.name(), seq)
    }

    fn footer(&self, waiting: usize, left_out: u64) -> String {
        let waiting = if waiting > 0 { format!("Waiting for you: {waiting} more.\n") } else { String::new() };
        let after = if self.cursor.0 > 0 { format!(", after {}", self.cursor) } else { String::new() };
        if left_out > 0 { format!("{waiting}Left out: {left_out}{after}.\n") } else { waiting }
    }
}
