//! What `--in` supplies, and what `--out` receives.

use std::{
    fs,
    path::{Path, PathBuf},
};

use osmos_client::Client;
use osmos_model::{Room, limits, text};
use osmos_runner::Input;
use serde_json::Value;

use crate::{
    commands::artifacts::export,
    failure::{Failure, Result},
};

const RESULT: &str = "result.md";

/// A file's text goes into the log only up to this, which leaves room for JSON's escapes.
const TEXT_BYTES: u64 = limits::BODY_BYTES as u64 / 2;

/// A file, and its name for the team.
pub(super) struct Supplied {
    path: PathBuf,
    name: PathBuf,
}

/// The files at or under `paths`. Hidden ones in a folder are left out, since they often hold secrets.
pub(super) fn find(paths: &[PathBuf]) -> Result<Vec<Supplied>> {
    let named =
        |path: &PathBuf| Supplied { path: path.clone(), name: path.file_name().unwrap_or_default().into() };
    let (mut found, mut next) = (Vec::<Supplied>::new(), paths.iter().rev().map(named).collect::<Vec<_>>());
    while let Some(file) = next.pop() {
        let unreadable = |error| Failure::file("read", &file.path, &error);
        if fs::metadata(&file.path).map_err(unreadable)?.is_dir() {
            let mut entries: Vec<_> = fs::read_dir(&file.path)
                .map_err(unreadable)?
                .collect::<std::io::Result<_>>()
                .map_err(unreadable)?;
            entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
            entries.retain(|entry| entry.file_type().is_ok_and(|kind| kind.is_file() || kind.is_dir()));
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.file_name()));
            next.extend(
                entries
                    .iter()
                    .map(|entry| Supplied { path: entry.path(), name: file.name.join(entry.file_name()) }),
            );
        } else if found.iter().any(|other| other.name == file.name) {
            return Err(Failure::invalid(
                format!("two inputs are called {}", file.name.display()),
                "pass their folders instead",
            ));
        } else if found.len() == limits::NOTES {
            return Err(Failure::invalid(
                format!("--in names more than {} files", limits::NOTES),
                "pass fewer, or join them into one",
            ));
        } else {
            found.push(file);
        }
    }
    Ok(found)
}

/// Copies the files to `in` under the work folder.
pub(super) fn supply(files: &[Supplied], work: &Path) -> Result<Vec<Input>> {
    fs::create_dir_all(work).map_err(|error| Failure::file("make", work, &error))?;
    let supply = |Supplied { path, name }: &Supplied| {
        let copy = work.join("in").join(name);
        fs::create_dir_all(copy.parent().unwrap_or(work))?;
        let size = std::io::copy(&mut fs::File::open(path)?, &mut fs::File::create(&copy)?)?;
        let text = if size <= TEXT_BYTES { text::decode(&fs::read(&copy)?) } else { None };
        let is_text = |text: &String| {
            !text.contains('\0') && Value::from(text.as_str()).to_string().len() < limits::BODY_BYTES - 8_192
        };
        let text = text.filter(is_text).map(|text| text.replace("\r\n", "\n"));
        if text.is_none() {
            anstream::eprintln!(
                "Only commands can read {}: it is not text, or is over {TEXT_BYTES} bytes.",
                text::quoted(&name.to_string_lossy())
            );
        }
        Ok(Input { name: name.to_string_lossy().into_owned(), text })
    };
    files.iter().map(|file| supply(file).map_err(|error| Failure::file("copy", &file.path, &error))).collect()
}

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
        let mut artifacts = self.admin.artifacts().await?.artifacts;
        artifacts.retain(|it| it.room == Room::MAIN);
        let is_said = self.is_phased || artifacts.iter().any(|it| it.artifact.eq_ignore_ascii_case(RESULT));
        match (artifacts.is_empty(), self.path.is_file()) {
            (true, _) => {}
            (false, true) => anstream::eprintln!(
                "{} is a file, so it can't take the artifacts. `osmos artifacts --out DIR` writes them.",
                self.path.display()
            ),
            (false, false) => {
                fs::create_dir_all(&self.path).map_err(|error| Failure::file("make", &self.path, &error))?;
                export(&self.admin, artifacts, &self.path, false).await?;
                if is_said {
                    return Ok(());
                }
            }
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
