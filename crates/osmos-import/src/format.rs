//! Tells a file's format from its content and its name.

use std::path::Path;

use crate::{Error, error::FORMATS_HINT, tracker::backlog};

/// Formats that we don't read. Their descriptions may hold checkboxes, which must not pass for the tasks.
const UNREAD_EXTENSIONS: [(&str, &str); 9] = [
    ("csv", "CSV"),
    ("tsv", "TSV"),
    ("yaml", "YAML"),
    ("yml", "YAML"),
    ("toml", "TOML"),
    ("xml", "XML"),
    ("html", "HTML"),
    ("org", "Org"),
    ("taskpaper", "TaskPaper"),
];

pub(crate) enum Format {
    Json,
    /// Markdown that describes one task, whose checkboxes are its acceptance criteria.
    TaskFile,
    Checklist,
}

impl Format {
    pub(crate) fn of(text: &str, file: Option<&str>) -> Result<Self, Error> {
        if is_json(text) {
            return Ok(Self::Json);
        }
        if let Some(name) = file.and_then(unread_by_name).or_else(|| unread_by_first_line(text)) {
            return Err(Error::invalid(
                format!("this file is {name}, which can't be imported"),
                FORMATS_HINT,
            ));
        }
        Ok(if backlog::is_task_file(text) { Self::TaskFile } else { Self::Checklist })
    }
}

/// Markdown may start with a bracket too, for a link, a badge or a checkbox.
fn is_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    match marks.next() {
        Some('{') => !matches!(marks.next(), Some('{' | '%')),
        Some('[') => match marks.next() {
            Some('{') => true,
            Some('[') => matches!(marks.next(), Some('{' | '[' | ']')),
            Some(']') => matches!(marks.next(), None | Some('[' | '{')),
            _ => false,
        },
        _ => false,
    }
}

fn unread_by_name(file: &str) -> Option<&'static str> {
    let extension = Path::new(file).extension()?;
    let (_, name) = UNREAD_EXTENSIONS.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known))?;
    Some(name)
}

fn unread_by_first_line(text: &str) -> Option<&'static str> {
    let line = text.trim_start().lines().next()?.to_lowercase();
    let names_a_title = |cell: &str| matches!(cell.trim_matches('"'), "title" | "summary" | "name");
    if line.starts_with("#+") || line.starts_with("* todo ") && text.contains("\n** ") {
        Some("Org")
    } else if line.starts_with("<?xml") {
        Some("XML")
    } else if line.contains(',') && line.split(',').any(names_a_title) {
        Some("CSV")
    } else {
        None
    }
}
