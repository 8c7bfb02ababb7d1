//! A space's two times.
//!
//! *Wall* time is what the machine's clock says. It stamps events, it is in every reply, and a reservation's `start`
//! is given in it. It may jump either way. *Steady* time moves at the pace of the monotonic clock, and never goes
//! back. Leases, rates and every other duration are measured in it, so the state and `now` are in steady time.
//!
//! The *skew* is steady time less wall time. It is 0 until the wall clock jumps, and the next event then records
//! it, so that replay can work out the steady time of every event:
//!
//! | | Wall | Steady | Skew |
//! | --- | --- | --- | --- |
//! | A lease of 5 minutes begins | 09:00 | 09:00 | 0 |
//! | A minute on, the clock is set back by an hour | 08:01 | 09:01 | 1 h |
//! | The lease lapses | 08:05 | 09:05 | 1 h |

use osmos_model::{Seq, Timestamp};

use super::{Context, Kernel};

/// The two clocks are read one after the other, and are slewed, so a smaller difference is no jump.
const JUMP_MS: u64 = 1_000;

/// What a machine's two clocks say at one moment.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub wall: Timestamp,
    /// By the monotonic clock, since any fixed moment in the life of the process.
    pub uptime_ms: u64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Timeline {
    /// The steady time at an uptime of 0.
    origin: Timestamp,
    /// `None` until the kernel is started.
    skew_ms: Option<i64>,
}

impl Kernel {
    /// The steady time.
    pub fn now(&self, reading: Reading) -> Timestamp {
        self.soft.timeline.origin.plus_ms(reading.uptime_ms).max(self.state.time)
    }

    /// Returns the steady time, and takes note if the wall clock has jumped.
    pub fn read_clocks(&mut self, reading: Reading) -> Timestamp {
        let now = self.now(reading);
        let skew_ms = now.ms_after(reading.wall);
        let jump_ms = skew_ms - self.skew_ms();
        if jump_ms.unsigned_abs() > JUMP_MS {
            self.soft.timeline.skew_ms = Some(skew_ms);
            self.soft.timers.follow_wall_clock(jump_ms);
        }
        now
    }

    /// The wall time at a steady one.
    pub fn wall(&self, steady: Timestamp) -> Timestamp {
        steady.shifted(-self.skew_ms())
    }

    /// The wall time at which the lease or the window of `subject` ends.
    pub(crate) fn until(&self, subject: Seq) -> Option<Timestamp> {
        self.soft.timers.until(subject).map(|steady| self.wall(steady))
    }

    pub(crate) fn skew_ms(&self) -> i64 {
        self.soft.timeline.skew_ms.unwrap_or(self.state.skew_ms)
    }

    /// Only the wall clock tells how long the space was stopped. If that has gone back, no time has passed.
    pub(crate) fn timeline_from(&self, reading: Reading) -> Timeline {
        let now = reading.wall.shifted(self.state.skew_ms).max(self.state.time);
        let origin = now.shifted(0_i64.saturating_sub_unsigned(reading.uptime_ms));
        let has_jumped = now.ms_after(reading.wall).abs_diff(self.state.skew_ms) > JUMP_MS;
        let skew_ms = if has_jumped { now.ms_after(reading.wall) } else { self.state.skew_ms };
        Timeline { origin, skew_ms: Some(skew_ms) }
    }
}

impl Context<'_> {
    pub(crate) fn wall_now(&self) -> Timestamp {
        self.kernel.wall(self.now)
    }
}
