//! Finds the checkout that a path is in. It runs no program, because a hook does this at every call.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use osmos_model::Event;

/// A git worktree, or a plain folder that is in none.
#[derive(Clone, Debug, PartialEq)]
pub struct Checkout {
    pub root: PathBuf,
    /// This worktree's own git folder.
    pub git_dir: Option<PathBuf>,
    /// The git folder that all of the repository's worktrees share.
    pub common_dir: Option<PathBuf>,
}

impl Checkout {
    pub fn of(path: &Path) -> Self {
        let path = resolve(path);
        path.ancestors().find_map(Self::at).unwrap_or(Self { root: path, git_dir: None, common_dir: None })
    }

    fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let line = |path: &Path| Some(fs::read_to_string(path).ok()?.trim().to_owned());
        let git_dir = match line(&dot_git) {
            Some(link) => resolve(&root.join(link.strip_prefix("gitdir:")?.trim())),
            None => resolve(&dot_git),
        };
        let common_dir =
            line(&git_dir.join("commondir")).map_or(git_dir.clone(), |to| resolve(&git_dir.join(to)));
        git_dir.join("HEAD").exists().then(|| Self {
            root: root.to_owned(),
            git_dir: Some(git_dir),
            common_dir: Some(common_dir),
        })
    }

    /// The data folder. Inside the git folder, every worktree shares it and no commit can have it.
    pub fn data(&self) -> PathBuf {
        self.common_dir.as_ref().map_or_else(|| self.root.join(".osmos"), |common| common.join("osmos"))
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// The branch that is checked out, if any.
    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git_dir.as_ref()?.join("HEAD")).ok()?;
        Some(head.trim().strip_prefix("ref: refs/heads/")?.to_owned())
    }

    /// How an intent names it.
    pub fn name(&self) -> String {
        self.root.to_string_lossy().into_owned()
    }

    /// Whether `intent` holds `file` here. One that names no checkout holds it in all.
    pub fn is_held_by(&self, intent: &Event, file: &str) -> bool {
        intent.text("checkout").is_none_or(|checkout| checkout == self.name())
            && intent.about.iter().any(|held| held.covers(&format!("file/{file}")))
    }

    /// Whether git is in the middle of bringing other commits in, so that not all that is staged was made here.
    pub fn is_merging(&self) -> bool {
        let signs =
            ["MERGE_HEAD", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
        self.git_dir.as_ref().is_some_and(|git_dir| signs.iter().any(|sign| git_dir.join(sign).exists()))
    }

    /// The path from the root of whichever worktree of this repository it is in. `None` if it is in none.
    pub fn relative(&self, path: &Path) -> Option<String> {
        self.locate(path).map(|(_, file)| file)
    }

    /// The same, together with that worktree.
    pub fn locate(&self, path: &Path) -> Option<(Self, String)> {
        let path = resolve(path);
        let mut around = path.ancestors().filter_map(Self::at);
        let worktree = around.find(|other| other.common_dir == self.common_dir).unwrap_or(self.clone());
        let relative =
            path.strip_prefix(&worktree.root).ok().filter(|relative| !relative.starts_with(".git"))?;
        let file = relative.to_string_lossy().into_owned();
        Some((worktree, file))
    }
}

/// One spelling for each file, through links and `..`, whether or not it exists yet.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    let real =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    let Some((mut real, rest)) = real else { return path };
    for part in rest.components() {
        if part == Component::ParentDir { _ = real.pop() } else { real.push(part) }
    }
    real
}
