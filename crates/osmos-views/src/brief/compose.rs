//! Packs the gathered events into the budget, in order of priority.

use std::collections::BTreeSet;

use osmos_kernel::families::{claims::Claims, halts::Halts, tasks::Tasks};
use osmos_model::{
    Seq,
    api::Brief,
    limits,
    medium::Ack,
    text::{json_bytes, listed},
};

use super::{
    Briefing,
    item::Item,
    mail::SortedMail,
    rest::LEAST_TOKENS,
    sheet::{Section, Sheet},
};

/// How many seqs of the mail for other work are listed.
const LISTED_SEQS: usize = 4;
/// Mail is shown with at least 200 characters of its text, or it waits. The rest covers a field's name.
const MAIL_CHARS: usize = 220;

/// A sheet, and what went into it.
pub(super) struct Packed {
    pub(super) sheet: Sheet,
    /// Mail that is delivered without being shown.
    passed: Vec<Seq>,
    /// How much mail is left for the next brief.
    waiting: usize,
    for_other_work: Vec<Seq>,
    announced: Vec<Seq>,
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
        let Packed { sheet, mut passed, waiting, for_other_work, announced, reached_rest, wakes } =
            self.pack();
        let (mut text, events) = sheet.render();
        let shown =
            || sheet.shown().iter().filter_map(|(seq, is_whole)| Some((self.items.get(seq)?, *is_whole)));
        let is_left = |seq: &Seq| !sheet.shown().contains_key(seq);
        let counted = self.news.len() - shown().filter(|(item, _)| item.is_counted).count() as u64;
        let left_out = counted + (passed.len() + self.still_standing().filter(is_left).count()) as u64;
        let footer = self.footer(waiting, &for_other_work, left_out);
        passed.extend(announced);
        text += &footer;
        let tokens = sheet.tokens() + osmos_tokens::count(&footer);
        debug_assert_eq!(tokens, osmos_tokens::count(&text), "{text}");

        let head = self.reader.kernel.head();
        let has_news =
            !self.news.is_empty() || (!self.fresh && shown().any(|(item, _)| !self.is_mail(item.seq)));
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
            omitted: left_out + (waiting + for_other_work.len()) as u64,
            wakes,
            receipt: self.reader.receipt(&ack),
        }
    }

    /// Whether a wait for news ends with `brief`. A quiet one sleeps through talk that doesn't concern it.
    pub fn ends_wait(&self, brief: &Brief, quiet: bool) -> bool {
        let has_news = if self.fresh {
            !self.news.is_empty() || self.mail.len() > self.sort_mail().for_other_work.len()
        } else {
            !brief.events.is_empty()
        };
        brief.wakes || (has_news && !quiet && !self.only_mail)
    }

    pub(super) fn pack(&self) -> Packed {
        let SortedMail { to_show: mail, passed, for_other_work, announced } = self.sort_mail();
        let unread = self.reader.kernel.state.mail.unread_count(self.reader.name()) - for_other_work.len();
        let at_most = self.news.len() + (passed.len() + self.still_standing().count()) as u64;
        let footer = osmos_tokens::count(&self.footer(unread.saturating_sub(1), &for_other_work, at_most));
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

        let before = sheet.shown().len();
        if waiting == 0 {
            if !self.fresh {
                self.put_context(&mut sheet, true);
            }
            self.put_ready(&mut sheet);
            self.put_rest(&mut sheet);
        }
        let has_rest = !self.ready.is_empty() || !self.gathered.usable.is_empty();
        // An agent that holds nothing is offered each ready task only once.
        let withholds_a_task = self.unplanned.iter().any(|seq| self.is_newly_offered(*seq))
            && self.focus.is_named
            && self.holds_no_task();
        let reached_rest = !withholds_a_task
            && waiting == 0
            && (shown_mail.is_empty() || !has_rest || sheet.shown().len() > before);
        wakes |= self.has_new_task() || self.gathered.usable.keys().any(|seq| self.stirs(&self.items[seq]));
        Packed { sheet, passed, waiting, for_other_work, announced, reached_rest, wakes }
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

    /// Whether an unaddressed event is reason enough to give an idle agent a turn.
    fn stirs(&self, item: &Item) -> bool {
        let ties = &item.ties;
        item.is_counted
            && !item.is_pleasantry
            && (item.is_addressed || ties.subscription || ties.resource || ties.relied_on)
    }

    fn has_new_task(&self) -> bool {
        self.ready.iter().any(|seq| self.is_newly_offered(*seq))
    }

    fn is_newly_offered(&self, task: Seq) -> bool {
        let state = &self.reader.kernel.state;
        let tasks = state.get::<Tasks>();
        let offered_anew = tasks.freed_at(self.reader.name()).max(state.get::<Halts>().resumed);
        tasks.ready_since(task).max(offered_anew) > self.cursor
    }

    fn holds_no_task(&self) -> bool {
        self.reader.kernel.state.get::<Tasks>().held_by(self.reader.name()).next().is_none()
    }

    /// For a fresh brief: what is not new, and still stands. It is counted too if it doesn't fit.
    fn still_standing(&self) -> impl Iterator<Item = Seq> {
        let claims = self.reader.kernel.state.get::<Claims>();
        let is_live =
            |seq: &&Seq| claims.get(**seq, self.now).is_some_and(|claim| claim.from != *self.reader.name());
        let is_due = |(section, seq): &&(Section, Seq)| {
            self.items.get(seq).is_some_and(|item| self.is_due(*section, item))
        };
        let mut standing = BTreeSet::<Seq>::new();
        if self.fresh {
            standing.extend(self.ranking.worths.keys().filter(is_live));
            standing.extend(self.context.iter().filter(is_due).map(|(_, seq)| seq));
            standing.extend(&self.ready);
        }
        standing.extend(&self.unplanned);
        standing.into_iter().filter(|seq| !self.news.contains(seq.0) && !self.is_mail(*seq))
    }

    fn footer(&self, waiting: usize, for_other_work: &[Seq], left_out: u64) -> String {
        let mut footer = String::new();
        if waiting > 0 {
            footer += &format!("Waiting for you: {waiting} more.\n");
        }
        if !for_other_work.is_empty() {
            let (named, others) = for_other_work.split_at(for_other_work.len().min(LISTED_SEQS));
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            footer += &format!("Sent to you for other work: {}{more}.\n", listed(named));
        }
        if left_out > 0 {
            let after = if self.cursor.0 > 0 && !self.fresh {
                format!(", after {}", self.cursor)
            } else {
                String::new()
            };
            footer += &format!("Left out: {left_out}{after}.\n");
        }
        footer
    }
}
