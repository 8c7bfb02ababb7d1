//! The stems of a word.
//!
//! Every word has a *plain* stem, which depends on the word alone: by its script, that of English, Russian, Greek, Arabic or
//! Tamil, without accents. In a text of another language that is written in Latin letters, it also has that language's stem.
//! A query is too short to tell its language by, so its words are tried in all of those.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use whichlang::Lang;

/// The start of a text tells its language.
const SAMPLE_BYTES: usize = 128;

const LATIN: [(Lang, Algorithm); 8] = [
    (Lang::Deu, Algorithm::German),
    (Lang::Fra, Algorithm::French),
    (Lang::Ita, Algorithm::Italian),
    (Lang::Nld, Algorithm::Dutch),
    (Lang::Por, Algorithm::Portuguese),
    (Lang::Spa, Algorithm::Spanish),
    (Lang::Swe, Algorithm::Swedish),
    (Lang::Tur, Algorithm::Turkish),
];

/// A language other than English that is written in Latin letters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Language(u8);

impl Language {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..LATIN.len() as u8).map(Self)
    }

    pub(super) fn of(text: &str) -> Option<Self> {
        let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
        // A name or a path is in no language.
        if sample.is_ascii() && !sample.contains(' ') {
            return None;
        }
        let found = whichlang::detect_language(sample);
        LATIN.iter().position(|(language, _)| *language == found).map(|place| Self(place as u8))
    }

    pub(super) fn stem(self, word: &str) -> String {
        without_accents(&Stemmer::create(LATIN[usize::from(self.0)].1).stem(word))
    }
}

pub(super) fn plain(word: &str) -> String {
    let algorithm = match word.chars().next().unwrap_or_default() {
        '\u{0370}'..='\u{03ff}' => Algorithm::Greek,
        '\u{0400}'..='\u{04ff}' => Algorithm::Russian,
        '\u{0600}'..='\u{06ff}' => Algorithm::Arabic,
        '\u{0b80}'..='\u{0bff}' => Algorithm::Tamil,
        _ => return Stemmer::create(Algorithm::English).stem(&without_accents(word)).into_owned(),
    };
    // Russian is as often written without the dots on that letter as with them.
    without_accents(&Stemmer::create(algorithm).stem(&word.replace('ё', "е")))
}

fn without_accents(word: &str) -> String {
    if word.is_ascii() {
        return word.to_owned();
    }
    let letters = word.nfd().filter(|character| !('\u{0300}'..='\u{036f}').contains(character));
    // The stroke of these letters is no accent to Unicode.
    let letters = letters.map(|letter| match letter {
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        'ı' => 'i',
        other => other,
    });
    letters.collect::<String>().replace('ß', "ss")
}
