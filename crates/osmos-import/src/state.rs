//! Whether work is open, and the words in which trackers say so.

use std::time::SystemTime;

use jiff::{Timestamp, civil::DateTime, tz::Offset};

use crate::error::quoted;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Open,
    Done,
    /// Marked as blocked. It is open if the file has its blocker, and otherwise held back.
    Blocked,
    /// Not to be started, for this reason. What waits for it can't start either.
    Held(String),
    /// Not work, or not wanted any more, for this reason. Nothing waits for it.
    Dropped(String),
}

impl State {
    /// Reads a tracker's status. A status that we don't know may mean "not yet", so it holds the work back.
    pub(crate) fn from_status(status: &str) -> Self {
        Self::from_known_status(status)
            .unwrap_or_else(|| Self::Held(format!("its status, {}, is unknown", quoted(status))))
    }

    pub(crate) fn from_known_status(status: &str) -> Option<Self> {
        let status = words(status);
        match status.as_str() {
            "" | "open" | "opened" | "reopened" | "new" | "todo" | "to do" | "pending" | "ready"
            | "backlog" | "not started" | "in progress" | "doing" | "wip" | "started" | "active"
            | "hooked" => Some(Self::Open),
            "closed" | "done" | "complete" | "completed" | "merged" | "resolved" | "fixed" | "tombstone"
            | "archived" => Some(Self::Done),
            "cancelled" | "canceled" => Some(Self::Dropped("it is cancelled".into())),
            "review" | "in review" => Some(Self::Held("it is in review".into())),
            "draft" => Some(Self::Held("it is a draft".into())),
            _ => Self::from_holding_words(&status),
        }
    }

    /// Reads a label, a tag or a heading. Most say nothing about whether work may start.
    pub(crate) fn from_label(label: &str) -> Option<Self> {
        let label = words(label);
        let scopes = ["status ", "state ", "workflow ", "lifecycle ", "s "];
        let unscoped = scopes.iter().find_map(|scope| label.strip_prefix(scope));
        Self::from_holding_words(unscoped.unwrap_or(&label))
    }

    fn from_holding_words(words: &str) -> Option<Self> {
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| words.starts_with(start));
        let marked = || format!("it is marked {}", quoted(words));
        match words {
            "blocked" => Some(Self::Blocked),
            "deferred" => Some(Self::Held("it is deferred".into())),
            "on hold" | "onhold" | "hold" | "paused" | "postponed" | "parked" | "icebox" | "someday"
            | "someday maybe" | "waiting" | "not ready" | "needs info" | "needs more info"
            | "do not start" => Some(Self::Held(marked())),
            "wontfix" | "wont fix" | "wont do" | "not planned" | "duplicate" | "invalid" => {
                Some(Self::Dropped(marked()))
            }
            _ if starts_with_any(&["blocked by ", "blocked on ", "blocked upstream", "blocked external"]) => {
                Some(Self::Blocked)
            }
            _ if starts_with_any(&["waiting for ", "waiting on ", "awaiting "]) => Some(Self::Held(marked())),
            _ => None,
        }
    }

    /// Holds work back until `date`. A date with no time zone is in UTC.
    pub(crate) fn deferred_until(date: &str, now: SystemTime) -> Option<Self> {
        let in_utc = || Offset::UTC.to_timestamp(date.parse::<DateTime>().ok()?).ok();
        let until = date.parse::<Timestamp>().ok().or_else(in_utc);
        let has_passed = until.zip(Timestamp::try_from(now).ok()).is_some_and(|(until, now)| until <= now);
        (!has_passed).then(|| Self::Held(format!("it is deferred until {}", quoted(date))))
    }

    /// Whether the work is still to be done, so that other work can wait for it.
    pub(crate) fn is_unfinished(&self) -> bool {
        match self {
            Self::Open | Self::Blocked | Self::Held(_) => true,
            Self::Done | Self::Dropped(_) => false,
        }
    }

    /// Takes on `other`, unless this state already keeps the work off the board.
    pub(crate) fn restrict(&mut self, other: Option<Self>) {
        if let Some(other) = other
            && other != Self::Open
            && matches!(self, Self::Open | Self::Blocked)
        {
            *self = other;
        }
    }
}

/// Lower-case words with one space between them: `Won't_Fix!` gives `wont fix`.
fn words(text: &str) -> String {
    let text = text.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join(" ")
}
