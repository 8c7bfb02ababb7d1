//! Merges work into the team's branch, one piece at a time, in a worktree of the queue's own.

use osmos_model::{
    Event, Refusal,
    text::{clip, one_line},
};
use regex::Regex;
use std::sync::LazyLock;

use crate::{Flaw, Result, Workshop, git, git::is_ancestor, queue::Ticket, worktree::QUEUE};

/// A commit that asks to be merged.
pub(crate) struct Work<'a> {
    pub(crate) commit: &'a str,
    /// Whether the check has passed on exactly this commit.
    pub(crate) is_checked: bool,
    pub(crate) message: String,
}

impl Workshop {
    pub fn branch(&self) -> Result<&str> {
        let hint =
            r#"set `branch` under [repo] in the team file, such as "osmos/work", and run `osmos setup`"#;
        self.rules.branch.as_deref().ok_or(Refusal::invalid("the team has no branch to merge into", hint))
    }

    /// The branch's newest commit. Until there is a branch, that of the main checkout.
    pub async fn tip(&self) -> Result<String> {
        match self.branch_commit().await? {
            Some(commit) => Ok(commit),
            None => {
                let common = self.checkout.common_dir.as_ref().ok_or_else(|| self.no_commit())?;
                git(common, &["--git-dir=.", "rev-parse", "--verify", "HEAD"])
                    .await
                    .map_err(|_| self.no_commit())
            }
        }
    }

    /// Makes the branch at this checkout's commit, or moves it up to that if it has nothing of its own.
    /// Returns whether the branch lacks that commit.
    pub async fn open_branch(&self) -> Result<bool> {
        let head = git(&self.checkout.root, &["rev-parse", "--verify", "HEAD"])
            .await
            .map_err(|_| self.no_commit())?;
        let _turn = Ticket::wait(&self.checkout.data()).await?;
        self.check_free().await?;
        match self.branch_commit().await? {
            Some(tip) if !is_ancestor(&self.checkout.root, &tip, &head).await => {
                Ok(!is_ancestor(&self.checkout.root, &head, &tip).await)
            }
            _ => self.move_branch(&head).await.map(|()| false),
        }
    }

    /// Whether the branch has work that this checkout lacks.
    pub async fn is_behind(&self) -> bool {
        match self.branch_commit().await {
            Ok(Some(tip)) => {
                git(&self.checkout.root, &["diff", "--quiet", &format!("HEAD...{tip}")]).await.is_err()
            }
            _ => false,
        }
    }

    /// The merge of `task`, if one of its holders got that far and then died.
    pub async fn merge_of(&self, task: &Event) -> Result<Option<String>> {
        let Some(tip) = self.branch_commit().await? else { return Ok(None) };
        let since = format!("--since={}", task.time.to_second());
        let mark = format!("--grep=^{}$", trailer(task));
        let found =
            git(&self.checkout.root, &["rev-list", "--first-parent", "--max-count=1", &since, &mark, &tip])
                .await?;
        Ok(Some(found).filter(|commit| !commit.is_empty()))
    }

    /// Returns the branch's new commit. `may_go_on` is asked last of all, so that a lost lease merges nothing.
    pub(crate) async fn enqueue(
        &self,
        Work { commit, is_checked, message }: Work<'_>,
        may_go_on: impl Future<Output = Result>,
    ) -> Result<std::result::Result<String, Flaw>> {
        let _turn = Ticket::wait(&self.checkout.data()).await?;
        self.check_free().await?;
        let tip = self.tip().await?;
        if is_ancestor(&self.checkout.root, commit, &tip).await {
            return self.move_branch(&tip).await.map(|()| Ok(tip));
        }
        let bench = self.worktree(QUEUE).await?;
        bench.reset(&tip).await?;
        let conflicts = bench.merge(commit, &message).await?;
        if !conflicts.is_empty() {
            return Ok(Err(Flaw::Conflict(conflicts)));
        }
        let merged = bench.git(&["rev-parse", "HEAD"]).await?;
        let is_same = async || bench.git(&["diff", "--quiet", commit, &merged]).await.is_ok();
        if self.rules.check.is_some() && !(is_checked && is_same().await) {
            bench.prepare().await?;
            if let Some(output) = bench.workshop.check().await? {
                return Ok(Err(Flaw::CheckAfterMerge(output)));
            }
        }
        may_go_on.await?;
        self.check_free().await?;
        if !is_ancestor(&self.checkout.root, &self.branch_commit().await?.unwrap_or(tip), &merged).await {
            return Err(Refusal::invalid(
                format!("{} was moved during the merge", self.branch()?),
                "try again",
            ));
        }
        self.move_branch(&merged).await.map(|()| Ok(merged))
    }

    /// Moving a branch that is checked out would show there as changes that the user never made.
    pub async fn check_free(&self) -> Result {
        let branch = self.branch()?;
        let worktrees = self.worktrees().await?;
        match worktrees.iter().find(|other| other.branch.as_deref() == Some(branch)) {
            Some(other) => Err(Refusal::invalid(
                format!(
                    "the branch {branch} is checked out in {}, and Osmos changes no checkout of yours",
                    other.path.display()
                ),
                "switch that checkout to another branch, or name another `branch` under [repo]",
            )),
            None => Ok(()),
        }
    }

    async fn branch_commit(&self) -> Result<Option<String>> {
        let name = format!("refs/heads/{}", self.branch()?);
        Ok(git(&self.checkout.root, &["rev-parse", "--verify", "--quiet", &name]).await.ok())
    }

    async fn move_branch(&self, to: &str) -> Result {
        git(&self.checkout.root, &["update-ref", &format!("refs/heads/{}", self.branch()?), to])
            .await
            .map(drop)
    }

    fn no_commit(&self) -> Refusal {
        let detail = format!("{} is not in a git repository that has a commit", self.checkout.root.display());
        Refusal::invalid(detail, "run `git init` and commit something first")
    }
}

/// What forges and CI act on in a commit's message, and what stands for each in ours.
const LIVE_MARKS: [(&str, &str); 5] =
    [("[", "("), ("]", ")"), ("@", "(at)"), ("://", ": "), ("NO_CI", "NO CI")];
static ISSUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(?:#|\bGH-)(\d)").expect("the pattern is valid"));

/// A task as the subject of a commit. Its title closes no issue, mentions nobody and skips no CI.
pub fn subject(task: &Event) -> String {
    let title = one_line(&clip(task.text("title").unwrap_or_default(), 72));
    let title = LIVE_MARKS.iter().fold(title, |title, (mark, plain)| title.replace(mark, plain));
    format!("Task {}: {}", task.seq.0, ISSUE.replace_all(&title, "no. $1"))
}

/// An id, unlike a seq, names one task among those of every space.
pub(crate) fn trailer(task: &Event) -> String {
    format!("Osmos-Task: {}", &task.id.to_string()[..24])
}
