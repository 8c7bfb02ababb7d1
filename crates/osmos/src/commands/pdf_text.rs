//! Reads the text of a PDF. The library may crash, hang or print on an odd file, so it runs in a process of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use osmos_model::text::{clip, one_line};
use tokio::{process::Command, time::timeout};

use crate::failure::{Failure, Result};

const LIMIT: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub(crate) struct Args {
    pdf: PathBuf,
    text: PathBuf,
}

pub(crate) fn run(Args { pdf, text }: &Args) -> Result {
    let unreadable = |cause: &str| Failure::invalid(cause, "convert it to text");
    let pages = pdf_extract::extract_text_by_pages(pdf)
        .map_err(|error| unreadable(&format!("it is damaged or locked ({error})")))?;
    if pages.iter().all(|page| page.trim().is_empty()) {
        return Err(unreadable("it has no text, and may be a scan"));
    }
    let pages = pages.iter().zip(1..).map(|(page, number)| match page.trim() {
        "" => format!("[Page {number} has no text, and may be a scan]\n\n"),
        text => format!("[Page {number}]\n{text}\n\n"),
    });
    fs::create_dir_all(text.parent().unwrap_or(text))?;
    Ok(fs::write(text, pages.collect::<String>().replace('\0', ""))?)
}

/// Writes the text of `pdf` to the file `text`, or says why there is none.
pub(crate) async fn extract(pdf: &Path, text: &Path) -> std::result::Result<(), String> {
    let mut command = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    command.arg("pdf-text").args([pdf, text]).stdin(Stdio::null()).kill_on_drop(true);
    let ran =
        timeout(LIMIT, command.output()).await.map_err(|_| "its text takes too long to read".to_owned())?;
    let ran = ran.map_err(|error| error.to_string())?;
    if ran.status.success() {
        return Ok(());
    }
    let complaint = String::from_utf8_lossy(&ran.stderr);
    let cause = complaint.lines().find_map(|line| line.strip_prefix("error: "));
    Err(one_line(&clip(cause.unwrap_or("its text is in a form that can't be read"), 200)))
}
