//! Tells when one event says much the same as another.
//!
//! Each distinct word sets one of 512 bits, as in a Bloom filter, and two events are as alike as the share of their bits
//! that they have in common (the Jaccard index). All numbers count as one word, so "batch 7 of 90 is done" is much the
//! same as "batch 8 of 90 is done".

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use osmos_kernel::Seen;
use osmos_text::words;

const BITS: u64 = 512;
/// Only the start of a text is compared.
const WORDS: usize = 200;
/// With fewer distinct words, as in "yes, it is", the same words may well answer another question.
const LEAST_WORDS: u32 = 4;
const NEAR_SHARE: f64 = 0.75;

/// The outline of an event.
#[derive(Clone)]
pub(super) struct Sketch {
    /// A hash of its sender, type and resources. Two agents that say the same agree, and that is news.
    source: u64,
    /// A hash of its whole body.
    body: u64,
    words: [u64; (BITS / 64) as usize],
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Repeat {
    #[default]
    No,
    Nearly,
    Exactly,
}

impl Sketch {
    /// `body` is the event's, as its line has it.
    pub(super) fn of(event: &Seen, body: &str) -> Self {
        let hasher = FixedState::default();
        let mut sketch = Self {
            source: hasher.hash_one((&event.from, &event.r#type, &event.about)),
            body: hasher.hash_one(body),
            words: Default::default(),
        };
        let texts = words::strings(&event.body).into_iter();
        for word in texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric())).take(2 * WORDS) {
            if !word.is_empty() {
                let bit = hasher.hash_one(if word.contains(char::is_numeric) { "0" } else { word }) % BITS;
                sketch.words[(bit / 64) as usize] |= 1 << (bit % 64);
            }
        }
        sketch
    }

    pub(super) fn repeats(&self, other: &Self) -> Repeat {
        if self.source != other.source {
            return Repeat::No;
        }
        let pairs = || self.words.iter().zip(other.words);
        let shared: u32 = pairs().map(|(own, theirs)| (own & theirs).count_ones()).sum();
        let either: u32 = pairs().map(|(own, theirs)| (own | theirs).count_ones()).sum();
        if shared < LEAST_WORDS || f64::from(shared) < NEAR_SHARE * f64::from(either) {
            Repeat::No
        } else if self.body == other.body {
            Repeat::Exactly
        } else {
            Repeat::Nearly
        }
    }
}
