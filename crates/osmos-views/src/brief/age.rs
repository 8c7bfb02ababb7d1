//! How long ago an event was posted, in steps so coarse that a brief's text seldom changes between two calls.

use std::fmt;

use osmos_model::{Timestamp, text::counted};

const MINUTE_S: u64 = 60;
const HOUR_S: u64 = 60 * MINUTE_S;
const DAY_S: u64 = 24 * HOUR_S;

/// Each unit, with the numbers of it that are steps.
const UNITS: [(&str, u64, &[u64]); 6] = [
    ("minute", MINUTE_S, &[2, 5, 15, 30]),
    ("hour", HOUR_S, &[1, 2, 4, 8, 16]),
    ("day", DAY_S, &[1, 2, 4]),
    ("week", 7 * DAY_S, &[1, 2]),
    ("month", 30 * DAY_S, &[1, 2, 4, 8]),
    ("year", 365 * DAY_S, &[1, 2, 4]),
];

/// The last step that an event has passed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Age {
    seconds: u64,
    number: u64,
    unit: &'static str,
}

impl Age {
    /// `None` for an event that is too new to have one.
    pub(super) fn of(time: Timestamp, now: Timestamp) -> Option<Self> {
        let steps = UNITS.iter().flat_map(|(unit, unit_s, numbers)| {
            numbers.iter().map(move |number| Self { seconds: number * unit_s, number: *number, unit })
        });
        steps.take_while(|step| step.seconds <= now.ms_since(time) / 1000).last()
    }
}

impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "over {} ago", counted(self.number as usize, self.unit))
    }
}
