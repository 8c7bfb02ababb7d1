//! A worktree that Osmos made, and so may reset: an agent's, or the merge queue's.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use osmos_model::{Digest, Refusal};

use crate::{
    Checkout, Result, Workshop, git,
    git::{git_as, is_ancestor, paths},
    lock, lock_file, state_home,
};

pub struct Worktree {
    pub workshop: Workshop,
    /// Who its commits are by.
    author: String,
    _held: fs::File,
}

/// No agent's name has a dot.
pub(crate) const QUEUE: &str = ".queue";
const UNTRACKED: [&str; 4] = ["ls-files", "--others", "--exclude-standard", "-z"];

/// The files that `prepare` made in a checkout.
pub(crate) fn prepared(checkout: &Checkout) -> BTreeSet<String> {
    let list = checkout
        .git_dir
        .as_ref()
        .and_then(|git_dir| fs::read_to_string(git_dir.join("osmos-prepared.paths")).ok());
    paths(&list.unwrap_or_default()).into_iter().collect()
}

impl Workshop {
    /// The worktree called `name`, which is made if need be. Its branch is left where it is.
    pub async fn worktree(&self, name: &str) -> Result<Worktree> {
        let repository = &self.checkout.root;
        let data = self.checkout.data();
        // Outside the repository, so that the user's tools and searches never meet it.
        let label = data.ancestors().nth(2).and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let hash = Digest::of(data.as_os_str().as_encoded_bytes()).to_string();
        let path = state_home().join("worktrees").join(format!("{label}-{}", &hash[..8])).join(name);

        let held = lock_file(&path.with_file_name(format!("{name}.lock")))?;
        if held.try_lock().is_err() && name != QUEUE {
            let detail = format!("another run is using the worktree of {name}");
            return Err(Refusal::invalid(detail, "let it end, or give the agent another name"));
        }
        let is_ours =
            |found: Checkout| found.common_dir == self.checkout.common_dir && found.root.ends_with(name);
        if !is_ours(Checkout::of(&path)) {
            // Git fails if it meets another worktree that is half made.
            let _making = lock(&data.join("worktrees.lock")).await?;
            _ = fs::remove_dir_all(&path);
            let tip = self.tip().await?;
            git_as(
                "osmos",
                repository,
                &["worktree", "add", "--detach", "--force", &path.to_string_lossy(), &tip],
            )
            .await?;
        }
        let checkout = Checkout::of(&path);
        // Nothing else uses it now, so git's locks in it were left by a crash.
        for stale in ["index.lock", "HEAD.lock"] {
            if let Some(git_dir) = &checkout.git_dir {
                _ = fs::remove_file(git_dir.join(stale));
            }
        }
        let author = if name == QUEUE { "osmos" } else { name }.to_owned();
        Ok(Worktree { workshop: Self { checkout, ..self.clone() }, author, _held: held })
    }
}

impl Worktree {
    pub fn path(&self) -> &Path {
        &self.workshop.checkout.root
    }

    /// Runs `prepare`, unless that same command has passed here before.
    pub async fn prepare(&self) -> Result {
        let words = self.workshop.rules.prepare.as_deref();
        let marker = self.own_file("osmos-prepared");
        let Some(command) = words.map(|words| words.join("\n")) else { return Ok(()) };
        if fs::read_to_string(&marker).is_ok_and(|passed| passed == command) {
            return Ok(());
        }
        if let Some(output) = self.workshop.run(words, self.path()).await? {
            return Err(Refusal::invalid(
                format!("`prepare` failed: {output}"),
                "correct [repo] in the team file",
            ));
        }
        // What it made is no agent's work, so it is neither committed nor cleaned away.
        let made = self.git(&UNTRACKED).await?;
        let written =
            fs::write(marker.with_extension("paths"), made).and_then(|()| fs::write(&marker, command));
        written.map_err(|error| Refusal::file("write", &marker, &error))
    }

    /// Makes this the place for the work that `label` names, up to date with the branch. If it was the place for
    /// other work, that is set aside, and this starts from `start`. Returns the files that conflict.
    pub async fn begin(&self, label: &str, start: Option<&str>) -> Result<Vec<String>> {
        let marker = self.own_file("osmos-work");
        let tip = self.workshop.tip().await?;
        let mut head = self.commit("Unfinished work").await?;
        if fs::read_to_string(&marker).ok().as_deref() != Some(label) {
            self.set_aside().await?;
            let found = git(
                self.path(),
                &["rev-parse", "--verify", &format!("{}^{{commit}}", start.unwrap_or(&tip))],
            )
            .await;
            head = found.unwrap_or(tip.clone());
            self.reset(&head).await?;
            fs::write(&marker, label).map_err(|error| Refusal::file("write", &marker, &error))?;
        }
        match is_ancestor(self.path(), &head, &tip).await {
            true if head == tip => Ok(Vec::new()),
            true => self.reset(&tip).await.map(|()| Vec::new()),
            false => self.merge(&tip, &format!("Merge {}", self.workshop.branch()?)).await,
        }
    }

