//! Merges Osmos into the user's client settings and git hooks, and takes it out again.
//!
//! A ledger keeps each file as it was. A file that nobody has touched since comes back byte for byte,
//! and any other loses only our entries.

mod clients;
mod json;
mod patch;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use osmos_model::{Digest, Refusal, team::CodingClient};
use osmos_repo::{git, state_home};
use serde::{Deserialize, Serialize};

pub use self::clients::{is_installed, trusts_hooks};
use self::patch::Patch;
use crate::{Project, Result, files};

/// What Osmos has changed for this user.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The data folders of the repositories that are set up. The clients' settings serve them all.
    pub projects: BTreeSet<PathBuf>,
    files: BTreeMap<PathBuf, Record>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    owner: Owner,
    /// `None` if we made the file.
    original: Option<String>,
    written: Digest,
    /// The folders that we made for it, the deepest first.
    folders: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Client(CodingClient),
    /// The git guard of the repository with this data folder.
    Guard(PathBuf),
}

/// A file, and what it is to hold. `None` is a file that is not there.
pub struct Change {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    /// For the ledger. An undo has none.
    record: Option<Record>,
}

impl Ledger {
    pub fn load() -> Self {
        files::load(&Self::path()).unwrap_or_default()
    }

    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        self.files.values().map(|record| &record.owner)
    }

    /// What would set up a client. It is empty if that is done.
    pub fn plan_client(&self, client: CodingClient) -> Result<Vec<Change>> {
        let planned = clients::patches(client, &program()?).into_iter();
        planned
            .filter_map(|(path, patch)| self.plan(path, &patch, Owner::Client(client)).transpose())
            .collect()
    }

    pub async fn plan_guard(&self, project: &Project) -> Result<Option<Change>> {
        let root = &project.checkout.root;
        let hooks = root.join(git(root, &["rev-parse", "--git-path", "hooks"]).await?);
        let path = hooks.join("pre-commit");
        let patch = Patch::guard(&program()?);
        // Any other is shared with other repositories, or is among the files that the team commits.
        let real = path.canonicalize().or(hooks.canonicalize()).unwrap_or(hooks);
        if !project.checkout.common_dir.as_ref().is_some_and(|common| real.starts_with(common)) {
            let detail = format!(
                "this repository's pre-commit hook is kept in {}, which is not ours to change",
                real.display()
            );
            return Err(Refusal::invalid(
                detail,
                "leave out --git-guard, and have that hook run `osmos hook git pre-commit`",
            ));
        }
        if fs::metadata(&path).is_ok_and(|hook| hook.permissions().mode() & 0o100 == 0) {
            let detail = format!("{} is not executable, so git never runs it", path.display());
            return Err(Refusal::invalid(detail, "make it so, or delete it; nothing was changed"));
        }
        self.plan(path, &patch, Owner::Guard(project.data.clone()))
    }

    /// What would take out a guard that the ledger doesn't know, as after its repository was moved.
    pub fn plan_stray_guard(&self, project: &Project) -> Option<Change> {
        let path = project.checkout.common_dir.as_ref()?.join("hooks/pre-commit");
        let before = read(&path).ok().flatten().filter(|_| !self.files.contains_key(&path))?;
        let after = Patch::guard("osmos").remove(&before, "").ok().filter(|after| *after != before)?;
        Some(Change { path, before: Some(before), after: Some(after), record: None })
    }

    fn plan(&self, path: PathBuf, patch: &Patch, owner: Owner) -> Result<Option<Change>> {
        let before = read(&path)?;
        let after =
            patch.add(before.as_deref().unwrap_or_default()).map_err(|refusal| in_file(&path, &refusal))?;
        if Some(&after) == before.as_ref() {
            return Ok(None);
        }
        let written = Digest::of(after.as_bytes());
        let record = match self.files.get(&path) {
            Some(record) => {
                Record { original: record.restore(&path, before.as_deref())?, written, ..record.clone() }
            }
            None => {
                let folders = path
                    .ancestors()
                    .skip(1)
                    .take_while(|folder| !folder.exists())
                    .map(Path::to_owned)
                    .collect();
                Record { owner, original: before.clone(), written, folders }
            }
        };
        Ok(Some(Change { path, before, after: Some(after), record: Some(record) }))
    }

    /// What would take out the entries of the owners that `is_chosen`.
    pub fn plan_undo(&self, is_chosen: impl Fn(&Owner) -> bool) -> Result<Vec<Change>> {
        let undo = |(path, record): (&PathBuf, &Record)| {
            let before = read(path)?;
            Ok(Change {
                path: path.clone(),
                after: record.restore(path, before.as_deref())?,
                before,
                record: None,
            })
        };
        self.files.iter().filter(|(_, record)| is_chosen(&record.owner)).map(undo).collect()
    }

    /// The ledger is written before a file is changed and after one is restored, so a crash loses no original.
    pub fn commit(&mut self, changes: &[Change]) -> Result {
        self.files
            .extend(changes.iter().filter_map(|change| Some((change.path.clone(), change.record.clone()?))));
        self.save()?;
        for Change { path, before, after, record } in changes {
            match after {
                _ if before == after => {}
                Some(text) => files::replace(path, text.as_bytes(), true)?,
                None => fs::remove_file(path).map_err(|error| Refusal::file("remove", path, &error))?,
            }
            if before.is_none() && matches!(record, Some(Record { owner: Owner::Guard(_), .. })) {
                fs::set_permissions(path, fs::Permissions::from_mode(0o755))
                    .map_err(|error| Refusal::file("write", path, &error))?;
            }
        }
        let undone = changes
            .iter()
            .filter(|change| change.record.is_none())
            .filter_map(|change| self.files.remove(&change.path));
        for folder in undone.flat_map(|record| record.folders) {
            _ = fs::remove_dir(folder);
        }
        self.save()
    }

    fn save(&self) -> Result {
        if self.projects.is_empty() && self.files.is_empty() {
            return Ok(_ = fs::remove_file(Self::path()));
        }
        files::replace(
            &Self::path(),
            &serde_json::to_vec(self)
                .map_err(|error| Refusal::file("write", &Self::path(), &error.into()))?,
            true,
        )
    }

    fn path() -> PathBuf {
        state_home().join("setup.json")
    }
}

