//! Findings as Markdown, which people can read and edit, and git can merge.
//!
//! ```text
//! ## `src/db.rs`, `src/pool.rs`
//!
//! - The pool must be closed before the log.
//!   A second line is indented. <!-- seen: 97779714 -->
//! ```

use std::collections::BTreeMap;

use osmos_model::{Refusal, text::quoted};

const HEADING: &str =
    "# Findings\n\nWhat agents have learned about this repository's files. `osmos memory load` reads it.\n";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Finding {
    pub(super) files: Vec<String>,
    pub(super) text: String,
    /// The hash of the files as they were.
    pub(super) seen: Option<u64>,
}

/// What a page has above its first finding, which is its author's to write.
pub(super) fn opening_of(page: &str) -> String {
    let own = Vec::from_iter(lines(page).take_while(|line| !line.starts_with("## "))).join("\n");
    if own.trim().is_empty() { HEADING.to_owned() } else { format!("{}\n", own.trim_end()) }
}

/// In a fixed order, so that the file changes only where the findings do.
pub(super) fn write(opening: &str, findings: &[Finding]) -> String {
    let mut by_files = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        by_files.entry(&finding.files).or_default().push(finding);
    }
    let mut page = opening.to_owned();
    for (files, mut findings) in by_files {
        page += &format!("\n## `{}`\n\n", files.join("`, `"));
        findings.sort();
        for Finding { text, seen, .. } in findings {
            let seen = seen.map(|seen| format!(" <!-- seen: {seen} -->")).unwrap_or_default();
            page += &format!("- {}{seen}\n", text.replace('\n', "\n  "));
        }
    }
    page
}

pub(super) fn read(page: &str) -> Result<Vec<Finding>, Refusal> {
    let mut findings: Vec<Finding> = Vec::new();
    let mut files = Vec::new();
    let mut is_in_item = false;
    for (number, line) in (1..).zip(lines(page)) {
        let item = ["- ", "* ", "+ "].into_iter().find_map(|mark| line.strip_prefix(mark));
        if let Some(heading) = line.strip_prefix("## ") {
            files = files_in(heading);
            is_in_item = false;
        } else if let Some(text) = item.filter(|_| !files.is_empty()) {
            findings.push(Finding { files: files.clone(), text: text.trim().to_owned(), seen: None });
            is_in_item = true;
        } else if let Some(last) =
            findings.last_mut().filter(|_| is_in_item && !line.starts_with(|c: char| !c.is_whitespace()))
        {
            last.text += &format!("\n{}", line.strip_prefix("  ").unwrap_or(line.trim_start()));
        } else if item.is_some() || !(files.is_empty() || line.is_empty()) {
            return Err(Refusal::invalid(
                format!("line {number}, {}, is no finding about a file", quoted(line)),
                "begin each with `- `, beneath a heading such as ## `src/db.rs`",
            ));
        }
    }
    for finding in &mut findings {
        let whole = finding.text.trim().to_owned();
        let marked = whole.strip_suffix(" -->").and_then(|rest| rest.rsplit_once(" <!-- seen: "));
        finding.seen = marked.and_then(|(_, seen)| seen.parse().ok());
        finding.text = marked.map_or(&*whole, |(text, _)| text).to_owned();
    }
    Ok(findings)
}

fn lines(page: &str) -> impl Iterator<Item = &str> {
    page.lines().flat_map(|line| line.split('\r')).map(str::trim_end)
}

fn files_in(heading: &str) -> Vec<String> {
    let separator = if heading.contains('`') { "`, `" } else { "," };
    let mut files =
        Vec::from_iter(heading.split(separator).map(|file| file.trim().trim_matches('`').replace('\\', "/")));
    files.sort();
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_of_any_shape_is_read_back_as_it_was_written() {
        let text = "It has lines.\n\n## `not a heading`\n- nor an item\n    indented".to_owned();
        let findings = [Finding { files: vec!["a, b.rs".into(), "c".into()], text, seen: Some(12) }];
        let opening = "# Our findings\n\nKeep them short.\n";
        for line_end in ["\n", "\r\n", "\r"] {
            let page = write(opening, &findings).replace('\n', line_end);
            assert_eq!((&*opening_of(&page), &*read(&page).unwrap()), (opening, &findings[..]));
        }
        assert!(read("## `a`\n- one\n<<<<<<< HEAD\n").unwrap_err().detail.contains("line 3"));
    }
}
