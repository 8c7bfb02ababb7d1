//! The terms by which a search matches text.

use std::collections::HashMap;

use osmos_text::words;

/// Joins the parts of a code such as `INV-2041` or `10.0.0.7`.
const JOINERS: &[char] = &['-', '_', '.', ':'];

/// Remembers the stem of each word that it has met, because stemming is most of a search's work.
#[derive(Default)]
pub(super) struct Terms {
    stems: HashMap<String, Option<String>>,
}

impl Terms {
    /// Calls `visit` with each term of `text`: the stem of a word, a whole code, or two neighbouring ideographs.
    pub(super) fn each(&mut self, text: &str, mut visit: impl FnMut(&str)) {
        for token in tokens(text) {
            if token.contains(JOINERS) && has_digit(token) {
                visit(&token.to_lowercase());
            }
            for word in token.split(JOINERS) {
                if word.chars().any(is_unspaced) {
                    each_in_unspaced(word, &mut visit);
                } else if word.bytes().all(|byte| byte.is_ascii_digit()) {
                    visit(word);
                } else if let Some(stem) = self.stem(word) {
                    visit(stem);
                }
            }
        }
    }

    pub(super) fn distinct(&mut self, text: &str) -> Vec<String> {
        let mut terms: Vec<String> = Vec::new();
        self.each(text, |term| {
            if !term.is_empty() && !terms.iter().any(|known| known == term) {
                terms.push(term.to_owned());
            }
        });
        terms
    }

    /// `None` for a word as common as "the".
    fn stem(&mut self, word: &str) -> Option<&str> {
        if !self.stems.contains_key(word) {
            self.stems.insert(word.to_owned(), words::stems_of([word]).pop_first());
        }
        self.stems[word].as_deref()
    }
}

/// The tokens that look like a name or a code, and so may lead to another record.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    tokens(text)
        .filter(|token| token.len() > 2 && (has_digit(token) || token.starts_with(char::is_uppercase)))
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.split(|c: char| !c.is_alphanumeric() && !JOINERS.contains(&c));
    tokens.map(|token| token.trim_matches(JOINERS)).filter(|token| !token.is_empty())
}

fn has_digit(token: &str) -> bool {
    token.bytes().any(|byte| byte.is_ascii_digit())
}

/// Thai, kana, Chinese characters and Hangul, in which spaces don't mark each word's end.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{0e00}'..='\u{0e7f}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Character bigrams, which need no dictionary. Other letters and digits among them are words of their own.
fn each_in_unspaced(word: &str, visit: &mut impl FnMut(&str)) {
    let characters: Vec<char> = word.chars().collect();
    for run in characters.chunk_by(|one, next| is_unspaced(*one) == is_unspaced(*next)) {
        if is_unspaced(run[0]) && run.len() > 1 {
            for pair in run.windows(2) {
                visit(&String::from_iter(pair));
            }
        } else {
            visit(&String::from_iter(run).to_lowercase());
        }
    }
}
