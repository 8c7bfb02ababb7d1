//! Where two changes of one file conflict, by the rule of git's three-way merge.
//!
//! Each side is a list of *hunks*: ranges of the base's lines, and what replaces each. Two hunks conflict if their
//! ranges overlap or touch, unless they are the same.
//!
//! ```text
//! base     a b c d e
//! theirs   a B c d e      replaces 1..2
//! ours     a b C d e      replaces 2..3, which touches it: a conflict
//! ours     a b c D e      replaces 3..4, with a line between: none
//! ```

use std::{fmt::Write, ops::Range};

use osmos_model::text::{changes, clip, printable};

/// How much of another's change is shown.
const SHOWN_LINES: usize = 40;
const LINE_CHARS: usize = 160;

#[derive(PartialEq)]
pub(crate) struct Hunk<'a> {
    replaced: Range<usize>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
}

impl Hunk<'_> {
    fn touches(&self, other: &Self) -> bool {
        self.replaced.start <= other.replaced.end && other.replaced.start <= self.replaced.end
    }

    pub(crate) fn touches_any(&self, others: &[Self]) -> bool {
        others.iter().any(|other| self.touches(other))
    }

    pub(crate) fn conflicts_with(&self, others: &[Self]) -> bool {
        others.iter().any(|other| self.touches(other) && self != other)
    }
}

/// Line endings make no difference, since git may convert them in a checkout.
pub(crate) fn hunks<'a>(base: &'a str, changed: &'a str) -> Vec<Hunk<'a>> {
    let before = Vec::from_iter(base.lines());
    let after = Vec::from_iter(changed.lines());
    let hunk = |(old, new): (Range<usize>, Range<usize>)| Hunk {
        old: before[old.clone()].to_vec(),
        new: after[new].to_vec(),
        replaced: old,
    };
    changes(&before, &after).into_iter().map(hunk).collect()
}

/// The hunks as a diff. Each line has a margin, so that none can pass for our own words.
pub(crate) fn show(hunks: &[Hunk<'_>]) -> String {
    let mut lines = Vec::new();
    for hunk in hunks {
        lines.push(format!("@@ line {}", hunk.replaced.start + 1));
        lines.extend(hunk.old.iter().map(|line| format!("-{}", clip(line, LINE_CHARS))));
        lines.extend(hunk.new.iter().map(|line| format!("+{}", clip(line, LINE_CHARS))));
    }
    let mut shown = String::new();
    for line in lines.iter().take(SHOWN_LINES) {
        _ = writeln!(shown, "| {}", printable(line));
    }
    if lines.len() > SHOWN_LINES {
        _ = writeln!(shown, "| … and {} more lines", lines.len() - SHOWN_LINES);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conflict(theirs: &str, ours: &str) -> bool {
        let [base, theirs, ours] = ["a b c d e", theirs, ours].map(|text| text.replace(' ', "\n"));
        hunks(&base, &theirs).iter().any(|hunk| hunk.conflicts_with(&hunks(&base, &ours)))
    }

    #[test]
    fn changes_conflict_where_they_touch_and_differ() {
        assert!(conflict("a B c d e", "a b C d e"));
        assert!(conflict("a b c d e f", "a b c d e g"));
        assert!(conflict("", "a b c D e"));
        assert!(!conflict("a B c d e", "a b c D e"));
        assert!(!conflict("a B c d e", "a B c d E"));
    }
}