    /// Keeps the commit that is checked out, if the branch lacks it. Returns whether it did.
    pub async fn set_aside(&self) -> Result<bool> {
        let is_unmerged = !is_ancestor(self.path(), "HEAD", &self.workshop.tip().await?).await;
        if is_unmerged { self.keep(&format!("left/{}", self.author)).await.map(|()| true) } else { Ok(false) }
    }

    pub async fn kept(&self, name: &str) -> Option<String> {
        git(self.path(), &["rev-parse", "--verify", &format!("refs/osmos/{name}")]).await.ok()
    }

    /// Keeps the commit that is checked out as `refs/osmos/NAME`, with a log of what that was before.
    pub async fn keep(&self, name: &str) -> Result {
        self.git(&["update-ref", "--create-reflog", &format!("refs/osmos/{name}"), "HEAD"]).await.map(drop)
    }

    /// Drops all that is here but what git ignores and what `prepare` made, and checks out `commit`.
    pub(crate) async fn reset(&self, commit: &str) -> Result {
        self.git(&["checkout", "--quiet", "--force", "--detach", commit]).await?;
        let Some(new) = self.new_files().await? else {
            return self.git(&["clean", "--quiet", "--force", "--force", "-d"]).await.map(drop);
        };
        for path in new.iter().map(|file| self.path().join(file)) {
            _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
        Ok(())
    }

    /// Commits all changes, if there are any. Returns the commit that is checked out.
    pub async fn commit(&self, message: &str) -> Result<String> {
        let has_changes = self.stage_all().await?;
        if has_changes || self.own_file("MERGE_HEAD").exists() {
            self.git(&["commit", "--quiet", "--file", &self.scratch_file(message)?]).await?;
        }
        git(self.path(), &["rev-parse", "HEAD"]).await
    }

    /// Returns whether there is any change.
    pub(crate) async fn stage_all(&self) -> Result<bool> {
        let new = self.new_files().await?;
        self.git(&["add", if new.is_some() { "--update" } else { "--all" }]).await?;
        if let Some(new) = new.filter(|new| !new.is_empty()) {
            let list = self.scratch_file(&new.join("\0"))?;
            self.git(&["add", "--pathspec-file-nul", "--pathspec-from-file", &list]).await?;
        }
        Ok(self.git(&["diff", "--cached", "--quiet"]).await.is_err())
    }

    /// Merges `commit` into what is checked out. Returns the files that conflict, which keep their markers.
    pub(crate) async fn merge(&self, commit: &str, message: &str) -> Result<Vec<String>> {
        let Err(failure) =
            self.git(&["merge", "--quiet", "--no-ff", "--file", &self.scratch_file(message)?, commit]).await
        else {
            return Ok(Vec::new());
        };
        let conflicts = paths(&self.git(&["diff", "--name-only", "--diff-filter=U", "-z"]).await?);
        if conflicts.is_empty() { Err(failure) } else { Ok(conflicts) }
    }

    pub(crate) async fn git(&self, args: &[&str]) -> Result<String> {
        git_as(&self.author, self.path(), args).await
    }

    /// The untracked files that `prepare` didn't make. `None` if it made none, so that git needs no list.
    async fn new_files(&self) -> Result<Option<Vec<String>>> {
        let prepared = prepared(&self.workshop.checkout);
        if prepared.is_empty() {
            return Ok(None);
        }
        let untracked = paths(&self.git(&UNTRACKED).await?).into_iter();
        Ok(Some(untracked.filter(|file| !prepared.contains(file)).collect()))
    }

    /// A file in this worktree's own git folder.
    fn own_file(&self, name: &str) -> PathBuf {
        self.workshop.checkout.git_dir.as_deref().unwrap_or(self.path()).join(name)
    }

    /// Hands git a text in a file. A message quotes a task's title, and an event's text never enters a command line.
    fn scratch_file(&self, text: &str) -> Result<String> {
        let path = self.own_file("osmos-input");
        fs::write(&path, text).map_err(|error| Refusal::file("write", &path, &error))?;
        Ok(path.to_string_lossy().into_owned())
    }
}
