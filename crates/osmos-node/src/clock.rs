//! The clocks that a node reads for its kernels.

use std::{
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use osmos_kernel::Reading;
use osmos_model::Timestamp;
use tokio::time::Instant;

/// A reservation follows the wall clock, so a jump of that is looked for at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Clock {
    System,
    /// Never moves, so that a slow model changes nothing that its team is shown.
    Still(Timestamp),
    /// Whatever this says. Like the system's, its wall time may jump.
    Given(fn() -> Reading),
    /// Follows the runtime's time, which a test or a simulation can pause and move.
    Virtual {
        origin: Timestamp,
        at: Instant,
    },
}

impl Clock {
    pub fn starting_at(origin: Timestamp) -> Self {
        Self::Virtual { origin, at: Instant::now() }
    }

    pub fn read(self) -> Reading {
        static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
        match self {
            Self::System => {
                let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
                Reading {
                    wall: Timestamp::default().plus_ms(millis(since_1970)),
                    uptime_ms: millis(START.elapsed()),
                }
            }
            Self::Virtual { origin, at } => {
                let uptime_ms = millis(at.elapsed());
                Reading { wall: origin.plus_ms(uptime_ms), uptime_ms }
            }
            Self::Still(wall) => Reading { wall, uptime_ms: 0 },
            Self::Given(read) => read(),
        }
    }

    pub fn wall(self) -> Timestamp {
        self.read().wall
    }

    /// May return early.
    pub(crate) async fn sleep(self, wait: Duration) {
        let may_jump = matches!(self, Self::System | Self::Given(_));
        tokio::time::sleep(if may_jump { wait.min(LONGEST_SLEEP) } else { wait }).await;
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
