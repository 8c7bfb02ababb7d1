//! The messages of our commits.

use std::sync::LazyLock;

use osmos_model::{
    Event, Seq,
    text::{clip, one_line},
};
use regex::Regex;

/// Comes before a task's subject, in the commit that takes its work out again.
pub(crate) const REVERT: &str = "Revert ";

/// What forges and CI act on in a commit's message, and what stands for each in ours.
const LIVE_MARKS: [(&str, &str); 5] =
    [("[", "("), ("]", ")"), ("@", "(at)"), ("://", ": "), ("NO_CI", "NO CI")];
static ISSUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(?:#|\bGH-)(\d)").expect("the pattern is valid"));

/// A task as the subject of a commit. Its title closes no issue, mentions nobody and skips no CI.
pub fn subject(task: &Event) -> String {
    let title = one_line(&clip(task.text("title").unwrap_or_default(), 72));
    let title = LIVE_MARKS.iter().fold(title, |title, (mark, plain)| title.replace(mark, plain));
    format!("Task {}: {}", task.seq.0, ISSUE.replace_all(&title, "no. $1"))
}

/// The task that a [`subject`] names.
pub(crate) fn task_in(subject: &str) -> Option<Seq> {
    subject.strip_prefix("Task ")?.split_once(':')?.0.parse().ok()
}

/// An id, unlike a seq, names one task among those of every space.
pub(crate) fn trailer(task: &Event) -> String {
    format!("Osmos-Task: {}", &task.id.to_string()[..24])
}
