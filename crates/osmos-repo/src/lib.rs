//! The git side of Osmos: checkouts, the team's check, worktrees and the merge queue.
//!
//! It runs where the work is, never in a server, and changes no checkout that it didn't make.
//!
//! This crate is internal. Its Rust API may change in any release.

mod checkout;
mod command;
mod finish;
mod flaw;
mod git;
mod lock;
mod merge;
mod pre_commit;
mod queue;
mod secrets;
mod unmerged;
mod worktree;

use std::path::{Path, PathBuf};

use osmos_client::variable;
use osmos_model::{
    Refusal,
    team::{Repo, Team},
};

pub use self::{
    checkout::Checkout,
    command::{Job, ProcessGroup},
    finish::{Finished, repaired_commit},
    flaw::Flaw,
    git::git,
    lock::{lock, lock_file, private_folder},
    merge::subject,
    pre_commit::OWN_COMMIT,
    secrets::{BLANK, Secrets, redact},
    worktree::Worktree,
};

pub type Result<T = ()> = std::result::Result<T, Refusal>;

const RUN_BRANCH: &str = "osmos/work";

/// A checkout, and how the team checks and merges the work in it.
#[derive(Clone)]
pub struct Workshop {
    pub checkout: Checkout,
    pub rules: Repo,
    /// The secrets in this process's environment. A command gets only those that it lists.
    pub secrets: Secrets,
}

impl Workshop {
    pub fn new(checkout: Checkout, team: &Team) -> Self {
        Self { checkout, rules: team.repo.clone(), secrets: Secrets::of_team(team) }
    }

    /// For a run, whose work always has a branch to go to.
    pub fn for_run(folder: &Path, team: &Team) -> Self {
        let mut workshop = Self::new(Checkout::of(folder), team);
        workshop.rules.branch.get_or_insert(RUN_BRANCH.into());
        workshop
    }
}

/// Where Osmos keeps what belongs to the user and to no repository.
pub fn state_home() -> PathBuf {
    let usual = || std::env::home_dir().unwrap_or_else(std::env::temp_dir).join(".local/state");
    variable("XDG_STATE_HOME").map_or_else(usual, PathBuf::from).join("osmos")
}
