//! Splits a text into the pieces whose edges no token crosses.
//!
//! ```text
//! "disk is  90% full."   ─►   "disk"  " is"  " "  " "  "90"  "%"  " full"  "."
//! ```

use std::sync::LazyLock;

use regex_automata::{Anchored, Input, meta::Regex};

/// The rules of `o200k_base`. The first that matches makes the next piece.
const RULES: [&str; 6] = [
    // A word that ends in lower case, and one that ends in capitals. Each may follow one other character.
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
    r"\p{N}{1,3}",
    r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
    r"\s*[\r\n]+",
    r"\s+",
];
const SPACES: usize = RULES.len() - 1;

static PIECE: LazyLock<Regex> = LazyLock::new(|| Regex::new_many(&RULES).expect("the rules are valid"));

pub(crate) fn of(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let found = PIECE.search_half(&Input::new(rest).anchored(Anchored::Yes))?;
        let mut end = found.offset();
        if found.pattern().as_usize() == SPACES && end < rest.len() {
            // The last of several spaces goes with what follows it.
            let last = rest.floor_char_boundary(end - 1);
            end = if last > 0 { last } else { end };
        }
        let piece;
        (piece, rest) = rest.split_at(end);
        Some(piece)
    })
}
