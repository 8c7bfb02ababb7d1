//! A coding agent's worktree.

use std::time::Duration;

use osmos_client::Result;
use osmos_coding::Loan;
use osmos_repo::Worktree;

use crate::pauses::Pauses;

pub(crate) struct Desk {
    pub(crate) worktree: Worktree,
    pauses: std::sync::Mutex<Pauses>,
    pub(crate) loan: Loan,
}

impl Desk {
    pub(crate) async fn new(
        workshop: &osmos_repo::Workshop,
        name: &osmos_model::AgentName,
        client: &osmos_client::Client,
    ) -> Result<Self> {
        let worktree = workshop.worktree(name).await?;
        Ok(Self {
            loan: Loan::new(&worktree.workshop.checkout, name, client)?,
            pauses: Pauses::for_a_quota().into(),
            worktree,
        })
    }

    /// Returns the pause to take now. Each in a row is longer than the last.
    pub(crate) fn next_pause(&self, is_paused: bool) -> Duration {
        let mut pauses = self.pauses.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let pause = pauses.next();
        if !is_paused {
            *pauses = Pauses::for_a_quota();
        }
        pause
    }
}
