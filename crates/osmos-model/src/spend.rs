//! Tokens and money, added up.

use serde::{Deserialize, Serialize};

use crate::{body, text::grouped};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spend {
    pub tokens: u64,
    pub cost: f64,
}

impl Spend {
    pub fn of(usage: &body::Usage) -> Self {
        Self { tokens: usage.total_tokens(), cost: usage.cost.unwrap_or(0.0) }
    }

    pub fn add(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        // JSON has no infinity, so a sum must stay finite to be stored.
        self.cost = (self.cost + more.cost).min(1e15);
    }

    /// The budget that it has passed, in words.
    pub fn passes(self, (tokens, cost): (Option<u64>, Option<f64>)) -> Option<String> {
        let tokens =
            tokens.filter(|most| self.tokens > *most).map(|most| format!("{} tokens", grouped(most)));
        tokens.or_else(|| cost.filter(|most| self.cost > *most).map(|most| format!("a cost of {most}")))
    }
}

/// With two decimals, or as many more as show two of its digits: `12.50`, `0.0040`.
pub fn money(cost: f64) -> String {
    let decimals = if cost > 0.0 { (1.0 - cost.log10().floor()).clamp(2.0, 12.0) } else { 2.0 };
    format!("{cost:.*}", decimals as usize)
}

#[test]
fn a_small_cost_does_not_read_as_nothing() {
    assert_eq!([0.0, 0.004, 0.031, 0.31, 1250.0].map(money), ["0.00", "0.0040", "0.031", "0.31", "1250.00"]);
}
