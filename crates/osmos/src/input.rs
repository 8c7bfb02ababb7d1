//! Reads a file that the user names, or stdin.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use osmos_model::{
    Code, Refusal,
    text::{self, grouped},
};

use crate::failure::{Failure, Result};

/// The text at `path`, or of stdin for `-`, however an editor saved it.
pub(crate) fn text(path: &Path, most_bytes: usize) -> Result<String> {
    text_from(open(path)?, path, most_bytes)
}

pub(crate) fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    Ok(match path.to_str() {
        Some("-") => Box::new(std::io::stdin().lock()),
        _ => Box::new(BufReader::new(File::open(path).map_err(|error| Failure::file("read", path, &error))?)),
    })
}

pub(crate) fn text_from(input: impl Read, path: &Path, most_bytes: usize) -> Result<String> {
    text::decode(&bytes_from(input, path, most_bytes)?)
        .ok_or(Failure::invalid(format!("{} is not UTF-8", name(path)), "save it as UTF-8"))
}

pub(crate) fn bytes(path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    bytes_from(open(path)?, path, most_bytes)
}

fn bytes_from(input: impl Read, path: &Path, most_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let most = most_bytes as u64;
    input.take(most + 1).read_to_end(&mut bytes).map_err(|error| Failure::file("read", path, &error))?;
    if bytes.len() > most_bytes {
        let hint = format!("give at most {} bytes at a time", grouped(most));
        return Err(Refusal::new(Code::TooLarge, format!("{} is too large", name(path)), hint).into());
    }
    Ok(bytes)
}

fn name(path: &Path) -> String {
    if path == "-" { "the input".into() } else { path.display().to_string() }
}
