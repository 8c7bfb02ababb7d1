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
