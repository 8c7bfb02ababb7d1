//! Reads a file that the user names, or stdin.

use std::{fs::File, io::Read, path::Path};

use osmos_model::{
    Code, Refusal,
    text::{self, grouped},
};

use crate::failure::{Failure, Result};

/// The text at `path`, or of stdin for `-`, however an editor saved it.
pub(crate) fn text(path: &Path, most_bytes: usize) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), most_bytes as u64);
    let (name, read) = match path.to_str() {
        Some("-") => ("the input".to_owned(), std::io::stdin().take(most + 1).read_to_end(&mut bytes)),
        _ => (
            path.display().to_string(),
            File::open(path).and_then(|file| file.take(most + 1).read_to_end(&mut bytes)),
        ),
    };
    read.map_err(|error| Failure::file("read", path, &error))?;
    if bytes.len() > most_bytes {
        let hint = format!("give at most {} bytes at a time", grouped(most));
        return Err(Refusal::new(Code::TooLarge, format!("{name} is too large"), hint).into());
    }
    text::decode(&bytes).ok_or(Failure::invalid(format!("{name} is not UTF-8"), "save it as UTF-8"))
}