impl Record {
    /// The file without our entries.
    fn restore(&self, path: &Path, current: Option<&str>) -> Result<Option<String>> {
        let Some(current) = current else { return Ok(None) };
        if Digest::of(current.as_bytes()) == self.written {
            return Ok(self.original.clone());
        }
        let patch = match &self.owner {
            Owner::Client(client) => {
                let mut patches = clients::patches(*client, "osmos").into_iter();
                patches.find(|(other, _)| other.file_name() == path.file_name()).map(|(_, patch)| patch)
            }
            Owner::Guard(_) => Some(Patch::guard("osmos")),
        };
        if matches!(patch, Some(Patch::Whole(_))) {
            return Ok(self.original.clone());
        }
        let removed = patch.map(|patch| patch.remove(current, self.original.as_deref().unwrap_or_default()));
        removed.unwrap_or(Ok(current.to_owned())).map(Some).map_err(|refusal| in_file(path, &refusal))
    }
}

impl Change {
    /// The lines that go and come, each after `-` or `+`.
    pub fn lines(&self) -> Vec<String> {
        let [before, after] = [&self.before, &self.after]
            .map(|text| text.iter().flat_map(|text| text.lines()).collect::<Vec<_>>());
        // A comma that a new entry adds to the line before it is no change worth showing.
        let bare = |lines: &[&str]| {
            lines.iter().map(|line| line.trim_end_matches(',').to_owned()).collect::<Vec<_>>()
        };
        let marked = |mark: char, lines: &[&str]| {
            lines.iter().map(|line| format!("{mark} {line}")).collect::<Vec<_>>()
        };
        let changes = osmos_model::text::changes(&bare(&before), &bare(&after)).into_iter();
        changes
            .flat_map(|(old, new)| [marked('-', &before[old]), marked('+', &after[new])].concat())
            .collect()
    }
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => Err(Refusal::invalid(
            format!("{} is not UTF-8", path.display()),
            "save it as UTF-8; nothing was changed",
        )),
        read => read.map(Some).map_err(|error| Refusal::file("read", path, &error)),
    }
}

fn in_file(path: &Path, refusal: &Refusal) -> Refusal {
    Refusal::invalid(
        format!("{}: {}", path.display(), refusal.detail),
        format!("{}; nothing was changed", refusal.hint),
    )
}

/// This program's whole path, since an editor's `PATH` is seldom the shell's. A link on `PATH` is
/// preferred, because an upgrade keeps it.
fn program() -> Result<String> {
    let own = std::env::current_exe().map_err(|error| Refusal::file("find", Path::new("osmos"), &error))?;
    let linked = clients::on_path("osmos")
        .filter(|path| path.is_absolute() && path.canonicalize().ok() == own.canonicalize().ok());
    Ok(linked.unwrap_or(own).to_string_lossy().into_owned())
}
