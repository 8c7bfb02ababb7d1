//! Finds the place in a long text that best matches a query.

use osmos_text::terms::{Term, Word, add_terms};

/// A text is weighed in pieces of about this size, each of which starts at a word.
const PIECE_BYTES: usize = 120;
/// A word may stand this far past a piece's least end. In a script with no spaces, the piece is cut there.
const WORD_BYTES: usize = 40;
/// The share of the next piece's weight that counts for a piece, since a passage runs on into it.
const NEXT_SHARE: f64 = 0.5;

/// The words of a query, each with what it is worth.
pub(crate) struct Sought<'a> {
    pub(crate) words: &'a [Word],
    pub(crate) weights: &'a [f64],
}

impl Sought<'_> {
    /// The worth of the words that `text` has.
    pub(crate) fn weigh(&self, text: &str) -> f64 {
        let mut terms: Vec<Term> = Vec::new();
        add_terms(text, &mut terms);
        let is_in_text = |word: &Word| word.forms.iter().any(|form| terms.contains(form));
        self.words
            .iter()
            .zip(self.weights)
            .filter(|(word, _)| is_in_text(word))
            .map(|(_, weight)| weight)
            .sum()
    }

    /// Where the best passage starts. That is 0 if none has any of the words.
    pub(crate) fn best_start(&self, text: &str) -> usize {
        if self.words.is_empty() {
            return 0;
        }
        // In JSON, the letter of an escaped line break would stick to the word after it.
        let weigh = |piece: &str| self.weigh(&piece.replace("\\n", " ").replace("\\t", " "));
        let pieces: Vec<(usize, f64)> = pieces(text).map(|(start, piece)| (start, weigh(piece))).collect();
        let mut best = (0, 0.0);
        for (place, (start, own)) in pieces.iter().enumerate() {
            let weight = own + NEXT_SHARE * pieces.get(place + 1).map_or(0.0, |(_, next)| *next);
            if *own > 0.0 && weight > best.1 {
                best = (*start, weight);
            }
        }
        best.0
    }
}

fn pieces(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &text[start..];
        let least = rest.ceil_char_boundary(PIECE_BYTES);
        let most = rest.ceil_char_boundary(PIECE_BYTES + WORD_BYTES);
        let end = rest[least..most].find([' ', '\n']).map_or(most, |gap| least + gap + 1);
        start += end;
        (end > 0).then(|| (start - end, &rest[..end]))
    })
}
