//! A body's words as hashes, by which repeats and copies are known.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    hint::select_unpredictable,
};

use osmos_model::Body;
use osmos_text::words;

/// Words in a phrase. Fewer would match by chance, and more would miss a copy with small changes.
pub(crate) const PHRASE: usize = 4;
const WORDS: usize = 2_000;
/// The words that stand for a text when it is compared with another.
const SKETCH: usize = 48;

pub(crate) struct Wording {
    pub(crate) words: Vec<u64>,
    /// Differs for two bodies that differ in anything, a number included.
    pub(crate) exact: u64,
}

/// A bottom-k MinHash sketch: the least hashes of a text's words, in order.
#[derive(Clone)]
pub(crate) struct Sketch {
    /// In place and at half their width, since each post is compared with ten sketches, which are seldom in the cache.
    hashes: [u32; SKETCH],
    len: u8,
}

impl Wording {
    /// Of a long text, the start and the end, since that is where an instruction is added.
    pub(crate) fn of(body: &Body) -> Self {
        let mut words = Vec::with_capacity(128);
        for text in words::strings(body).into_iter().flat_map(ends) {
            if text.is_ascii() {
                hash_ascii_words(text, &mut words);
            } else {
                words.extend(words::split(text).map(|word| hash(&word)));
            }
        }
        if words.len() > WORDS {
            words.drain(WORDS / 2..words.len() - WORDS / 2);
        }
        let mut exact = DefaultHasher::new();
        body.hash(&mut exact);
        Self { words, exact: exact.finish() }
    }

    /// The hash of the phrase that starts at each word.
    pub(crate) fn phrases(&self) -> impl ExactSizeIterator<Item = u64> {
        let phrase = |words: &[u64]| {
            words.iter().fold(0, |all: u64, word| all.rotate_left(17).wrapping_mul(PRIME) ^ word)
        };
        self.words.windows(PHRASE).map(phrase)
    }

    pub(crate) fn sketch(&self) -> Sketch {
        let least = least(self.words.iter().map(|word| (word >> 32) as u32), SKETCH);
        let mut hashes = [0; SKETCH];
        hashes[..least.len()].copy_from_slice(&least);
        Sketch { hashes, len: least.len() as u8 }
    }
}

impl Sketch {
    fn hashes(&self) -> &[u32] {
        &self.hashes[..self.len.into()]
    }

    /// Whether three quarters of their words are the same. The least hashes of the two together are a fair sample of
    /// all their words, so the share of those that both have estimates the texts' Jaccard similarity:
    ///
    /// ```text
    /// ours     2  5  7     11
    /// theirs   2  5  7  9  11      4 of these 5 are shared, so the texts are alike
    /// ```
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let mut ours = 0;
        let mut theirs = 0;
        let mut seen = 0;
        let mut unshared = 0;
        let at = |sketch: &Self, index: usize| sketch.hashes().get(index).copied().unwrap_or(u32::MAX);
        while seen < SKETCH
            && 4 * unshared <= SKETCH
            && (ours < self.hashes().len() || theirs < other.hashes().len())
        {
            let our = at(self, ours);
            let their = at(other, theirs);
            ours += usize::from(our <= their);
            theirs += usize::from(their <= our);
            seen += 1;
            unshared += usize::from(our != their);
        }
        seen > 0 && 4 * unshared <= seen
    }
}

/// What [`words::split`] and [`hash`] would give. Every post comes through here, and a branch at the end of
/// each word would be guessed wrong, so there is none.
fn hash_ascii_words(text: &str, words: &mut Vec<u64>) {
    let mut folded = BASIS;
    let mut was_in_word = false;
    let mut ended = [0; 64];
    for chunk in text.as_bytes().chunks(ended.len()).chain([&b" "[..]]) {
        let mut count = 0;
        for byte in chunk {
            let is_in_word = (byte | 0x20).is_ascii_lowercase() | byte.is_ascii_digit();
            ended[count] = folded;
            count += usize::from(was_in_word & !is_in_word);
            folded = select_unpredictable(is_in_word, fold(folded, byte | 0x20), BASIS);
            was_in_word = is_in_word;
        }
        words.extend(ended[..count].iter().map(|folded| stir(*folded)));
    }
}

/// A sample that is the same for the same hashes, in whatever order they come.
pub(crate) fn least<T: Ord>(hashes: impl Iterator<Item = T>, most: usize) -> Vec<T> {
    let mut all: Vec<_> = hashes.collect();
    all.sort_unstable();
    all.dedup();
    all.truncate(most);
    all
}

fn ends(text: &str) -> [&str; 2] {
    let start = text.floor_char_boundary(8 * WORDS);
    [&text[..start], &text[text.floor_char_boundary(text.len().saturating_sub(8 * WORDS)).max(start)..]]
}

const BASIS: u64 = 0xcbf2_9ce4_8422_2325;
const PRIME: u64 = 0x0100_0000_01b3;

/// FNV-1a, stirred. Memory cells hold these, so it must never change.
pub(crate) const fn hash(word: &str) -> u64 {
    let mut folded = BASIS;
    let mut bytes = word.as_bytes();
    while let [byte, rest @ ..] = bytes {
        folded = fold(folded, *byte);
        bytes = rest;
    }
    stir(folded)
}

const fn fold(folded: u64, byte: u8) -> u64 {
    (folded ^ byte as u64).wrapping_mul(PRIME)
}

const fn stir(folded: u64) -> u64 {
    (folded ^ folded >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// A map by phrase. It is only looked up in, so its order never shows.
#[allow(clippy::disallowed_types)]
pub(crate) type ByPhrase<T> = std::collections::HashMap<u64, T, Scatter>;

/// A phrase is a hash already. This multiplies it, for copied texts by a secret, so that no agent can pile them in one place.
#[derive(Clone, Copy)]
pub(crate) struct Scatter(pub(crate) u64);

impl Default for Scatter {
    fn default() -> Self {
        Self(BASIS)
    }
}

impl std::hash::BuildHasher for Scatter {
    type Hasher = Self;

    fn build_hasher(&self) -> Self {
        *self
    }
}

impl Hasher for Scatter {
    fn finish(&self) -> u64 {
        self.0 ^ self.0 >> 32
    }

    fn write(&mut self, phrase: &[u8]) {
        self.0 = (self.0 | 1).wrapping_mul(phrase.first_chunk().copied().map_or(0, u64::from_ne_bytes));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(words: std::ops::Range<usize>) -> Sketch {
        let text = String::from_iter(words.map(|number| format!("word{number} ")));
        Wording::of(&Body::from_iter([("text".to_owned(), text.into())])).sketch()
    }

    #[test]
    fn texts_are_alike_if_they_share_most_of_their_words() {
        assert!(sketch(0..200).is_like(&sketch(5..205)));
        assert!(!sketch(0..200).is_like(&sketch(100..300)));
        assert!(!sketch(0..0).is_like(&sketch(0..0)));
    }

    #[test]
    fn the_quick_way_finds_the_same_words() {
        let text = String::from_iter((0..128_u8).flat_map(|byte| ['A', char::from(byte), '7', ' ']));
        let mut words = Vec::new();
        hash_ascii_words(&text, &mut words);
        assert_eq!(words, Vec::from_iter(words::split(&text).map(|word| hash(&word))));
    }
}
