//! What an event is worth to a reader: the weights, and how they add up.
//!
//! The best match for the words of the reader's work is worth 1, and the other weights are on that scale. Those of
//! [`Relevance`] were tuned on half of three real logs' questions. `docs/benchmarks.md` reports the other half.

/// Ties. An event with one of the first four comes before all that have none.
const ADDRESSED: f64 = 1.0;
const RESOURCE: f64 = 1.0;
const RELIED_ON: f64 = 0.9;
const LINEAGE: f64 = 0.8;
const SUBSCRIPTION: f64 = 0.7;

/// A match is *telling* if its words are together half as rare as a word that no other event has.
pub(super) const TELLING_RARITY: f64 = 0.5;

/// A question and its answer seldom share words, so each of the best matches lends this much to its neighbours.
pub(super) const LENT: f64 = 0.3;
pub(super) const LENDERS: usize = 32;
/// What is lent halves with each so many bytes between the two. Short remarks run on, and long reports stand alone.
pub(super) const LENT_HALVES_IN_BYTES: f64 = 300.0;
/// On each side.
pub(super) const NEIGHBOURS: usize = 12;

pub(super) const RECENT: Fading = Fading { newest: 0.3, quarter_after: 20.0 };
/// For what was said by an agent whom the work names.
pub(super) const NAMED_SENDER: Fading = Fading { newest: 1.0, quarter_after: 2.0 };
/// All else that such an agent said counts this many times.
const NAMED_SENDER_FACTOR: f64 = 1.5;
/// In a fresh brief, for what the reader posted or was sent.
pub(super) const OWN: Fading = Fading { newest: 0.3, quarter_after: 4.0 };
/// For the rest of the work's thread.
pub(super) const THREAD: Fading = Fading { newest: 0.5, quarter_after: 20.0 };

/// About what a line's heading costs.
pub(super) const HEAD_BYTES: f64 = 24.0;
const TOKEN_BYTES: f64 = 4.0;

/// A weight that falls with the square of how many events of the same sort are newer.
#[derive(Clone, Copy)]
pub(super) struct Fading {
    newest: f64,
    /// With so many newer ones, a quarter of it is left.
    quarter_after: f64,
}

/// What connects an event to its reader.
#[derive(Clone, Copy, Default)]
pub(super) struct Ties {
    /// It names the reader, whose mailbox had no room for it.
    pub(super) addressed: bool,
    pub(super) resource: bool,
    /// It supersedes a claim that the reader has read.
    pub(super) relied_on: bool,
    pub(super) lineage: bool,
    pub(super) subscription: bool,
}

/// What the indexes say for an event.
#[derive(Clone, Copy, Default)]
pub(super) struct Relevance {
    pub(super) wording: f64,
    pub(super) is_telling: bool,
    pub(super) nearby: f64,
    pub(super) recency: f64,
    pub(super) sender: f64,
    pub(super) is_from_a_named_sender: bool,
    pub(super) own: f64,
    pub(super) thread: f64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Worth {
    pub(super) ties: Ties,
    pub(super) relevance: Relevance,
}

impl Fading {
    pub(super) fn with_newer(self, newer: usize) -> f64 {
        self.newest / (1.0 + newer as f64 / self.quarter_after).powi(2)
    }
}

impl Ties {
    pub(super) fn come_first(self) -> bool {
        self.addressed || self.resource || self.relied_on || self.lineage
    }

    fn parts(self) -> [(&'static str, f64); 5] {
        let weight = |is_tied, weight| if is_tied { weight } else { 0.0 };
        [
            ("addressed", weight(self.addressed, ADDRESSED)),
            ("resource", weight(self.resource, RESOURCE)),
            ("relied_on", weight(self.relied_on, RELIED_ON)),
            ("lineage", weight(self.lineage, LINEAGE)),
            ("subscription", weight(self.subscription, SUBSCRIPTION)),
        ]
    }
}

impl Worth {
    /// Whether the event concerns the reader in particular, beyond being readable and recent.
    pub(super) fn concerns_the_reader(&self) -> bool {
        self.ties.come_first() || self.ties.subscription || self.relevance.is_telling
    }

    /// Each reason for its value.
    pub(super) fn parts(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let it = &self.relevance;
        let factor = if it.is_from_a_named_sender { NAMED_SENDER_FACTOR } else { 1.0 };
        let relevance = [
            ("wording", it.wording * factor),
            ("nearby", it.nearby * factor),
            ("recency", it.recency * factor),
            ("sender", it.sender),
            ("own", it.own),
            ("thread", it.thread),
        ];
        self.ties.parts().into_iter().chain(relevance)
    }

    pub(super) fn value(&self) -> f64 {
        self.parts().map(|(_, part)| part).sum()
    }

    /// What events are ranked by. The root keeps a short line from outranking a longer one that matters much more.
    pub(super) fn for_size(&self, tokens: usize) -> f64 {
        self.value() / (tokens as f64).sqrt()
    }
}

/// About how many tokens the line of an event takes, if it has so many bytes of text.
pub(super) fn estimated_tokens(text_bytes: f64) -> usize {
    ((text_bytes + HEAD_BYTES) / TOKEN_BYTES) as usize
}
