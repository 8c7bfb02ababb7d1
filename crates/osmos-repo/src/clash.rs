//! Whether a change in this checkout conflicts with one that it lacks: in another worktree, or on the team's branch.

use std::{collections::BTreeSet, fs};

use crate::{
    Checkout, Result, Workshop, git,
    git::{commit_of, fork_of, paths, text_at},
    lines::{hunks, show},
    worktree::UNTRACKED,
};

/// The state of a file that is in question.
#[derive(Clone, Copy)]
pub enum Ours<'a> {
    /// As it is now.
    Present,
    /// As an edit would leave it. A conflict that is there already doesn't count.
    Edited(&'a str),
    /// After an edit that may change any line.
    Rewritten,
}

impl Checkout {
    /// A file as it is now. One that is missing is empty.
    pub fn text_of(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.root.join(file)).unwrap_or_default()).into_owned()
    }
}

impl Workshop {
    /// The unmerged change of `file` in `other` that ours conflicts with, as a diff.
    pub async fn clash_with(&self, other: &Checkout, file: &str, ours: Ours<'_>) -> Option<String> {
        let root = &self.checkout.root;
        let theirs = other.text_of(file);
        // Most files are the same everywhere, and comparing them is far cheaper than asking git.
        if theirs == self.checkout.text_of(file) {
            return None;
        }
        let their_head = commit_of(&other.root, "HEAD").await?;
        let merged = fork_of(root, &their_head, &self.tip().await.ok()?).await.ok()?;
        if text_at(root, &merged, file).await.lines().eq(theirs.lines()) {
            return None;
        }
        self.clash(&their_head, &theirs, file, ours).await
    }

    /// The same, for what has been merged since this checkout was last brought up to date.
    pub async fn clash_with_trunk(&self, file: &str, ours: Ours<'_>) -> Option<String> {
        let root = &self.checkout.root;
        if self.rules.branch.is_none() && !self.checkout.is_linked() {
            return None;
        }
        // Usually the file has not changed there, and one call of git's says so.
        let lacking = format!("HEAD...{}", self.trunk_name());
        if git(root, &["diff", "--quiet", "--no-ext-diff", "--no-textconv", &lacking, "--", file])
            .await
            .is_ok()
        {
            return None;
        }
        let trunk = self.tip().await.ok()?;
        let theirs = text_at(root, &trunk, file).await;
        if theirs == self.checkout.text_of(file) {
            return None;
        }
        self.clash(&trunk, &theirs, file, ours).await
    }

    /// A file with all merged work. A worktree that has this very text has no change of its own to conflict with.
    pub async fn merged_text_of(&self, file: &str) -> String {
        text_at(&self.checkout.root, &self.trunk_name(), file).await
    }

    /// Git's name for the team's branch, or with none for the user's commit.
    fn trunk_name(&self) -> String {
        self.rules
            .branch
            .as_ref()
            .map_or("main-worktree/HEAD".into(), |branch| format!("refs/heads/{branch}"))
    }

    /// The files in which this checkout has work that is not merged, committed or not.
    pub async fn unmerged_files(&self) -> Result<BTreeSet<String>> {
        let root = &self.checkout.root;
        let merged = fork_of(root, "HEAD", &self.tip().await?).await?;
        let tracked = git(root, &["diff", "--name-only", "--no-renames", "-z", &merged, "--"]).await?;
        Ok(paths(&tracked).into_iter().chain(paths(&git(root, &UNTRACKED).await?)).collect())
    }

    /// The files that merged work has changed, and whose change this checkout lacks.
    pub async fn outdated_files(&self) -> Result<BTreeSet<String>> {
        let lacking = format!("HEAD...{}", self.tip().await?);
        let files =
            git(&self.checkout.root, &["diff", "--name-only", "--no-renames", "-z", &lacking, "--"]).await?;
        Ok(paths(&files).into_iter().collect())
    }

    async fn clash(&self, their_head: &str, theirs: &str, file: &str, ours: Ours<'_>) -> Option<String> {
        let root = &self.checkout.root;
        let base = text_at(root, &fork_of(root, "HEAD", their_head).await.ok()?, file).await;
        let present = self.checkout.text_of(file);
        let so_far = hunks(&base, &present);
        let mut clashing = hunks(&base, theirs);
        match ours {
            Ours::Present => clashing.retain(|hunk| hunk.conflicts_with(&so_far)),
            Ours::Rewritten => clashing.retain(|hunk| !hunk.touches_any(&so_far)),
            Ours::Edited(edited) => {
                let after = hunks(&base, edited);
                clashing.retain(|hunk| hunk.conflicts_with(&after) && !hunk.touches_any(&so_far));
            }
        }
        (!clashing.is_empty()).then(|| show(&clashing))
    }
}
