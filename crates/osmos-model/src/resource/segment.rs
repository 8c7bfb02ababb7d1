//! One segment of a resource's name, which may be a glob.
//!
//! A glob is judged by the text before its first wildcard and after its last, so `db-[78]` is taken as `db-*`.
//! That holds all that the glob matches, and at times a little more, and needs no backtracking.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Segment<'a> {
    Exact(&'a str),
    Wild {
        prefix: &'a str,
        suffix: &'a str,
    },
    /// It reaches across segments, as `**` does, and so means all that is beneath the segments before it.
    Everything,
}

impl<'a> Segment<'a> {
    pub(super) fn of(text: &'a str) -> Self {
        if !text.contains(['*', '?', '[', '{']) {
            return Self::Exact(text);
        }
        let has_open_brace = text.rfind('{') > text.rfind('}');
        if text.contains("**") || has_open_brace {
            return Self::Everything;
        }
        let mut wildcards = (0..text.len()).filter_map(|at| wildcard_at(text, at));
        let Some(first) = wildcards.next() else { return Self::Exact(text) };
        let end = wildcards.map(|wildcard| wildcard.end).fold(first.end, usize::max);
        Self::Wild { prefix: &text[..first.start], suffix: &text[end..] }
    }

    /// Whether some text could match both.
    pub(super) fn meets(self, other: Self) -> bool {
        match (self, other) {
            (Self::Wild { prefix, suffix }, Self::Wild { prefix: their_prefix, suffix: their_suffix }) => {
                (prefix.starts_with(their_prefix) || their_prefix.starts_with(prefix))
                    && (suffix.ends_with(their_suffix) || their_suffix.ends_with(suffix))
            }
            _ => self.includes(other) || other.includes(self),
        }
    }

    /// Whether every text that matches `other` matches this too.
    pub(super) fn includes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Everything, _) => true,
            (Self::Exact(_), _) | (_, Self::Everything) => self == other,
            (Self::Wild { prefix, suffix }, Self::Exact(text)) => {
                text.strip_prefix(prefix).is_some_and(|rest| rest.ends_with(suffix))
            }
            (Self::Wild { prefix, suffix }, Self::Wild { prefix: their_prefix, suffix: their_suffix }) => {
                their_prefix.starts_with(prefix) && their_suffix.ends_with(suffix)
            }
        }
    }
}

/// The bytes of the wildcard that starts at `at`, if one does.
fn wildcard_at(text: &str, at: usize) -> Option<Range<usize>> {
    let inside = |closer: char| Some(text[at + 1..].split_once(closer)?.0);
    let inside = match text.as_bytes()[at] {
        b'*' | b'?' => return Some(at..at + 1),
        b'[' => inside(']').filter(|inside| is_character_class(inside) || !is_route(text))?,
        b'{' => inside('}').filter(|inside| inside.contains(',') || inside.contains(".."))?,
        _ => return None,
    };
    Some(at..at + inside.len() + 2)
}

/// Such as `[id]` or `[slug].tsx`, which web frameworks give to real files.
fn is_route(segment: &str) -> bool {
    let after = segment.rsplit_once(']').map(|(_, after)| after);
    segment.starts_with('[') && after.is_some_and(|after| after.is_empty() || after.starts_with('.'))
}

/// Such as `78`, `a-c` or `!1`, which are no words.
fn is_character_class(inside: &str) -> bool {
    let mut rest = inside.as_bytes();
    loop {
        rest = match rest {
            [] => return !inside.is_empty(),
            [b'!' | b'^', ..] => return true,
            [_, b'-', _, later @ ..] => later,
            [b'0'..=b'9', later @ ..] => later,
            _ => return false,
        };
    }
}
