//! Flaws that neither a merge nor the check would show.

use crate::{
    Flaw, Result, Workshop, git,
    git::{changed, fork_of, is_ancestor, paths, text_at},
    lines::hunks,
};

/// Merges in one piece of work, and later commits to one file, that are searched for dropped lines.
const SEARCHED: &str = "--max-count=20";

impl Workshop {
    /// What is wrong with `commit` that no merge or check would show: conflict markers, or others' lines that are gone.
    pub(crate) async fn hidden_flaw(&self, commit: &str, is_repair: bool) -> Result<Option<Flaw>> {
        let root = &self.checkout.root;
        let tip = self.tip().await?;
        // Other work may well quote a marker, so there only the kind that our own merges leave counts.
        let marker = if is_repair { "-G^<<<<<<< " } else { "-G^>>>>>>> [0-9a-f]{40}" };
        let marked = git(root, &["diff", "--name-only", "-z", marker, &format!("{tip}...{commit}")]).await?;
        if !marked.is_empty() {
            return Ok(Some(Flaw::Conflict(paths(&marked))));
        }
        let merges =
            git(root, &["rev-list", "--merges", "--parents", SEARCHED, commit, "--not", &tip]).await?;
        for line in merges.lines() {
            let [merge, ours, theirs] = Vec::from_iter(line.split(' '))[..] else { continue };
            if !is_ancestor(root, theirs, &tip).await {
                continue;
            }
            let files = self.dropped_by(merge, [ours, theirs], commit).await?;
            if !files.is_empty() {
                return Ok(Some(Flaw::Drops { merge: merge[..12].to_owned(), files }));
            }
        }
        Ok(None)
    }

    /// The files in which `merge` lacks a change of `theirs` that conflicted with nothing, and that no later commit restored.
    async fn dropped_by(&self, merge: &str, [ours, theirs]: [&str; 2], newest: &str) -> Result<Vec<String>> {
        let root = &self.checkout.root;
        let fork = fork_of(root, ours, theirs).await?;
        let differing = changed(root, theirs, merge).await?;
        let mut dropped = Vec::new();
        for file in changed(root, &fork, theirs).await?.into_iter().filter(|file| differing.contains(file)) {
            let base = text_at(root, &fork, &file).await;
            let their_text = text_at(root, theirs, &file).await;
            let our_text = text_at(root, ours, &file).await;
            let our_hunks = hunks(&base, &our_text);
            let mut owed = hunks(&base, &their_text);
            owed.retain(|hunk| !hunk.touches_any(&our_hunks));

            let since = format!("{merge}..{newest}");
            let args = ["rev-list", "--full-history", "--ancestry-path", SEARCHED, &since, "--", &file];
            let later = git(root, &args).await?;
            let mut is_kept = false;
            for commit in [merge, newest].into_iter().chain(later.lines()) {
                let text = text_at(root, commit, &file).await;
                let made = hunks(&base, &text);
                is_kept |= owed.iter().all(|hunk| hunk.touches_any(&made));
            }
            if !is_kept {
                dropped.push(file);
            }
        }
        Ok(dropped)
    }
}
