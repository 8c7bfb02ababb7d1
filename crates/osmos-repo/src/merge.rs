//! Merges work into the team's branch, one piece at a time, in a worktree of the queue's own.
//!
//! The check runs there and never where the work was made, so it sees only what the commit has.

use std::collections::BTreeSet;

use osmos_model::{Event, Refusal};

use crate::{
    Flaw, Result, TaskName, Workshop, Worktree, git,
    git::{changed, diff, fork_of, is_ancestor},
    message::{REVERT, subject, task_in, trailer},
    queue::Ticket,
    worktree::QUEUE,
};

/// A merge that has passed the check. The branch is yet to move, and nothing else moves it while this lasts.
pub(crate) struct Merge {
    pub(crate) bench: Worktree,
    pub(crate) from: String,
    pub(crate) to: String,
    _turn: Ticket,
}

/// A merge that is ready, or why the work can't be merged.
pub(crate) type Attempt = std::result::Result<Merge, Flaw>;

impl Workshop {
    /// The merges of `task` that are on the branch, the newest first.
    pub async fn merges_of(&self, task: &Event) -> Result<Vec<String>> {
        let Some(tip) = self.branch_commit().await else { return Ok(Vec::new()) };
        let since = format!("--since={}", task.time.to_second());
        let mark = format!("--grep={}", trailer(task));
        let args = ["rev-list", "--fixed-strings", &since, &mark, &tip];
        Ok(git(&self.checkout.root, &args).await?.lines().map(str::to_owned).collect())
    }

    /// Waits for its turn, and begins a merge that changes nothing yet.
    pub(crate) async fn begin_merge(&self) -> Result<Merge> {
        let turn = Ticket::wait(&self.checkout.data()).await?;
        self.check_free().await?;
        self.follow_user(&turn).await?;
        let tip = self.tip().await?;
        let bench = self.worktree(QUEUE).await?;
        bench.reset(&tip).await?;
        Ok(Merge { bench, from: tip.clone(), to: tip, _turn: turn })
    }

    /// Merges `commit` with the branch, and checks the result. With no commit, it checks the branch.
    pub(crate) async fn try_merge(&self, commit: Option<&str>, message: &str) -> Result<Attempt> {
        let mut merge = self.begin_merge().await?;
        let Some(commit) = commit else { return merge.checked().await };
        let conflicts = merge.bench.merge(commit, message).await?;
        if !conflicts.is_empty() {
            return Ok(Err(Flaw::Conflict(conflicts)));
        }
        merge.to = merge.bench.workshop.head().await?;
        let Some(flaw) = merge.flaw().await? else { return Ok(Ok(merge)) };

        // Its author can fix a flaw that the commit has by itself, with no merge.
        let Flaw::CheckAfterMerge(output) = flaw else { return Ok(Err(flaw)) };
        let is_same = changed(&self.checkout.root, commit, &merge.to).await?.is_empty();
        let fails_alone = is_same || merge.check_at(commit).await?.is_some();
        Ok(Err(if fails_alone { Flaw::Check(output) } else { Flaw::CheckAfterMerge(output) }))
    }

    /// Takes a task's work off the branch, with a commit that undoes it. Returns that commit and its diff.
    pub async fn revert(&self, task: &Event) -> Result<std::result::Result<(String, String), Flaw>> {
        let mut merge = self.begin_merge().await?;
        let merges = self.merges_of(task).await?;
        if merges.is_empty() {
            let detail = format!("{} has no merge on {}", task.seq, self.branch()?);
            return Err(Refusal::invalid(detail, "`osmos tasks --finished` lists those that have"));
        }
        for commit in &merges {
            let conflicts = merge.bench.apply(&["revert", "--no-commit", "--mainline=1", commit]).await?;
            if !conflicts.is_empty() {
                return Ok(Err(Flaw::Conflict(conflicts)));
            }
        }
        merge.to = merge.bench.commit(&format!("{REVERT}{}\n", subject(task))).await?;
        if merge.to == merge.from {
            let detail = format!("{} has none of the changes of {} any more", self.branch()?, task.seq);
            return Err(Refusal::invalid(detail, "there is nothing to revert"));
        }
        let merge = match merge.checked().await? {
            Ok(merge) => merge,
            Err(flaw) => return Ok(Err(flaw)),
        };
        self.move_branch(&merge.from, &merge.to).await?;
        Ok(Ok((merge.to.clone(), merge.diff().await?)))
    }

    /// The subjects of the other tasks that were merged after `task` and are not reverted, the newest first.
    /// With `files`, only of those that changed one.
    pub async fn merged_since(&self, task: &Event, files: &[String]) -> Result<Vec<String>> {
        let Some(first) = self.merges_of(task).await?.pop() else { return Ok(Vec::new()) };
        let since = format!("{first}..{}", self.tip().await?);
        let mut args = vec!["--literal-pathspecs", "log", "--first-parent", "--format=%s", &since, "--"];
        args.extend(files.iter().map(String::as_str));
        let mut seen = BTreeSet::from([task.seq]);
        let mut later = Vec::new();
        for subject in git(&self.checkout.root, &args).await?.lines() {
            let reverted = subject.strip_prefix(REVERT);
            // Only a task's newest commit says whether it stands.
            let is_newest = task_in(reverted.unwrap_or(subject)).is_some_and(|other| seen.insert(other));
            if is_newest && reverted.is_none() {
                later.push(subject.to_owned());
            }
        }
        Ok(later)
    }

    /// What a task has changed, or would: its merges, or else the work that is kept for it.
    pub async fn diff_of(&self, task: &Event) -> Result<Option<String>> {
        let root = &self.checkout.root;
        let mut diffs = Vec::new();
        for merge in self.merges_of(task).await?.iter().rev() {
            diffs.push(diff(root, &format!("{merge}^"), merge).await?);
        }
        let tip = self.tip().await?;
        if let Some(kept) = self.kept(&TaskName::of(task)).await
            && diffs.is_empty()
            && !is_ancestor(root, &kept, &tip).await
        {
            diffs.push(diff(root, &fork_of(root, &tip, &kept).await?, &kept).await?);
        }
        Ok((!diffs.is_empty()).then(|| diffs.join("\n")))
    }
}

impl Merge {
    pub(crate) async fn diff(&self) -> Result<String> {
        diff(self.bench.path(), &self.from, &self.to).await
    }

    async fn checked(self) -> Result<Attempt> {
        Ok(self.flaw().await?.map_or(Ok(self), Err))
    }

    /// Runs the check. If that fails, it is tried on the branch too, since no task is to blame for a check that nothing passes.
    async fn flaw(&self) -> Result<Option<Flaw>> {
        let Some(output) = self.check_at(&self.to).await? else { return Ok(None) };
        let of_branch =
            if self.to == self.from { Some(output.clone()) } else { self.check_at(&self.from).await? };
        Ok(Some(of_branch.map_or(Flaw::CheckAfterMerge(output), Flaw::BrokenBranch)))
    }

    async fn check_at(&self, commit: &str) -> Result<Option<String>> {
        let workshop = &self.bench.workshop;
        if workshop.rules.check.is_none() {
            return Ok(None);
        }
        self.bench.reset(commit).await?;
        let was_prepared = self.bench.is_prepared();
        self.bench.prepare().await?;
        let failure = workshop.check().await?;
        // The commit may need something that the last `prepare` didn't install.
        if failure.is_some() && was_prepared && self.bench.prepare_again().await.is_ok() {
            return workshop.check().await;
        }
        Ok(failure)
    }
}
