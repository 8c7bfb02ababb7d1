//! An amount that decays exponentially.

use osmos_model::Timestamp;

#[derive(Clone, Copy, Default)]
pub(super) struct Fading {
    amount: f64,
    since: Timestamp,
}

impl Fading {
    pub(super) fn at(self, now: Timestamp, half_life_s: f64) -> f64 {
        let elapsed_s = now.ms_since(self.since) as f64 / 1000.0;
        self.amount * (-elapsed_s / half_life_s).exp2()
    }

    /// Returns the new amount.
    pub(super) fn add(&mut self, amount: f64, now: Timestamp, half_life_s: f64) -> f64 {
        *self = Self { amount: self.at(now, half_life_s) + amount, since: now };
        self.amount
    }

    /// When it was last added to.
    pub(super) fn since(self) -> Timestamp {
        self.since
    }
}
