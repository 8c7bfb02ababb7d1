//! What waits for each agent, and how far it has read.

use imbl::{OrdMap, OrdSet};
use osmos_model::{AgentName, Seq, medium::Ack, record::Rank};
use serde::{Deserialize, Serialize};

use super::Logged;

const RANKS: [Rank; 3] = [Rank::Urgent, Rank::Addressed, Rank::News];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Mail(OrdMap<AgentName, Mailbox>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Mailbox {
    unread: OrdSet<(Rank, Seq)>,
    /// Unaddressed events up to here have been shown or counted.
    cursor: Seq,
}

impl Mail {
    /// The most urgent first, then the oldest.
    pub fn unread(&self, agent: &AgentName) -> impl Iterator<Item = (Rank, Seq)> + use<'_> {
        self.0.get(agent).into_iter().flat_map(|mailbox| &mailbox.unread).copied()
    }

    pub fn unread_count(&self, agent: &AgentName) -> usize {
        self.0.get(agent).map_or(0, |mailbox| mailbox.unread.len())
    }

    pub fn is_unread(&self, agent: &AgentName, seq: Seq) -> bool {
        self.0
            .get(agent)
            .is_some_and(|mailbox| RANKS.iter().any(|rank| mailbox.unread.contains(&(*rank, seq))))
    }

    pub fn cursor(&self, agent: &AgentName) -> Seq {
        self.0.get(agent).map_or(Seq(0), |mailbox| mailbox.cursor)
    }

    pub(crate) fn deliver(&mut self, logged: &Logged) {
        for (agent, rank) in &logged.core.mail {
            self.0.entry(agent.clone()).or_default().unread.insert((*rank, logged.event.seq));
        }
    }

    pub(crate) fn would_change(&self, agent: &AgentName, ack: &Ack) -> bool {
        ack.cursor.is_some_and(|cursor| cursor > self.cursor(agent))
            || ack.shown.iter().chain(&ack.passed).any(|seq| self.is_unread(agent, *seq))
    }

    pub(crate) fn acknowledge(&mut self, agent: &AgentName, ack: &Ack) {
        let mailbox = self.0.entry(agent.clone()).or_default();
        mailbox.cursor = mailbox.cursor.max(ack.cursor.unwrap_or_default());
        for seq in ack.shown.iter().chain(&ack.passed) {
            for rank in RANKS.iter() {
                mailbox.unread.remove(&(*rank, *seq));
            }
        }
    }

    pub(crate) fn remove(&mut self, agent: &AgentName) {
        self.0.remove(agent);
    }
}
