//! Explains a brief to the admin: which gate or score let an event in, or kept it out.

use osmos_kernel::{
    Logged,
    core::{Heading, View},
};
use osmos_model::api::Why;

use super::{Briefing, compose::Packed, focus::Score};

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
        let Packed { sheet, scores, .. } = self.pack();
        let item = self.items.get(&seq);
        let shown = sheet.shown().get(&seq);
        let was_mail = logged.core.mail.iter().any(|(agent, _)| agent == me);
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
        let unranked = item.map(|item| {
            Score::of(
                item,
                &self.matches(),
                0,
                self.reader.kernel.wall(self.now),
                self.ambient(),
                self.focus.is_busy(),
            )
        });
        let score =
            scores.get(&seq).map(|(_, score)| score).or(unranked.as_ref()).into_iter().flat_map(|score| {
                let parts = score.parts.iter().map(|(name, worth)| (*name, *worth));
                parts.chain([("age", score.age), ("value", score.value().min(1.0))])
            });
        let score = score.map(|(name, worth)| (name.to_owned(), (worth * 100.0).round() / 100.0)).collect();
        Why { readable, gate, shown: shown.is_some(), verdict: verdict.to_owned(), score }
    }
}
