//! The repository's own pre-commit hook. Many keep secrets out of the history that way, so agents' work passes it too.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use crate::{Result, Workshop, Worktree, git};

/// Set in the hook's environment, so that our own guard there stands aside. Work in a worktree meets other agents'
/// work when it is merged.
pub const OWN_COMMIT: &str = "OSMOS_OWN_COMMIT";

impl Workshop {
    /// The hook of this checkout. A worktree may lack it, since a hook manager keeps it in an ignored folder.
    async fn pre_commit_hook(&self) -> Result<Option<PathBuf>> {
        let root = &self.checkout.root;
        let hook = root.join(git(root, &["rev-parse", "--git-path", "hooks/pre-commit"]).await?);
        let is_executable = hook.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
        Ok(is_executable.then_some(hook))
    }

    /// What this checkout's pre-commit hook prints, if it refuses the uncommitted changes in `worktree`.
    pub async fn objection_to(&self, worktree: &Worktree) -> Result<Option<String>> {
        let Some(hook) = self.pre_commit_hook().await? else { return Ok(None) };
        // The shell runs a hook that has no `#!` line, as git does.
        let script = format!("{OWN_COMMIT}=1 \"$0\"");
        let words = ["sh".into(), "-c".into(), script, hook.to_string_lossy().into_owned()];
        let run_hook = || self.run(Some(&words), worktree.path());

        // A formatter mends the files and fails, and then passes.
        let mut objection = None;
        for _ in 0..2 {
            objection = if worktree.stage_all().await? { run_hook().await? } else { None };
            if objection.is_none() {
                return Ok(None);
            }
        }
        // A hook that fails with nothing staged can't run in a worktree, and says nothing about the changes.
        worktree.git(&["read-tree", "HEAD"]).await?;
        Ok(if run_hook().await?.is_none() { objection } else { None })
    }
}
