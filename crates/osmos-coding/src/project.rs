//! A repository, as its coding agents share it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use osmos_model::{Refusal, team::Team};
use osmos_repo::{Checkout, Workshop};

use crate::{Result, files};

/// The space that a repository's agents share, in every worktree.
pub const SPACE: &str = "repo";
/// The team of a repository that has no team file.
pub const DEFAULT_TEAM: &str = "preset = \"coding\"\n";

#[derive(Clone)]
pub struct Project {
    pub checkout: Checkout,
    pub data: PathBuf,
}

impl Project {
    pub fn of(folder: &Path) -> Self {
        let checkout = Checkout::of(folder);
        Self { data: checkout.data(), checkout }
    }

    pub fn here() -> Self {
        Self::of(Path::new("."))
    }

    pub fn is_set_up(&self) -> bool {
        self.trusted_path().exists()
    }

    /// The team file as the user last trusted it. An agent can edit the one in the checkout, so no hook
    /// or daemon ever reads that.
    pub fn trusted(&self) -> Option<Vec<u8>> {
        fs::read(self.trusted_path()).ok()
    }

    pub fn trust(&self, file: &[u8]) -> Result {
        files::replace(&self.trusted_path(), file, true)?;
        // The folder holds tokens, and outside git it sits among the user's files.
        if self.checkout.git_dir.is_none() {
            files::replace(&self.data.join(".gitignore"), b"*\n", false)
        } else {
            Ok(())
        }
    }

    /// Turns Osmos off here. The log stays.
    pub fn distrust(&self) -> Result {
        fs::remove_file(self.trusted_path())
            .map_err(|error| Refusal::file("remove", &self.trusted_path(), &error))
    }

    pub fn team(&self) -> Result<Team> {
        osmos_team::parse(&self.trusted().ok_or_else(|| self.not_set_up())?)
    }

    /// With no trusted team file, it has no check and no branch.
    pub fn workshop(&self) -> Result<Workshop> {
        let team = if self.is_set_up() { self.team()? } else { Team::default() };
        Ok(Workshop::new(self.checkout.clone(), &team))
    }

    pub(crate) fn not_set_up(&self) -> Refusal {
        Refusal::invalid(
            format!("Osmos is not set up in {}", self.checkout.root.display()),
            "run `osmos setup` there",
        )
    }

    fn trusted_path(&self) -> PathBuf {
        self.data.join("trusted.toml")
    }
}
