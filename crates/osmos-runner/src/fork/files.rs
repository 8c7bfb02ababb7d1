//! What a command tool changes in its agent's folder. A fork doesn't run the command, and needs its files all the same.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Component, Path},
    time::SystemTime,
};

use osmos_guard::calls::Secrets;
use osmos_model::Refusal;
use serde::{Deserialize, Serialize};

use crate::Folder;

/// The text that is kept for one call.
const KEPT_BYTES: u64 = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChangedFile {
    pub(super) name: String,
    pub(super) change: Change,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Written(String),
    /// It is large or is no text, so a fork gets it as the original run left it.
    NotKept,
    Removed,
}

/// The size of each file in a folder, and when it was written.
pub(crate) struct Listing(BTreeMap<String, (u64, Option<SystemTime>)>);

impl Listing {
    pub(crate) fn of(folder: &Folder) -> Self {
        let written = |name: &str| fs::metadata(folder.0.join(name)).and_then(|file| file.modified()).ok();
        let files = folder.list().unwrap_or_default().into_iter();
        Self(files.map(|(name, bytes)| (name.clone(), (bytes, written(&name)))).collect())
    }

    /// How `folder` has changed since this listing of it.
    pub(crate) fn changes_in(&self, folder: &Folder) -> Vec<ChangedFile> {
        let Self(now) = Self::of(folder);
        let removed = self.0.keys().filter(|name| !now.contains_key(*name));
        let mut changes =
            Vec::from_iter(removed.map(|name| ChangedFile { name: name.clone(), change: Change::Removed }));
        let mut room = KEPT_BYTES;
        for (name, (bytes, _)) in now.iter().filter(|(name, file)| self.0.get(*name) != Some(file)) {
            let text = (*bytes <= room).then(|| fs::read_to_string(folder.0.join(name)).ok()).flatten();
            room -= if text.is_some() { *bytes } else { 0 };
            changes.push(ChangedFile {
                name: name.clone(),
                change: text.map_or(Change::NotKept, Change::Written),
            });
        }
        changes
    }
}

impl ChangedFile {
    /// A conversation holds no secret, so a file that has one is not kept there.
    pub(crate) fn blank(&mut self, secrets: &Secrets) {
        if matches!(&self.change, Change::Written(text) if secrets.blank(text.clone()) != *text) {
            self.change = Change::NotKept;
        }
    }

    /// Makes the same change in `folder`. `original` is the folder in which it was first made.
    pub(crate) fn repeat(&self, original: &Path, folder: &Folder) -> Result<(), Refusal> {
        let path = folder.0.join(&self.name);
        let is_inside = Path::new(&self.name).components().all(|part| matches!(part, Component::Normal(_)));
        if !is_inside || path.ancestors().take_while(|part| *part != folder.0).any(Path::is_symlink) {
            return Ok(());
        }
        let made = fs::create_dir_all(path.parent().unwrap_or(&folder.0)).and_then(|()| match &self.change {
            Change::Written(text) => fs::write(&path, text),
            Change::NotKept => fs::copy(original.join(&self.name), &path).map(drop),
            Change::Removed => fs::remove_file(&path),
        });
        match made {
            // The original went on to remove it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            made => made.map_err(|error| Refusal::file("write", &path, &error)),
        }
    }
}
