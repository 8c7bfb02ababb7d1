//! How long the runner waits between tries at what it never gives up on.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Pauses that double, up to the longest, and have no end.
pub(crate) struct Pauses(ExponentialBackoff);

impl Pauses {
    pub(crate) fn between(first: Duration, longest: Duration) -> Self {
        Self(
            ExponentialBuilder::new()
                .with_min_delay(first)
                .with_max_delay(longest)
                .without_max_times()
                .build(),
        )
    }

    /// After a crash or an outage.
    pub(crate) fn after_trouble() -> Self {
        Self::between(Duration::from_secs(1), Duration::from_secs(60))
    }

    /// While a coding agent's provider is down, or its quota is spent.
    pub(crate) fn for_a_quota() -> Self {
        Self::between(Duration::from_secs(2), Duration::from_secs(15 * 60))
    }

    pub(crate) fn next(&mut self) -> Duration {
        self.0.next().unwrap_or(Duration::MAX)
    }
}
