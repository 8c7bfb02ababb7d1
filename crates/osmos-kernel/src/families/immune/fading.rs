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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_halves_from_the_time_that_it_was_added() {
        let start = Timestamp::default();
        let mut fading = Fading::default();
        fading.add(8.0, start, 10.0);
        assert_eq!(fading.add(2.0, start.plus_s(10), 10.0), 6.0);
        assert_eq!(fading.at(start.plus_s(30), 10.0), 1.5);
    }
}
