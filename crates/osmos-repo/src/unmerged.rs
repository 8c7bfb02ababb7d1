//! What other worktrees have done to a file, that this one doesn't have.

use std::{fs, path::PathBuf};

use osmos_model::text::{one_line, quoted};

use crate::{Result, Workshop, git, worktree::QUEUE};

/// Places that are named for one file.
const PLACES: usize = 4;

pub(crate) struct Listed {
    pub(crate) path: PathBuf,
    pub(crate) branch: Option<String>,
    head: Option<String>,
}

impl Workshop {
    /// A sentence, if there is anything to say of `file`.
    pub async fn unmerged(&self, file: &str) -> Option<String> {
        let root = &self.checkout.root;
        let has_commits = async |tip: &str| {
            let changed = git(root, &["diff", "--name-only", &format!("HEAD...{tip}"), "--", file]).await;
            changed.is_ok_and(|changed| !changed.is_empty())
        };
        let own = fs::read(root.join(file)).ok();
        let mut places = Vec::new();
        let others = self.worktrees().await.ok()?.into_iter();
        for Listed { path, branch, head } in
            others.filter(|other| other.path != *root && !other.path.ends_with(QUEUE))
        {
            // Most files are the same everywhere, and comparing them is far cheaper than asking git.
            let Some(head) = head.filter(|_| places.len() < PLACES && fs::read(path.join(file)).ok() != own)
            else {
                continue;
            };
            let shown = path.display();
            let edits = git(&path, &["status", "--porcelain", "--", file]).await;
            if edits.is_ok_and(|edits| !edits.is_empty()) {
                places.push(format!("in {shown}, not yet committed"));
            } else if has_commits(&head).await {
                places.push(format!("on {}, in {shown}", branch.unwrap_or(head)));
            }
        }
        if let Some(branch) = &self.rules.branch
            && has_commits(&format!("refs/heads/{branch}")).await
        {
            places.push(format!("on {branch}"));
        }
        let told = format!(
            "{} has changes that your worktree lacks: {}. Look at them, or expect a conflict.",
            quoted(file),
            places.join("; ")
        );
        (!places.is_empty()).then(|| one_line(&told))
    }

    pub(crate) async fn worktrees(&self) -> Result<Vec<Listed>> {
        let listed = git(&self.checkout.root, &["worktree", "list", "--porcelain"]).await?;
        let read = |entry: &str| {
            let field =
                |name: &str| entry.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
            Some(Listed {
                path: field("worktree ")?.into(),
                branch: field("branch refs/heads/"),
                head: field("HEAD "),
            })
        };
        Ok(listed.split("\n\n").filter_map(read).collect())
    }
}
