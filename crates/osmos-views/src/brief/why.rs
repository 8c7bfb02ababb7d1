//! Explains a brief to the admin: which gate or score let an event in, or kept it out.

use osmos_kernel::{
    Logged,
    core::{Heading, View},
};
use osmos_model::api::Why;

use super::{Briefing, compose::Packed};

impl Briefing<'_> {
    /// Why this brief shows an event, or doesn't.
    pub fn explain(&mut self, logged: &Logged) -> Why {
        let seq = logged.event.seq;
        let me = self.reader.name();
        let (readable, gate) = match self.reader.viewer.view(&Heading::of(logged)) {
            View::Whole(cause) => (true, cause.to_owned()),
            View::Hidden(cause) => (false, cause.to_owned()),
            View::Fields(paths) => {
                (true, format!("an [[allow]] rule reads only these fields: {}", paths.join(", ")))
            }
        };
        self.offer(logged);
        let Packed { sheet, .. } = self.pack();
        let item = self.items.get(&seq);
        let shown = sheet.shown().get(&seq);
        let was_mail = logged.core.mail.iter().any(|(agent, _)| agent == me);
        let is_unread = self.reader.kernel.state.mail.is_unread(me, seq);
        let worth = item.map(|item| self.worth_of(item));
        let verdict = match (shown, self.gathered.usable.get(&seq)) {
            _ if !readable => "the gate keeps it out",
            (Some(_), _) if is_unread => "it is unread mail, which comes first",
            (Some(_), _) if self.ready.contains(&seq) => "it is a task that this agent may take now",
            (Some(true), _) => "its value justifies its tokens",
            (Some(false), _) => "its value justifies part of its tokens, so it is cut",
            _ if logged.event.from == *me => "deltas leave out an agent's own events",
            _ if !self.reader.could_be_briefed(&Heading::of(logged)) => "briefs never show this type",
            _ if was_mail && !is_unread => "it was mail, and is acknowledged",
            _ if item.is_some_and(|item| self.is_stale(item)) => {
                "it is no longer live, or it or a repeat of it has been read"
            }
            (_, None)
                if item.is_some_and(|item| !self.admits(item))
                    && (!is_unread || self.keeps_to_its_work()) =>
            {
                "it belongs to another task or thread than this agent's work"
            }
            _ if is_unread => "it is unread mail, and waits behind other mail",
            (_, Some(_)) => "events with more value for each token took the budget",
            _ if item.is_some_and(|item| item.is_routine) => {
                "it only keeps the books, as of a hold that has ended"
            }
            _ if seq <= self.cursor && !self.fresh => {
                "it is older than the last acknowledged brief, which showed it or counted it as left out"
            }
            _ if worth.is_some_and(|worth| !self.is_due_on_its_ties(seq, &worth)) => {
                "it matches no subscription, and has no tie to this agent's work"
            }
            _ => "events with more value for each token took the budget, or one of them says the same",
        };
        let parts = worth.iter().flat_map(|worth| worth.parts().filter(|(_, part)| *part > 0.0));
        let score = parts.chain(worth.map(|worth| ("value", worth.value())));
        let score = score.map(|(name, worth)| (name.to_owned(), (worth * 100.0).round() / 100.0)).collect();
        Why { readable, gate, shown: shown.is_some(), verdict: verdict.to_owned(), score }
    }
}
