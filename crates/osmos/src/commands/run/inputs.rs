//! What `--in` supplies: the files are copied into the run's folder, and the text of each PDF is put beside them.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anstream::eprintln;
use osmos_model::{
    Code, Digest, Refusal, limits,
    text::{self, counted, grouped, listed, quoted},
};
use osmos_runner::{INPUT_TEXTS, INPUTS, Input, is_image, is_pdf, text_of_file};
use serde_json::{Value, json};

use crate::{
    commands::pdf_text,
    failure::{Failure, Result},
};

/// A file's text goes into the log only up to this, which leaves room for JSON's escapes.
const LOGGED_BYTES: usize = limits::BODY_BYTES / 2;
/// Enough of a file to tell what kind it is.
const START_BYTES: usize = 8_192;
const NAMES_SHOWN: usize = 5;

/// The path of each file, by its name for the team.
pub(super) struct Supplied(BTreeMap<PathBuf, PathBuf>);

impl Supplied {
    /// The files at or under `paths`. Hidden ones in a folder are left out, since they often hold secrets, and so are links.
    pub(super) fn find(paths: &[PathBuf]) -> Result<Self> {
        let mut found = BTreeMap::new();
        let mut hidden = Vec::new();
        let mut links = Vec::new();
        let mut bytes = 0;
        let named = |path: &PathBuf| (PathBuf::from(path.file_name().unwrap_or_default()), path.clone());
        let mut next: Vec<(PathBuf, PathBuf)> = paths.iter().map(named).collect();
        while let Some((name, path)) = next.pop() {
            let unreadable = |error| Failure::file("read", &path, &error);
            let metadata = fs::metadata(&path).map_err(unreadable)?;
            if metadata.is_dir() {
                for entry in fs::read_dir(&path).map_err(unreadable)? {
                    let entry = entry.map_err(unreadable)?;
                    let kind = entry.file_type().map_err(unreadable)?;
                    match entry.file_name() {
                        own if own.to_string_lossy().starts_with('.') => {
                            hidden.push(name.join(own).to_string_lossy().into_owned());
                        }
                        own if kind.is_file() || kind.is_dir() => next.push((name.join(own), entry.path())),
                        own => links.push(name.join(own).to_string_lossy().into_owned()),
                    }
                }
                continue;
            }
            bytes += metadata.len();
            if found.insert(name.clone(), path).is_some() {
                let detail = format!("two inputs are called {}", name.display());
                return Err(Failure::invalid(detail, "pass their folders instead"));
            }
            check_size(found.len(), bytes)?;
        }
        if found.is_empty() && !paths.is_empty() {
            return Err(Failure::invalid(
                "--in names no file",
                "hidden files and links in a folder are left out",
            ));
        }
        warn("Left out, as they are hidden (name one to include it)", &hidden);
        warn("Left out, as they are links or devices", &links);
        Ok(Self(found))
    }

    /// Tells these files and this schema from any others. `None` if neither was given.
    pub(super) fn digest(&self, schema: Option<&Value>) -> Result<Option<Digest>> {
        if self.0.is_empty() && schema.is_none() {
            return Ok(None);
        }
        let mut digest = Digest::of(json!(schema).to_string().as_bytes());
        for (name, path) in &self.0 {
            // A pipe can be read only once, so it counts as new each time.
            let bytes = if path.is_file() {
                fs::read(path).map_err(|error| Failure::file("read", path, &error))?
            } else {
                format!("{:?}", SystemTime::now()).into_bytes()
            };
            digest = digest.keyed(&[name.as_os_str().as_encoded_bytes(), &bytes]);
        }
        Ok(Some(digest))
    }

    pub(super) async fn copy_into(&self, work: &Path) -> Result<Vec<Input>> {
        let mut inputs = Vec::new();
        let mut unreadable = Vec::new();
        let mut damaged = Vec::new();
        for (name, path) in &self.0 {
            let copy = work.join(INPUTS).join(name);
            let text_file = work.join(INPUT_TEXTS).join(name);
            let name = name.to_string_lossy().into_owned();
            let failed = |error| Failure::file("copy", path, &error);
            copy_file(path, &copy).map_err(failed)?;
            _ = fs::remove_file(&text_file);

            let mut readable = &copy;
            let start = start_of(&copy, START_BYTES).map_err(failed)?;
            let size = fs::metadata(&copy).map_err(failed)?.len() as usize;
            if is_pdf(&start) {
                match pdf_text::extract(&copy, &text_file).await {
                    Ok(()) => readable = &text_file,
                    Err(cause) => eprintln!("Models can't read {}: {cause}.", quoted(&name)),
                }
            } else if !(is_image(&start) && size <= limits::IMAGE_BYTES)
                && (size > limits::TEXT_FILE_BYTES || text_of_file(&start).is_none())
            {
                unreadable.push(name.clone());
            } else if !is_image(&start) && text::decode(&fs::read(&copy).map_err(failed)?).is_none() {
                damaged.push(name.clone());
            }
            let text =
                if self.0.len() <= limits::NOTES { logged_text(readable).map_err(failed)? } else { None };
            inputs.push(Input { name, text });
        }
        warn(
            "Only commands can read these, as they are too large, or are not text, a PDF or an image",
            &unreadable,
        );
        warn(
            "Models read \u{fffd} for some characters of these, as they are not UTF-8 (save them as that)",
            &damaged,
        );
        Ok(inputs)
    }
}

fn check_size(files: usize, bytes: u64) -> Result {
    let detail = match () {
        () if files > limits::INPUT_FILES => {
            format!("--in names more than {}", counted(limits::INPUT_FILES, "file"))
        }
        () if bytes > limits::INPUT_BYTES as u64 => {
            format!("--in names more than {} bytes", grouped(limits::INPUT_BYTES as u64))
        }
        () => return Ok(()),
    };
    Err(Refusal::new(Code::TooLarge, detail, "pass only the folders that the goal needs").into())
}

/// By reading, so that a pipe can be an input too, and a file that is read-only gives a copy that is not.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    io::copy(&mut File::open(from)?.take(limits::INPUT_BYTES as u64), &mut File::create(to)?).map(drop)
}

fn start_of(path: &Path, bytes: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(bytes as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn logged_text(path: &Path) -> io::Result<Option<String>> {
    let bytes = start_of(path, LOGGED_BYTES + 1)?;
    let fits = |text: &String| Value::from(text.as_str()).to_string().len() < limits::BODY_BYTES - 8_192;
    Ok(text_of_file(&bytes).filter(|text| bytes.len() <= LOGGED_BYTES && fits(text)))
}

fn warn(what: &str, names: &[String]) {
    let more = names.len().saturating_sub(NAMES_SHOWN);
    let more = if more > 0 { format!(" and {} more", grouped(more as u64)) } else { String::new() };
    if !names.is_empty() {
        eprintln!("{what}: {}{more}.", listed(names.iter().take(NAMES_SHOWN).map(|name| quoted(name))));
    }
}
