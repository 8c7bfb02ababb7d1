//! What a client's editing tool is about to do to a file.

use std::path::{Path, PathBuf};

use serde_json::Value;

const EDITORS: [&str; 9] =
    ["Edit", "Write", "MultiEdit", "NotebookEdit", "Delete", "write_file", "replace", "edit", "write"];

#[derive(Clone)]
pub(super) struct Edit {
    pub(super) path: PathBuf,
    change: Change,
}

#[derive(Clone)]
enum Change {
    /// The whole new text. A file that is deleted has none left.
    Write(String),
    Replace(Vec<Replacement>),
    /// The lines of an `*** Update File:` section.
    Patch(Vec<String>),
    Unknown,
}

#[derive(Clone)]
struct Replacement {
    old: String,
    new: String,
    is_for_all: bool,
}

impl Edit {
    pub(super) fn writing(path: PathBuf, text: Option<String>) -> Self {
        Self { path, change: text.map_or(Change::Unknown, Change::Write) }
    }

    pub(super) fn by_tool(tool: &str, args: &Value, folder: &Path) -> Vec<Self> {
        let command = text_in(args, &["command", "patchText"]).unwrap_or_default();
        if tool == "apply_patch" || command.contains("apply_patch") {
            // A shell may change folder before it applies a patch.
            let moved = command.strip_prefix("cd ").and_then(|rest| rest.split_once(" &&"));
            let moved = moved.map(|(to, _)| to.trim_matches(['"', '\'']));
            return in_patch(
                command,
                &folder.join(moved.or(text_in(args, &["workdir"])).unwrap_or_default()),
            );
        }
        let path = text_in(args, &["file_path", "filePath", "notebook_path", "path"]);
        let Some(path) = path.filter(|_| EDITORS.contains(&tool)) else { return Vec::new() };
        let steps = args["edits"].as_array().map_or(std::slice::from_ref(args), Vec::as_slice);
        let change = if tool == "Delete" {
            Change::Write(String::new())
        } else if let Some(text) = text_in(args, &["content", "contents"]) {
            Change::Write(text.to_owned())
        } else {
            steps
                .iter()
                .map(Replacement::in_args)
                .collect::<Option<_>>()
                .map_or(Change::Unknown, Change::Replace)
        };
        vec![Self { path: folder.join(path), change }]
    }

    /// The file's text after the edit. `None` if that can't be told, as when a client matches passages loosely.
    pub(super) fn applied_to(&self, text: &str) -> Option<String> {
        let mut text = text.replace("\r\n", "\n");
        match &self.change {
            Change::Write(new) => Some(new.clone()),
            Change::Replace(steps) => {
                for Replacement { old, new, is_for_all } in steps {
                    text.find(old)?;
                    text = text.replacen(old, new, if *is_for_all { usize::MAX } else { 1 });
                }
                Some(text)
            }
            Change::Patch(lines) => patched(&text, lines),
            Change::Unknown => None,
        }
    }
}

impl Replacement {
    fn in_args(args: &Value) -> Option<Self> {
        let is_set = |flag: &&str| args[flag] == true;
        let old = text_in(args, &["old_string", "oldString"])?.replace("\r\n", "\n");
        Some(Self {
            is_for_all: !old.is_empty() && ["replace_all", "replaceAll", "allow_multiple"].iter().any(is_set),
            new: text_in(args, &["new_string", "newString"])?.to_owned(),
            old,
        })
    }
}

fn text_in<'a>(args: &'a Value, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| args[name].as_str())
}

/// The edits in a patch of Codex's format, which OpenCode has too.
fn in_patch(patch: &str, folder: &Path) -> Vec<Edit> {
    let mut edits: Vec<Edit> = Vec::new();
    for line in patch.lines() {
        let header = line.strip_prefix("*** ").and_then(|header| header.split_once(": "));
        let Some((action, file)) = header else {
            match edits.last_mut().map(|edit| &mut edit.change) {
                Some(Change::Write(text)) if line.starts_with('+') => *text += &format!("{}\n", &line[1..]),
                Some(Change::Patch(lines)) => lines.push(line.to_owned()),
                Some(_) | None => {}
            }
            continue;
        };
        let change = match action {
            "Add File" | "Delete File" => Change::Write(String::new()),
            "Update File" => Change::Patch(Vec::new()),
            // The rest of the section changes the file under its new name.
            "Move to" => Change::Unknown,
            _ => continue,
        };
        edits.push(Edit { path: folder.join(file.trim_end()), change });
    }
    edits
}

/// A patch has no line numbers. Each chunk is found by its lines, after the chunk before and after the line that its `@@` names.
fn patched(text: &str, patch: &[String]) -> Option<String> {
    let mut lines = Vec::from_iter(text.lines());
    let mut start = 0;
    let patch = patch.split(|line| line == "*** End Patch").next()?;
    for chunk in patch.chunk_by(|_, next| !next.starts_with("@@")) {
        let mut old = Vec::new();
        let mut new = Vec::new();
        for line in chunk {
            if let Some(anchor) = line.strip_prefix("@@ ") {
                start += lines[start..].iter().position(|line| line.trim() == anchor.trim())? + 1;
            } else if let Some(removed) = line.strip_prefix('-') {
                old.push(removed);
            } else if let Some(added) = line.strip_prefix('+') {
                new.push(added);
            } else if let Some(kept) = line.strip_prefix(' ').or(line.is_empty().then_some("")) {
                old.push(kept);
                new.push(kept);
            }
        }
        let is_old =
            |window: &[&str]| window.iter().map(|line| line.trim()).eq(old.iter().map(|line| line.trim()));
        let at = if old.is_empty() {
            lines.len()
        } else {
            start + lines[start..].windows(old.len()).position(is_old)?
        };
        if !(old.is_empty() && new.is_empty()) {
            start = at + new.len();
            lines.splice(at..at + old.len(), new);
        }
    }
    Some(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn after(tool: &str, args: &Value) -> Option<String> {
        Edit::by_tool(tool, args, Path::new("/"))[0].applied_to("x\r\na\r\nx\r\nb\r\n")
    }

    #[test]
    fn each_clients_tool_gives_the_text_that_it_would_leave() {
        let patch = "*** Begin Patch\n*** Update File: f\n@@ a\n-x\n+y\n b\n*** End Patch\nEOF";
        assert_eq!(after("apply_patch", &json!({"command": patch})).unwrap(), "x\na\ny\nb");
        let one = json!({"file_path": "f", "old_string": "a\nx", "new_string": "y"});
        assert_eq!(after("Edit", &one).unwrap(), "x\ny\nb\n");
        let all = json!({"filePath": "f", "oldString": "x", "newString": "y", "replaceAll": true});
        assert_eq!(after("edit", &all).unwrap(), "y\na\ny\nb\n");
        assert_eq!(after("replace", &json!({"file_path": "f", "old_string": "z", "new_string": ""})), None);
    }
}
