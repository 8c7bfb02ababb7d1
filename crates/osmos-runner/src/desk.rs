//! A coding agent's worktree.

use std::time::Duration;

use osmos_client::Result;
use osmos_coding::Loan;
use osmos_repo::Worktree;

const PAUSES: std::ops::Range<Duration> = Duration::from_secs(2)..Duration::from_secs(15 * 60);

pub(crate) struct Desk {
    pub(crate) worktree: Worktree,
    /// How long its next pause lasts.
    pause: std::sync::Mutex<Duration>,
    pub(crate) loan: Loan,
}

impl Desk {
    pub(crate) async fn new(
        workshop: &osmos_repo::Workshop,
        name: &str,
        client: &osmos_client::Client,
    ) -> Result<Self> {
        let worktree = workshop.worktree(name).await?;
        Ok(Self {
            loan: Loan::new(&worktree.workshop.checkout, client)?,
            pause: PAUSES.start.into(),
            worktree,
        })
    }

    /// Returns the pause to take now. Each in a row is longer than the last.
    pub(crate) fn next_pause(&self, is_paused: bool) -> Duration {
        let mut pause = self.pause.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let next = if is_paused { PAUSES.end.min(*pause * 3) } else { PAUSES.start };
        std::mem::replace(&mut pause, next)
    }
}
