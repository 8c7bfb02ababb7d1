//! Changes between lists of lines, and the unified diff in which an event records them.

use std::{fmt::Write, ops::Range};

use osmos_model::{Event, Refusal, text::changes};

/// At the line `at`, counted from 0 before the change, `old` gives way to `new`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Hunk<'a> {
    pub(super) at: usize,
    pub(super) old: Vec<&'a str>,
    pub(super) new: Vec<&'a str>,
}

pub(super) fn between<'a>(before: &[&'a str], after: &[&'a str]) -> Vec<Hunk<'a>> {
    let hunk = |(old, new): (Range<usize>, Range<usize>)| Hunk {
        at: old.start,
        old: before[old].to_vec(),
        new: after[new].to_vec(),
    };
    changes(before, after).into_iter().map(hunk).collect()
}

/// Applies `hunks` to `lines`, which need not be text. `make` gives an item for each new line.
pub(super) fn apply<'a, T: Clone>(
    lines: &[T],
    hunks: &[Hunk<'a>],
    mut make: impl FnMut(&'a str) -> T,
) -> Vec<T> {
    let mut after = Vec::with_capacity(lines.len());
    let mut kept_from = 0;
    for Hunk { at, old, new } in hunks {
        after.extend_from_slice(lines.get(kept_from..*at).unwrap_or_default());
        after.extend(new.iter().map(|line| make(line)));
        kept_from = at + old.len();
    }
    after.extend_from_slice(lines.get(kept_from..).unwrap_or_default());
    after
}

/// The hunks that undo `hunks`.
pub(super) fn inverse<'a>(hunks: &[Hunk<'a>]) -> Vec<Hunk<'a>> {
    let mut added = 0;
    let mut removed = 0;
    let undo = |Hunk { at, old, new }: &Hunk<'a>| {
        let hunk = Hunk { at: at + added - removed, old: new.clone(), new: old.clone() };
        added += new.len();
        removed += old.len();
        hunk
    };
    hunks.iter().map(undo).collect()
}

/// A unified diff with no context, whose headers give only the line at which each hunk starts.
pub(super) fn write(hunks: &[Hunk<'_>]) -> String {
    let mut diff = String::new();
    for Hunk { at, old, new } in hunks {
        _ = writeln!(diff, "@@ {}", at + 1);
        for line in old.iter() {
            _ = writeln!(diff, "-{line}");
        }
        for line in new.iter() {
            _ = writeln!(diff, "+{line}");
        }
    }
    diff
}

pub(super) fn read(edit: &Event) -> Result<Vec<Hunk<'_>>, Refusal> {
    let broken = || Refusal::invalid("its diff can't be read", "restore the log from a backup");
    let mut hunks: Vec<Hunk<'_>> = Vec::new();
    for line in edit.text("diff").ok_or_else(broken)?.split_terminator('\n') {
        match (line.split_at_checked(1), hunks.last_mut()) {
            (Some(("-", line)), Some(hunk)) => hunk.old.push(line),
            (Some(("+", line)), Some(hunk)) => hunk.new.push(line),
            _ => {
                let at = line.strip_prefix("@@ ").and_then(|at| at.parse::<usize>().ok()?.checked_sub(1));
                hunks.push(Hunk { at: at.ok_or_else(broken)?, old: Vec::new(), new: Vec::new() });
            }
        }
    }
    Ok(hunks)
}
