//! The git side of Osmos: checkouts, the team's check, worktrees and the merge queue.
//!
//! It runs where the work is, never in a server, and changes no checkout that it didn't make.
//!
//! This crate is internal. Its Rust API may change in any release.

mod branch;
mod checkout;
mod clash;
mod clean;
mod command;
mod finish;
mod flaw;
mod follow;
mod git;
mod hidden;
mod lines;
mod lock;
mod merge;
mod message;
mod pre_commit;
mod queue;
mod repair;
mod secrets;
mod shared_checkout;
mod take;
mod work;
mod worktree;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use osmos_client::variable;
use osmos_model::{
    Kind, Refusal, Resource,
    team::{Approval, Repo, Team},
};

pub use self::{
    branch::TaskName,
    checkout::Checkout,
    clash::Ours,
    clean::Cleaned,
    command::{Job, ProcessGroup},
    finish::Finished,
    flaw::{Flaw, named},
    git::git,
    lock::{lock, lock_file, private_folder},
    message::subject,
    pre_commit::OWN_COMMIT,
    secrets::{BLANK, Secrets, redact},
    work::repaired_commit,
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
    /// Finding them takes 40 ms, which a hook can't spare, so that waits until they are needed.
    pub secrets: Arc<LazyLock<Secrets, Box<dyn FnOnce() -> Secrets + Send>>>,
    /// Whether a reviewer must accept each commit.
    is_reviewed: bool,
    /// Whether a rule of the team's has a human approve each `task.done`.
    is_done_approved: bool,
    /// Whether Osmos made this checkout.
    is_ours: bool,
}

impl Workshop {
    pub fn new(checkout: Checkout, team: &Team) -> Self {
        let covers_done = |rule: &Approval| {
            rule.types.cover(Kind::TaskDone.name()) && rule.actions.is_empty() && rule.about.is_empty()
        };
        let own_team = team.clone();
        Self {
            checkout,
            rules: team.repo.clone(),
            secrets: Arc::new(LazyLock::new(Box::new(move || Secrets::of_team(&own_team)))),
            is_reviewed: team.guards.reviewers.is_some(),
            is_done_approved: team.approve.iter().any(covers_done),
            is_ours: false,
        }
    }

    /// The same team's, in another worktree.
    pub fn at(&self, checkout: Checkout) -> Self {
        Self { checkout, ..self.clone() }
    }

    /// Whether work is merged only after someone has accepted it.
    pub fn needs_acceptance(&self) -> bool {
        self.rules.branch.is_some() && (self.is_reviewed || self.is_done_approved)
    }

    /// As in `.gitignore`, a pattern with no slash is for a name in any folder.
    pub fn is_never_held(&self, file: &str) -> bool {
        let matches = |pattern: &String| {
            let Ok(resource) = format!("file/{pattern}").parse::<Resource>() else { return false };
            let covers = |path: &str| resource.covers(&format!("file/{path}"));
            covers(file) || (!pattern.contains('/') && file.split('/').any(covers))
        };
        self.rules.never_held.iter().any(matches)
    }

    /// For a run, whose work always has a branch to go to.
    pub fn for_run(folder: &Path, team: &Team) -> Self {
        Self::new(Checkout::of(folder), team).with_run_branch()
    }

    /// With the branch that runs use, if the team names none.
    pub fn with_run_branch(mut self) -> Self {
        self.rules.branch.get_or_insert(RUN_BRANCH.into());
        self
    }
}

/// Where Osmos keeps what belongs to the user and to no repository.
pub fn state_home() -> PathBuf {
    let usual = || std::env::home_dir().unwrap_or_else(std::env::temp_dir).join(".local/state");
    variable("XDG_STATE_HOME").map_or_else(usual, PathBuf::from).join("osmos")
}
