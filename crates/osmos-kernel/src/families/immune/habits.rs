//! One agent's usual rate, sizes and partners, as moving averages, and how its latest event departs from them.

use std::collections::BTreeSet;

use osmos_model::Timestamp;

use super::fading::Fading;

/// An agent's usual behaviour is what it does first, for this many events and at least this long.
const TRAINING_EVENTS: u32 = 12;
const TRAINING_S: u64 = 120;
const RATE_HALF_LIFE_S: f64 = 20.0;
/// The most that one event moves the usual rate, as a share of the way to the present one.
const RATE_PULL: f64 = 0.1;
/// Added to each size, so that the logarithms of very short events don't vary wildly.
const SIZE_FLOOR_BYTES: f64 = 50.0;
/// The weight of the newest event in the recent size, and in the usual one once that is learned.
const RECENT_SIZE_PULL: f64 = 0.3;
const USUAL_SIZE_PULL: f64 = 0.002;
/// Sizes have grown when their logarithm is so many deviations above the usual, and at least about doubled.
const GROWTH_DEVIATIONS: f64 = 1.6;
const LEAST_GROWTH: f64 = 0.8;
const NOVELTY_PULL: f64 = 0.2;
const FAMILIAR_TRAITS: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Habits {
    since: Option<Timestamp>,
    events: u32,
    rate: Fading,
    usual_rate: f64,
    /// These three are of the logarithms of sizes.
    recent_size: f64,
    usual_size: f64,
    size_variance: f64,
    /// Hashes of the types and partners that it has had.
    familiar: BTreeSet<u64>,
    /// The share of its last few events that had a new one.
    novelty: f64,
}

/// How many events an agent has posted in about the last half minute, and how many it has at its usual peak.
pub(super) struct Rate {
    pub(super) recent: f64,
    pub(super) usual: f64,
}

pub(super) struct Drift {
    pub(super) has_grown: bool,
    /// Whether its types and partners keep changing.
    pub(super) is_straying: bool,
}

impl Habits {
    pub(super) fn is_trained(&self, now: Timestamp) -> bool {
        self.events >= TRAINING_EVENTS && self.since.is_some_and(|since| since.plus_s(TRAINING_S) <= now)
    }

    pub(super) fn count(&mut self, weight: f64, now: Timestamp) -> Rate {
        let hours = now.ms_since(self.rate.since()) as f64 / 3_600_000.0;
        let recent = self.rate.add(weight, now, RATE_HALF_LIFE_S);
        if self.is_trained(now) {
            // The average moves with time and not with events, so that a flood can't make itself usual.
            self.usual_rate += (recent - self.usual_rate) * hours.min(RATE_PULL);
        } else {
            self.usual_rate = self.usual_rate.max(recent);
        }
        Rate { recent, usual: self.usual_rate }
    }

    pub(super) fn learn(&mut self, bytes: usize, traits: &[u64], now: Timestamp) -> Drift {
        let is_trained = self.is_trained(now);
        self.events = self.events.saturating_add(1);
        self.since.get_or_insert(now);
        let has_grown = self.learn_size(bytes, is_trained);
        let is_straying = self.learn_traits(traits, is_trained);
        Drift { has_grown: is_trained && has_grown, is_straying }
    }

    fn learn_size(&mut self, bytes: usize, is_trained: bool) -> bool {
        let size = (bytes as f64 + SIZE_FLOOR_BYTES).ln();
        let share = 1.0 / f64::from(self.events);
        self.recent_size += (size - self.recent_size) * share.max(RECENT_SIZE_PULL);
        let growth = self.recent_size.min(size) - self.usual_size;
        let has_grown = growth > (GROWTH_DEVIATIONS * self.size_variance.sqrt()).max(LEAST_GROWTH);

        // The usual size moves very slowly once it is learned, or a slow drift would take it along.
        let pull = if is_trained { USUAL_SIZE_PULL } else { share };
        let gap = size - self.usual_size;
        self.usual_size += gap * pull;
        self.size_variance = (1.0 - pull) * (self.size_variance + pull * gap.powi(2));
        has_grown
    }

    fn learn_traits(&mut self, traits: &[u64], is_trained: bool) -> bool {
        let mut is_new = false;
        for hash in traits {
            is_new |= self.familiar.len() < FAMILIAR_TRAITS && self.familiar.insert(*hash);
        }
        self.novelty += (f64::from(u8::from(is_new && is_trained)) - self.novelty) * NOVELTY_PULL;
        is_new && self.novelty > 0.5
    }
}
