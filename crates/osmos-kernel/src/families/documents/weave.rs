//! The order of a version's lines, removed ones included, among those added since, so that a late edit finds its place.
//!
//! This is a sequence with tombstones, as in the RGA family of CRDTs, whose elements are whole lines. A removed line
//! keeps its place, so an edit that was made beside it still has something to stand beside.
//!
//! A gap (`·`) stands before each line. A new line goes before that gap and a replacement after it. So a line which one
//! agent adds above another stays above what a second agent makes of that other, whichever edit comes first:
//!
//! ```text
//! the first version           · A      ·        B
//! ana replaces B with X       · A     (·) · X  (B)     the parentheses are tombstones
//! bo, late, adds N above B    · A  N  (·) · X  (B)     which reads A, N, X
//! ```

use super::diff::Hunk;

pub(super) struct Weave {
    strands: Vec<Strand>,
    first_lines: usize,
}

/// The line with the id n is 2n + 1, and its gap is 2n. The first version's lines have their places as ids.
#[derive(Clone, Copy)]
struct Strand {
    number: usize,
    is_removed: bool,
}

impl Weave {
    pub(super) fn of(lines: usize) -> Self {
        Self { strands: strands(0, lines).collect(), first_lines: lines }
    }

    /// Takes in an edit of the newest version. Its new lines get ids from `next_id`.
    pub(super) fn follow(&mut self, hunks: &[Hunk<'_>], mut next_id: usize) {
        let mut woven = Vec::with_capacity(self.strands.len());
        let mut hunks = hunks.iter().peekable();
        let mut standing = 0;
        let mut removed = 0..0;
        for strand in self.strands.iter().copied().map(Some).chain([None]) {
            while let Some(hunk) = hunks.next_if(|hunk| start(hunk) <= standing) {
                if let Some(gap) =
                    woven.iter_mut().rfind(|it: &&mut Strand| !it.is_removed).filter(|_| !hunk.old.is_empty())
                {
                    gap.is_removed = true;
                }
                woven.extend(strands(next_id, hunk.new.len()));
                next_id += hunk.new.len();
                removed = standing..2 * (hunk.at + hunk.old.len());
            }
            let Some(strand) = strand else { break };
            woven.push(Strand { is_removed: strand.is_removed || removed.contains(&standing), ..strand });
            standing += usize::from(!strand.is_removed);
        }
        woven.retain(|strand| !strand.is_removed || strand.number < 2 * self.first_lines);
        self.strands = woven;
    }

    /// The ids of the lines once an edit of the first version is in too. Where others have added lines, its own follow.
    pub(super) fn with(&self, hunks: &[Hunk<'_>], mut next_id: usize) -> Vec<usize> {
        let mut lines = Vec::new();
        let mut hunks = hunks.iter().peekable();
        let end = 2 * self.first_lines;
        let mut removed = 0..0;
        for strand in self.strands.iter().copied().map(Some).chain([None]) {
            let is_due =
                |hunk: &&Hunk<'_>| strand.is_none_or(|strand| (start(hunk)..end).contains(&strand.number));
            while let Some(hunk) = hunks.next_if(is_due) {
                lines.extend(next_id..next_id + hunk.new.len());
                next_id += hunk.new.len();
                removed = hunk.at..hunk.at + hunk.old.len();
            }
            let Some(Strand { number, is_removed }) = strand else { break };
            lines.extend(
                (number % 2 == 1 && !is_removed && !removed.contains(&(number / 2))).then_some(number / 2),
            );
        }
        lines
    }
}

/// How many standing strands come before a hunk's new lines.
fn start(hunk: &Hunk<'_>) -> usize {
    2 * hunk.at + usize::from(!hunk.old.is_empty())
}

fn strands(first_id: usize, lines: usize) -> impl Iterator<Item = Strand> {
    (2 * first_id..2 * (first_id + lines)).map(|number| Strand { number, is_removed: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hunk(at: usize, old: &[&'static str], new: &[&'static str]) -> Hunk<'static> {
        Hunk { at, old: old.into(), new: new.into() }
    }

    /// Two edits of the lines A and B, each of which adds one line.
    fn woven(first: Hunk<'static>, late: Hunk<'static>) -> Vec<&'static str> {
        let texts = ["A", "B", first.new[0], late.new[0]];
        let mut weave = Weave::of(2);
        weave.follow(&[first], 2);
        weave.with(&[late], 3).into_iter().map(|id| texts[id]).collect()
    }

    #[test]
    fn a_line_added_above_another_stays_above_its_replacement_in_either_order() {
        let replace = || hunk(1, &["B"], &["X"]);
        let add = || hunk(1, &[], &["N"]);
        assert_eq!(woven(replace(), add()), ["A", "N", "X"]);
        assert_eq!(woven(add(), replace()), ["A", "N", "X"]);
    }

    #[test]
    fn lines_added_in_one_place_stand_in_the_order_that_they_came() {
        assert_eq!(woven(hunk(1, &[], &["N"]), hunk(1, &[], &["M"])), ["A", "N", "M", "B"]);
    }
}
