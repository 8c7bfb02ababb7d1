//! Splits a stretch of text that has no spaces into what a reader might look for.
//!
//! ```text
//! getUserName(),   ─►   get  user  name  getusername
//! tax.rs:41        ─►   tax  rs  tax.rs  41
//! 连接池            ─►   连  接  连接  池  接池
//! ```
//!
//! Words are those of Unicode's text segmentation (UAX 29). Where a script has no spaces, each two neighbouring characters
//! stand for a word. Unlike a dictionary, such bigrams split a query and a text alike, whatever surrounds the word.

use heck::ToSnakeCase;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

pub(super) enum Piece {
    /// In lower case.
    Word(String),
    /// One character of a script that has no spaces.
    Character(String),
    Bigram(String),
}

pub(super) fn of(stretch: &str) -> Vec<Piece> {
    let stretch: String = stretch.nfkc().collect();
    let mut pieces = Vec::new();
    let mut last_character: Option<&str> = None;
    for segment in stretch.split_word_bounds() {
        // The segmenter leaves Hangul joined to the Latin letters and digits beside it.
        for (run, is_unspaced) in runs(segment) {
            if !is_unspaced {
                last_character = None;
                add_word(run, &mut pieces);
                continue;
            }
            for character in run.graphemes(true) {
                pieces.push(Piece::Character(character.to_owned()));
                if let Some(last) = last_character.replace(character) {
                    pieces.push(Piece::Bigram(format!("{last}{character}")));
                }
            }
        }
    }
    pieces
}

/// Adds the parts of an identifier, and then the whole of it.
fn add_word(word: &str, pieces: &mut Vec<Piece>) {
    let in_parts = word.to_snake_case();
    let parts = in_parts.split('_').filter(|part| !part.is_empty());
    pieces.extend(parts.map(|part| Piece::Word(part.to_owned())));
    if in_parts.contains('_') && !word.contains(['\'', '’']) {
        pieces.push(Piece::Word(word.to_lowercase().replace('_', "")));
    }
}

/// Cuts `text` wherever it passes into or out of a script with no spaces.
fn runs(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let kind = is_unspaced(rest.chars().next()?);
        let end = rest.find(|character| is_unspaced(character) != kind).unwrap_or(rest.len());
        let run;
        (run, rest) = rest.split_at(end);
        Some((run, kind))
    })
}

fn is_unspaced(character: char) -> bool {
    matches!(
        character,
        '\u{0e00}'..='\u{0eff}' // Thai and Lao
            | '\u{1000}'..='\u{109f}' // Burmese
            | '\u{1780}'..='\u{17ff}' // Khmer
            | '\u{3040}'..='\u{9fff}' // kana and Chinese characters
            | '\u{ac00}'..='\u{d7af}' // Hangul, which joins its endings to the word
            | '\u{20000}'..='\u{3ffff}' // rare Chinese characters
    )
}
