//! Which of the reader's unread mail a brief shows, passes, or only names because it belongs to other work.

use std::collections::BTreeSet;

use osmos_kernel::families::tasks::Tasks;
use osmos_model::{Kind, Seq, record::Rank};

use super::{Briefing, CHUNK, item::Item, sheet::Section};

#[derive(Default)]
pub(super) struct SortedMail<'a> {
    pub(super) to_show: Vec<(Section, &'a Item)>,
    /// It is delivered without being shown. What names the reader in `to` is never passed.
    pub(super) passed: Vec<Seq>,
    pub(super) for_other_work: Vec<Seq>,
    /// Those of that which count as delivered. The rest stays unread.
    pub(super) announced: Vec<Seq>,
}

impl Briefing<'_> {
    /// Asks for more mail, unless what has been fetched would fill the budget.
    pub(super) fn plan_mail(&mut self) {
        let mailbox = &self.reader.kernel.state.mail;
        let me = self.reader.name();
        while self.queue.is_empty() && self.mail.len() < mailbox.unread_count(me) && !self.is_full_of_mail() {
            let more =
                Vec::from_iter(mailbox.unread(me).skip(self.mail.len()).take(CHUNK.max(self.mail.len())));
            let wanted = more.iter().map(|(_, seq)| *seq).filter(|seq| !self.is_a_task_for_later(*seq));
            self.queue = wanted.collect();
            self.mail.extend(more);
        }
    }

    pub(super) fn sort_mail(&self) -> SortedMail<'_> {
        let mut sorted = SortedMail::default();
        let mut prints = BTreeSet::new();
        for (rank, seq) in &self.mail {
            let item = self.items.get(seq);
            if self.is_a_task_for_later(*seq) || item.is_some_and(|item| self.is_for_other_work(*rank, item))
            {
                // A queue of delegations would fill the mailbox, and each is offered anew when the reader is free.
                if !self.focus.is_named && item.is_none_or(|item| item.kind == Kind::Delegate) {
                    sorted.announced.push(*seq);
                }
                sorted.for_other_work.push(*seq);
                continue;
            }
            let mut is_news = |item: &Item| {
                !self.is_stale(item)
                    && item.print.is_none_or(|print| prints.insert((item.from.clone(), print)))
            };
            let section = match rank {
                Rank::Urgent => Section::Urgent,
                Rank::Addressed => Section::Mail,
                Rank::News => Section::News,
            };
            match item.filter(|item| is_news(item) || item.is_addressed) {
                Some(item) => sorted.to_show.push((section, item)),
                None => sorted.passed.push(*seq),
            }
        }
        sorted
    }

    pub(super) fn is_mail(&self, seq: Seq) -> bool {
        self.reader.kernel.state.mail.is_unread(self.reader.name(), seq)
    }

    fn is_full_of_mail(&self) -> bool {
        let mut tokens = 0;
        self.sort_mail().to_show.iter().any(|(_, item)| {
            tokens += item.tokens_up_to(self.budget);
            tokens > self.budget
        })
    }

    fn is_a_task_for_later(&self, seq: Seq) -> bool {
        self.keeps_to_its_work() && !self.admits_task(seq)
    }

    /// Whatever else a teammate says to the reader is meant for it, in whichever task. So is what is urgent or must be
    /// replied to, unless the request names its work and so shows that the reader has other briefs for that.
    fn is_for_other_work(&self, rank: Rank, item: &Item) -> bool {
        if !self.keeps_to_its_work() || self.admits(item) {
            return false;
        }
        let root = item.belonging.root.and_then(|root| self.reader.kernel.state.get::<Tasks>().get(root));
        let me = Some(self.reader.name());
        let is_on_its_other_task =
            root.is_some_and(|task| task.assignee.as_ref() == me || task.holder() == me);
        let cannot_wait = rank != Rank::Addressed || self.is_owed(item.seq);
        (item.is_of_a_task() || item.belonging.thread.is_some() || is_on_its_other_task)
            && (self.focus.is_named || !cannot_wait)
    }
}
