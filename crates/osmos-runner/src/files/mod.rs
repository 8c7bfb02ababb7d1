//! The files that a model can read: the run's inputs, and its own folder.

mod search;
mod table;
mod terms;
mod tools;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use osmos_model::{Refusal, limits, suggest, text};

pub(crate) use self::{search::best_passages, table::labelled, tools::FileTool};
use crate::{Folder, provider::Image};

/// The folders of a run for its inputs, and for the text of those that are PDFs.
pub const INPUTS: &str = "in";
pub const INPUT_TEXTS: &str = "in-text";

/// Files by the names that a model knows them by. It opens only what is listed here, so no name can lead elsewhere.
#[derive(Default)]
pub(crate) struct Shelf {
    pub(crate) files: BTreeMap<String, File>,
}

pub(crate) struct File {
    /// For a PDF, the path of its text.
    path: PathBuf,
    pub(crate) bytes: u64,
}

pub(crate) enum Content {
    Text(String),
    Image(Image),
    /// Why no model can read it.
    Unreadable(&'static str),
}

impl Shelf {
    /// The inputs of the run in `work`, under `in/`, and then the files in `own`.
    pub(crate) fn of(work: Option<&Path>, own: Option<&Folder>) -> Self {
        let mut shelf = Self::default();
        let prefix = format!("{INPUTS}/");
        if let Some(work) = work {
            shelf.add(&Folder(work.join(INPUTS)), &prefix);
        }
        if let Some(own) = own {
            shelf.add(own, "");
        }
        if let Some(work) = work {
            shelf.add(&Folder(work.join(INPUT_TEXTS)), &prefix);
        }
        shelf
    }

    fn add(&mut self, folder: &Folder, prefix: &str) {
        for (name, bytes) in folder.list().unwrap_or_default() {
            self.files.insert(format!("{prefix}{name}"), File { path: folder.0.join(&name), bytes });
        }
    }

    /// The file that `typed` means. Models leave out folders, so the end of a name will do if only one has it.
    pub(crate) fn find(&self, typed: &str) -> Result<(&String, &File), Refusal> {
        let typed = typed.trim().trim_start_matches("./").trim_start_matches('/');
        if let Some(found) = self.files.get_key_value(typed) {
            return Ok(found);
        }
        let ending = format!("/{}", typed.to_lowercase());
        let mut matches =
            self.files.iter().filter(|(name, _)| format!("/{}", name.to_lowercase()).ends_with(&ending));
        if let (Some(only), None) = (matches.next(), matches.next()) {
            return Ok(only);
        }
        let hint = suggest::hint(typed, "files", self.files.keys().map(String::as_str));
        Err(Refusal::invalid(format!("no file is called {}", text::quoted(typed)), hint))
    }

    /// Keeps the files at or under `typed`.
    fn narrow(&mut self, typed: &str) -> Result<(), Refusal> {
        let typed = typed.trim().trim_start_matches("./").trim_matches('/');
        let folder = format!("/{typed}/");
        let is_inside = |name: &String| format!("/{name}").contains(&folder);
        if matches!(typed, "" | "." | "*") {
            return Ok(());
        }
        if self.files.keys().any(is_inside) {
            self.files.retain(|name, _| is_inside(name));
        } else {
            let only = self.find(typed)?.0.clone();
            self.files.retain(|name, _| *name == only);
        }
        Ok(())
    }

    /// The names and texts of the files that are text, one at a time.
    fn texts(&self) -> impl Iterator<Item = (&String, String)> {
        self.files.iter().filter_map(|(name, file)| match file.content() {
            Content::Text(text) => Some((name, text)),
            Content::Image(_) | Content::Unreadable(_) => None,
        })
    }
}

impl File {
    pub(crate) fn content(&self) -> Content {
        if self.bytes > limits::TEXT_FILE_BYTES as u64 {
            return Content::Unreadable("it is too large");
        }
        let Ok(bytes) = fs::read(&self.path) else { return Content::Unreadable("it can't be opened") };
        if Image::media_type(&bytes).is_some() {
            return Image::of(&bytes).map_or(Content::Unreadable("it is too large an image"), Content::Image);
        }
        let cause =
            if is_pdf(&bytes) { "it is a PDF with no text that can be read" } else { "it is not text" };
        text_of_file(&bytes).map_or(Content::Unreadable(cause), Content::Text)
    }
}

/// The text in `bytes`, with Unix line ends, unless they are of another kind of file.
pub fn text_of_file(bytes: &[u8]) -> Option<String> {
    if is_pdf(bytes) || Image::media_type(bytes).is_some() {
        return None;
    }
    let text = text::decode_lossy(bytes);
    // A log may have a few such characters after a crash, and is text all the same.
    let odd = text.matches(['\0', char::REPLACEMENT_CHARACTER]).count();
    (odd * 10 <= text.chars().count())
        .then(|| text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', ""))
}

pub fn is_pdf(bytes: &[u8]) -> bool {
    bytes.starts_with(b"%PDF-")
}

/// Whether a model that takes images can be shown `bytes`.
pub fn is_image(bytes: &[u8]) -> bool {
    Image::media_type(bytes).is_some() && bytes.len() <= limits::IMAGE_BYTES
}
