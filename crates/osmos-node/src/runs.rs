//! The work folders of a space's runs, where a runner shares the node's data folder. They hold copies of events.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use osmos_model::{Digest, SpaceName, limits};
use osmos_text::mask::Mask;

use crate::{Context, Node};

const RUNS: &str = "runs";
/// The folder, in a run's, in which models' conversations are kept.
const CONVERSATIONS: &str = "conversations";

/// What an erasure takes out of a work folder.
pub(crate) struct Cleaning {
    /// What is masked in the conversations.
    pub(crate) mask: Mask,
    /// Whether it is masked in the other files too.
    pub(crate) reaches_all_files: bool,
    /// A file with one of these hashes is removed.
    pub(crate) blobs: Vec<Digest>,
}

impl Node {
    /// Has erasures and deletions reach the runs in this data folder.
    pub fn with_runs_in(self, data: &Path) -> Self {
        _ = self.context.runs.set(data.join(RUNS));
        self
    }
}

impl Context {
    pub(crate) async fn clean_runs(&self, space: &SpaceName, cleaning: Cleaning) -> io::Result<()> {
        let Some(work) = self.work_folder(space) else { return Ok(()) };
        tokio::task::spawn_blocking(move || each_file(&work, &|file| cleaning.clean(&work, file))).await?
    }

    pub(crate) async fn remove_runs(&self, space: &SpaceName) -> io::Result<()> {
        let Some(work) = self.work_folder(space) else { return Ok(()) };
        unless_absent(tokio::fs::remove_dir_all(work).await)
    }

    fn work_folder(&self, space: &SpaceName) -> Option<PathBuf> {
        Some(self.runs.get()?.join(&**space))
    }
}

impl Cleaning {
    fn clean(&self, work: &Path, file: &Path) -> io::Result<()> {
        let is_masked = self.reaches_all_files || file.starts_with(work.join(CONVERSATIONS));
        if !is_masked && self.blobs.is_empty() {
            return Ok(());
        }
        let mut bytes = fs::read(file)?;
        if is_masked && self.mask.cover_file(&mut bytes) {
            fs::write(file, bytes)
        } else if self.blobs.contains(&Digest::of(&bytes)) {
            fs::remove_file(file)
        } else {
            Ok(())
        }
    }
}

/// Links are not followed, since they may lead out of the data folder.
fn each_file(path: &Path, visit: &impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    if metadata.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| unless_absent(each_file(&entry?.path(), visit)))
    } else if metadata.is_file() && metadata.len() <= limits::INPUT_BYTES as u64 {
        visit(path)
    } else {
        Ok(())
    }
}

/// A runner may remove a file at any moment.
fn unless_absent(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
