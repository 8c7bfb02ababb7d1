//! A resource's name in the form in which it is compared, so that no spelling gets past a guard.

use std::{borrow::Borrow, ops::Deref};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::segment::Segment;
use crate::fold::fold;

/// What a name may be wrapped in when it is copied from a sentence or a program.
const QUOTES: [char; 8] = ['"', '\'', '`', '“', '”', '„', '«', '»'];

/// `Host/DB-7 ` and `host/db-7` fold alike.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Folded(SmolStr);

impl Folded {
    pub fn of(name: &str) -> Self {
        let folded = fold(name);
        let mut segments: Vec<String> = Vec::new();
        for segment in unquoted(&folded).split(['/', '\\']) {
            let words: Vec<_> = segment.split_whitespace().collect();
            // DNS and Windows both ignore a final dot.
            match words.join(" ").trim_end_matches('.') {
                "" if words == [".."] => _ = segments.pop(),
                "" => {}
                segment => segments.push(segment.to_owned()),
            }
        }
        Self(segments.join("/").into())
    }

    pub fn is_glob(&self) -> bool {
        self.segments().any(|segment| !matches!(segment, Segment::Exact(_)))
    }

    /// Whether one name could mean something that the other means too.
    pub fn overlaps(&self, other: &Self) -> bool {
        for (own, theirs) in self.segments().zip(other.segments()) {
            if own == Segment::Everything || theirs == Segment::Everything {
                return true;
            }
            if !own.meets(theirs) {
                return false;
            }
        }
        true
    }

    /// Whether this means all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let mut theirs = other.segments();
        for own in self.segments() {
            if own == Segment::Everything {
                return true;
            }
            if !theirs.next().is_some_and(|theirs| own.includes(theirs)) {
                return false;
            }
        }
        true
    }

    /// This name and each one above it, the nearest first.
    pub fn lineage(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(&**self), |path| Some(path.rsplit_once('/')?.0))
    }

    /// The segments before its first wildcard: `file/src` for `file/src/*.rs`. It is empty for `**`.
    pub fn stem(&self) -> Self {
        let exact = self.segments().map_while(|segment| match segment {
            Segment::Exact(text) => Some(text),
            Segment::Wild { .. } | Segment::Everything => None,
        });
        Self(exact.collect::<Vec<_>>().join("/").into())
    }

    /// The text with which every name beneath this one starts.
    pub fn as_folder(&self) -> Self {
        if self.is_empty() { Self::default() } else { Self(format!("{}/", self.0).into()) }
    }

    pub fn depth(&self) -> usize {
        self.segments().count()
    }

    fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        self.split('/').map(Segment::of)
    }
}

/// Without the quotes, and a list's brackets, that stand around all of it.
fn unquoted(name: &str) -> &str {
    let name = name.trim();
    let inside = name.trim_start_matches('[').trim_end_matches(']');
    if inside.starts_with(QUOTES) || inside.ends_with(QUOTES) { inside.trim_matches(QUOTES) } else { name }
}

impl Deref for Folded {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Folded {
    fn borrow(&self) -> &str {
        &self.0
    }
}
