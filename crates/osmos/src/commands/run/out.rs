//! What `--out` receives.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use osmos_client::Client;
use osmos_model::{Room, artifact::ArtifactStatus};
use serde_json::Value;

use crate::{
    commands::artifacts::export,
    failure::{Failure, Result},
};

const RESULT: &str = "result.md";

/// Checked before the run, so that no tokens are spent on a result with nowhere to go.
pub(super) fn check_out(path: &Path) -> Result {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder).map_err(|error| Failure::file("make", folder, &error))
}

/// Where `--out` leads. It is a folder if it is spelt as one, or if there are artifacts to put in it.
pub(super) struct Out {
    pub(super) path: PathBuf,
    pub(super) admin: Client,
    /// A goal in phases has its artifacts as its result.
    pub(super) is_phased: bool,
}

impl Out {
    pub(super) async fn save(&self, result: Option<&Value>) -> Result {
        let mut by_room: BTreeMap<Room, Vec<_>> = BTreeMap::new();
        for artifact in self.admin.artifacts().await?.artifacts {
            by_room.entry(artifact.room.clone()).or_default().push(artifact);
        }
        if self.path.is_file() && !by_room.is_empty() {
            anstream::eprintln!(
                "{} is a file, so it can't take the artifacts. `osmos artifacts --out DIR` writes them.",
                self.path.display()
            );
            by_room.clear();
        }
        let is_result = |it: &ArtifactStatus| self.is_phased || it.artifact.eq_ignore_ascii_case(RESULT);
        let has_result = by_room.get(&Room::MAIN).is_some_and(|artifacts| artifacts.iter().any(is_result));
        for (room, artifacts) in by_room {
            let folder = if room == Room::MAIN { self.path.clone() } else { self.path.join(&*room) };
            fs::create_dir_all(&folder).map_err(|error| Failure::file("make", &folder, &error))?;
            export(&self.admin, artifacts, &folder, false).await?;
        }
        if has_result {
            return Ok(());
        }
        result.map_or(Ok(()), |result| save(&self.path, result))
    }
}

fn save(path: &Path, result: &Value) -> Result {
    let is_folder = path.is_dir() || path.as_os_str().to_string_lossy().ends_with('/');
    let path = if is_folder { path.join(RESULT) } else { path.to_owned() };
    check_out(&path)?;
    fs::write(&path, text_of(result).trim_end_matches('\n').to_owned() + "\n")
        .map_err(|error| Failure::file("write", &path, &error))
}

pub(super) fn text_of(result: &Value) -> String {
    match result {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => format!("{other:#}"),
    }
}
