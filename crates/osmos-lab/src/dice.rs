//! Seeded chance, the same on every machine and in every release.

use rand_xoshiro::{
    SplitMix64,
    rand_core::{RngCore, SeedableRng},
};

pub struct Dice(SplitMix64);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed))
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        // A double holds 53 random bits.
        let bits = self.0.next_u64() >> 11;
        low + (high - low) * bits as f64 / (1_u64 << 53) as f64
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.between(0.0, count as f64) as usize
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.between(0.0, 1.0) < probability
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Recorded experiments and the published figures rely on this.
    #[test]
    fn a_seed_always_gives_the_same_throws() {
        let mut dice = Dice::new(0);
        assert_eq!([(); 3].map(|()| dice.below(1_000)), [883, 431, 26]);
    }
}
