//! Merges an edit of an older version with the edits since, by whole lines.
//!
//! Each merge weaves the recorded diffs into the older version and then drops that, so no
//! deleted text outlives the log, and a restart can't change how an edit merges.
//!
//! ```text
//! base      ana, first    bo, late     merged
//! [ ] a     [x] a         [x] a        [x] a       1. bo's change that ana has made already is dropped
//! b         b             b            b
//! c         c, short      c, long      c, short    2. both changed c, so both lines stay, and ana's edit is a clash
//!                                      c, long
//! ```

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use osmos_model::{Seq, text::changes};

use super::{
    diff::{self, Hunk},
    weave::Weave,
};

pub(super) struct Merged<'a> {
    /// From the newest version to the merged one.
    pub(super) hunks: Vec<Hunk<'a>>,
    /// The edits that changed a line which this one changes too.
    pub(super) clashes: BTreeSet<Seq>,
}

/// A change that an edit since the base has made, by the ids of lines.
struct Made {
    old: Vec<usize>,
    new: Range<usize>,
    /// The lines between which it put `new`, if it replaced none.
    above: Option<usize>,
    below: Option<usize>,
}

/// `base` is the version that `own` applies to, and `since` has the edits after it, oldest first.
pub(super) fn merge<'a>(base: &[&'a str], since: &[(Seq, Vec<Hunk<'a>>)], own: &[Hunk<'a>]) -> Merged<'a> {
    // A line is known by its place in `texts`, so equal lines stay apart.
    let mut texts = base.to_vec();

    let mut weave = Weave::of(base.len());
    let mut newest = Vec::from_iter(0..base.len());
    let mut removed_by = vec![None; base.len()];
    let mut made = Vec::new();
    for (seq, hunks) in since {
        let mut next_id = texts.len();
        for Hunk { at, old, new } in hunks.iter().flat_map(by_line) {
            let old: Vec<_> = newest.iter().skip(at).take(old.len()).copied().collect();
            for id in old.iter() {
                removed_by.get_mut(*id).into_iter().for_each(|by| *by = Some(*seq));
            }
            let above = at.checked_sub(1).and_then(|above| newest.get(above)).copied();
            made.push(Made { above, below: newest.get(at).copied(), old, new: next_id..next_id + new.len() });
            next_id += new.len();
        }
        weave.follow(hunks, texts.len());
        newest = diff::apply(&newest, hunks, |line| {
            texts.push(line);
            texts.len() - 1
        });
    }

    let standing = BTreeSet::from_iter(&newest);
    made.retain(|made| made.new.clone().all(|id| standing.contains(&id)));
    let own = without(&made, own, base.len(), &texts);
    let changed = own.iter().flat_map(|hunk| hunk.at..hunk.at + hunk.old.len());
    let clashes = changed.filter(|id| !base[*id].trim().is_empty()).filter_map(|id| removed_by[id]).collect();

    let merged = weave.with(&own, texts.len());
    texts.extend(own.iter().flat_map(|hunk| &hunk.new));
    Merged { hunks: hunks_between(&newest, &merged, &texts), clashes }
}

fn hunks_between<'a>(before: &[usize], after: &[usize], texts: &[&'a str]) -> Vec<Hunk<'a>> {
    let lines = |ids: &[usize]| ids.iter().map(|id| texts[*id]).collect();
    changes(before, after)
        .into_iter()
        .map(|(old, new)| Hunk { at: old.start, old: lines(&before[old]), new: lines(&after[new]) })
        .collect()
}

/// A hunk as one for each line, where it is plain which new line stands for which old one.
fn by_line<'a>(hunk: &Hunk<'a>) -> Vec<Hunk<'a>> {
    if !hunk.new.is_empty() && hunk.new.len() != hunk.old.len() {
        return vec![hunk.clone()];
    }
    let line = |(index, old): (usize, &&'a str)| Hunk {
        at: hunk.at + index,
        old: vec![old],
        new: hunk.new.get(index).into_iter().copied().collect(),
    };
    hunk.old.iter().enumerate().map(line).collect()
}

/// What is left of `own` without the changes that are `made`: two agents that tick one box get one line.
fn without<'a>(made: &[Made], own: &[Hunk<'a>], base_lines: usize, texts: &[&str]) -> Vec<Hunk<'a>> {
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    for change in made {
        let after_above = change.above.map_or(0, |above| above + 1);
        let places =
            change.old.first().map_or([after_above, change.below.unwrap_or(base_lines)], |first| [*first; 2]);
        for place in places {
            by_place.entry(place).or_default().push(change);
        }
    }
    let is_made = |hunk: &Hunk<'_>| {
        by_place.get(&hunk.at).into_iter().flatten().any(|Made { old, new, .. }| {
            let new = &texts[new.clone()];
            let is_part = || old.is_empty() && new.windows(hunk.new.len()).any(|lines| lines == hunk.new);
            old.iter().copied().eq(hunk.at..hunk.at + hunk.old.len()) && (new == hunk.new || is_part())
        })
    };
    let mut left: Vec<Hunk<'a>> = Vec::new();
    for hunk in own.iter().flat_map(by_line).filter(|hunk| !is_made(hunk)) {
        // Joined again, so that two rewrites of one paragraph are not shuffled together.
        match left.last_mut().filter(|last| last.at + last.old.len() == hunk.at) {
            Some(last) => {
                last.old.extend(hunk.old);
                last.new.extend(hunk.new);
            }
            None => left.push(hunk),
        }
    }
    left
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace(at: usize, old: &'static str, new: &'static str) -> Hunk<'static> {
        Hunk { at, old: vec![old], new: vec![new] }
    }

    #[test]
    fn the_same_change_is_made_once_and_rival_changes_both_stay() {
        let first = vec![replace(0, "[ ] a", "[x] a"), replace(2, "c", "c, short")];
        let late = [replace(0, "[ ] a", "[x] a"), replace(2, "c", "c, long")];
        let merged = merge(&["[ ] a", "b", "c"], &[(Seq(7), first)], &late);

        let lines = diff::apply(&["[x] a", "b", "c, short"], &merged.hunks, |line| line);
        assert_eq!(lines, ["[x] a", "b", "c, short", "c, long"]);
        assert_eq!(merged.clashes, [Seq(7)].into());
    }
}
