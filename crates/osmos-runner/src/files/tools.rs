//! The built-in tools for files.

use std::fmt::Write;

use osmos_model::{
    Body, Refusal,
    artifact::ArtifactName,
    limits,
    text::{clip, counted, quoted},
};
use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};

use super::{Content, Shelf, best_passages};
use crate::{Folder, output::Output, provider::ToolSpec};

/// How much of a long line `grep` shows on each side of a match.
const AROUND_CHARS: usize = 150;
const NEAR_MISS_TOKENS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileTool {
    List,
    Read,
    Grep,
    Write,
}

impl FileTool {
    pub(crate) const ALL: [Self; 4] = [Self::List, Self::Read, Self::Grep, Self::Write];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::List => "list_files",
            Self::Read => "read_file",
            Self::Grep => "grep",
            Self::Write => "write_file",
        }
    }

    pub(crate) fn spec(self) -> ToolSpec {
        let text = json!({"type": "string"});
        let place = json!({"type": "string", "description": "Only this folder or file"});
        let line = json!({"type": "integer", "description": "The line to start from"});
        let (description, properties, required): (_, _, &[&str]) = match self {
            Self::List => ("List the files.", json!({"path": place}), &[]),
            Self::Read => ("Read a file.", json!({"path": text, "line": line}), &["path"]),
            Self::Grep => (
                "Count and show the lines of files that match a regular expression, in any case.",
                json!({"pattern": text, "path": place}),
                &["pattern"],
            ),
            Self::Write => ("Write a whole file.", json!({"path": text, "text": text}), &["path", "text"]),
        };
        let parameters = json!({"type": "object", "properties": properties, "required": required});
        ToolSpec { name: self.name().into(), description: description.into(), parameters }
    }

    /// The whole result, which the caller shows in pages.
    pub(crate) fn run(self, mut shelf: Shelf, own: &Folder, args: &Body) -> Result<Output, Refusal> {
        let text = |name: &str| {
            let missing = || Refusal::invalid(format!("this call has no `{name}`"), "give it as text");
            args.get(name).and_then(Value::as_str).ok_or_else(missing)
        };
        match self {
            Self::List => {
                shelf.narrow(text("path").unwrap_or_default())?;
                Ok(Output::done(list(&shelf)))
            }
            Self::Read => {
                let line =
                    args.get("line").and_then(|line| line.as_u64().or_else(|| line.as_str()?.parse().ok()));
                read(&shelf, text("path")?, line.unwrap_or(1) as usize)
            }
            Self::Grep => {
                shelf.narrow(text("path").unwrap_or_default())?;
                Ok(Output::done(grep(&shelf, text("pattern")?)?))
            }
            Self::Write => {
                own.write(&text("path")?.parse::<ArtifactName>()?, text("text")?.as_bytes())?;
                Ok(Output::done("It is written."))
            }
        }
    }
}

fn list(shelf: &Shelf) -> String {
    let lines = shelf.files.iter().map(|(name, file)| format!("{name} ({} bytes)\n", file.bytes));
    format!("{}:\n{}", counted(shelf.files.len(), "file"), lines.collect::<String>())
}

fn read(shelf: &Shelf, typed: &str, line: usize) -> Result<Output, Refusal> {
    let (name, file) = shelf.find(typed)?;
    match file.content() {
        Content::Text(text) => {
            let start: usize = text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
            if start == text.len() && start > 0 {
                let detail = format!("{} has only {}", quoted(name), counted(text.lines().count(), "line"));
                return Err(Refusal::invalid(detail, "start from an earlier line"));
            }
            Ok(Output::done(&text[start..]))
        }
        Content::Image(image) => {
            Ok(Output { images: vec![image], ..Output::done(format!("This is {name}.")) })
        }
        Content::Unreadable(cause) => {
            Err(Refusal::invalid(format!("can't read {}: {cause}", quoted(name)), "do without it"))
        }
    }
}

/// What is no regular expression is taken as plain text.
fn pattern(typed: &str) -> Result<Regex, Refusal> {
    let build = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).build();
    let built = build(typed).or_else(|_| build(&regex::escape(typed)));
    built.map_err(|_| Refusal::invalid("this pattern is too large", "give a shorter one"))
}

fn grep(shelf: &Shelf, typed: &str) -> Result<String, Refusal> {
    let pattern = pattern(typed)?;
    let mut shown = String::new();
    let mut lines = 0;
    let mut files = 0;
    let mut searched = 0;
    for (name, text) in shelf.texts() {
        let before = lines;
        for (line, number) in text.lines().zip(1..) {
            let Some(found) = pattern.find(line) else { continue };
            lines += 1;
            // The count goes on, and the caller says that the lines are cut.
            if shown.len() <= limits::TOOL_RESULT_BYTES {
                _ = writeln!(shown, "{name}:{number}: {}", around(line, found.start()));
            }
        }
        files += usize::from(lines > before);
        searched += 1;
    }
    let unread = match shelf.files.len() - searched {
        0 => String::new(),
        count => format!(" Not searched, as they are not text: {}.", counted(count, "file")),
    };
    // A model takes "no match" for "no such fact", though it has only guessed the wording wrongly.
    if lines == 0
        && let Some(near) = best_passages(shelf, typed, NEAR_MISS_TOKENS)
    {
        shown = format!("These passages have some of its words.\n\n{near}");
    }
    Ok(format!("Matches: {} in {}.{unread}\n{shown}", counted(lines, "line"), counted(files, "file")))
}

fn around(line: &str, at: usize) -> String {
    let start = line.floor_char_boundary(at.saturating_sub(AROUND_CHARS));
    format!("{}{}", if start > 0 { "…" } else { "" }, clip(&line[start..], 3 * AROUND_CHARS))
}
