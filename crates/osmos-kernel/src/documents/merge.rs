//! Merges an edit of an older version with the edits since, by whole lines.
//!
//! Loro orders the lines. Each merge builds its own copy from the recorded diffs and then drops it, so
//! no deleted text outlives the log, and a restart can't change how an edit merges.

use std::collections::BTreeSet;

use loro::{ExportMode, LoroDoc, LoroValue};
use osmos_model::{Seq, text::changes};

use super::diff::{self, Hunk};

pub(super) struct Merged<'a> {
    /// From the newest version to the merged one.
    pub(super) hunks: Vec<Hunk<'a>>,
    /// The edits that changed a line which this one changes too.
    pub(super) clashes: BTreeSet<Seq>,
}

/// Stands before each line. A new line goes before it and a replacement after it, so that a line which
/// one agent adds above another stays above what a second agent makes of that other.
const GAP: i64 = -1;

/// `base` is the version that `own` applies to, and `since` has the edits after it, oldest first.
pub(super) fn merge<'a>(base: &[&'a str], since: &[(Seq, Vec<Hunk<'a>>)], own: Vec<Hunk<'a>>) -> Merged<'a> {
    // A line is known by its place in `texts`, so equal lines stay apart.
    let mut texts = base.to_vec();
    let first: Vec<_> = (0..base.len()).collect();
    let theirs = LoroDoc::new();
    _ = theirs.set_peer_id(1);
    splice(&theirs, &[Hunk { at: 0, old: Vec::new(), new: base.to_vec() }], 0);
    let ours = theirs.fork();
    _ = ours.set_peer_id(2);

    let (mut newest, mut removed_by) = (first.clone(), vec![None; base.len()]);
    for (seq, hunks) in since {
        for id in hunks.iter().flat_map(|hunk| newest.iter().skip(hunk.at).take(hunk.old.len())) {
            removed_by.get_mut(*id).into_iter().for_each(|by| *by = Some(*seq));
        }
        splice(&theirs, hunks, texts.len());
        newest = diff::apply(&newest, hunks, |line| {
            texts.push(line);
            texts.len() - 1
        });
    }

    let made = hunks_between(&first, &newest, &texts);
    let own: Vec<_> =
        own.into_iter().filter(|hunk| !made.iter().any(|other| includes(other, hunk))).collect();
    let changed = own.iter().flat_map(|hunk| hunk.at..hunk.at + hunk.old.len());
    let clashes = changed.filter(|id| !base[*id].trim().is_empty()).filter_map(|id| removed_by[id]).collect();

    splice(&ours, &own, texts.len());
    texts.extend(own.iter().flat_map(|hunk| &hunk.new));
    let update = ours.export(ExportMode::updates(&theirs.oplog_vv())).expect("a fork can be exported");
    theirs.import(&update).expect("a fork's changes apply to its origin");
    let id = |item: LoroValue| usize::try_from(*item.as_i64()?).ok();
    let merged: Vec<_> = theirs.get_list("lines").to_vec().into_iter().filter_map(id).collect();
    Merged { hunks: hunks_between(&newest, &merged, &texts), clashes }
}

/// Applies `hunks`, and numbers their new lines from `next_id`.
fn splice(doc: &LoroDoc, hunks: &[Hunk<'_>], mut next_id: usize) {
    let list = doc.get_list("lines");
    for (hunk, Hunk { at, .. }) in hunks.iter().zip(diff::inverse(hunks)) {
        let (start, is_replacement) = (2 * at, !hunk.old.is_empty());
        let items = (next_id..next_id + hunk.new.len()).flat_map(|id| [GAP, id as i64]);
        let inserted = (start + usize::from(is_replacement)..)
            .zip(items)
            .try_for_each(|(at, item)| list.insert(at, item));
        let removed = || {
            list.delete(start + 1 + 2 * hunk.new.len(), 2 * hunk.old.len() - 1)?;
            list.delete(start, 1)
        };
        inserted
            .and_then(|()| if is_replacement { removed() } else { Ok(()) })
            .expect("a diff fits its version");
        next_id += hunk.new.len();
    }
    doc.commit();
}

fn hunks_between<'a>(before: &[usize], after: &[usize], texts: &[&'a str]) -> Vec<Hunk<'a>> {
    let lines = |ids: &[usize]| ids.iter().map(|id| texts[*id]).collect();
    changes(before, after)
        .into_iter()
        .map(|(old, new)| Hunk { at: old.start, old: lines(&before[old]), new: lines(&after[new]) })
        .collect()
}

/// Whether `made` has done all that `hunk` would: two agents that tick one box get one line.
fn includes(made: &Hunk<'_>, hunk: &Hunk<'_>) -> bool {
    let covers = made.at <= hunk.at && hunk.at + hunk.old.len() <= made.at + made.old.len();
    covers
        && match hunk.new.len() {
            0 => made.new.is_empty(),
            count => made.new.windows(count).any(|lines| lines == hunk.new),
        }
}
