//! Text, measured in `o200k_base` tokens. Counts are exact, and take time in proportion to the text.
//!
//! This crate is internal. Its Rust API may change in any release.

mod merge;
mod pieces;
mod slots;
mod vocabulary;

/// No text in use averages this many bytes a token.
pub const MOST_TOKEN_BYTES: usize = 16;

pub fn count(text: &str) -> usize {
    pieces::of(text).map(|piece| merge::count(piece.as_bytes())).sum()
}

/// Whether `text` has at most `most` tokens. A long text is not read to its end.
pub fn fits(text: &str, most: usize) -> bool {
    text.len() <= most.saturating_mul(MOST_TOKEN_BYTES) && count(text) <= most
}

/// The longest start of `text` that has at most `most` tokens. It ends with a whole line, if that loses little.
pub fn start_of(text: &str, most: usize) -> &str {
    if fits(text, most) {
        return text;
    }
    let start = |end: usize| &text[..text.floor_char_boundary(end)];
    let mut fitting = 0;
    let mut too_long = text.len().min(most * MOST_TOKEN_BYTES + 1);
    while too_long - fitting > 1 {
        let middle = fitting.midpoint(too_long);
        if count(start(middle)) <= most { fitting = middle } else { too_long = middle }
    }
    let fitting = start(fitting);
    match fitting.rfind('\n') {
        Some(at) if at > fitting.len() * 3 / 4 => &fitting[..=at],
        _ => fitting,
    }
}

/// As [`start_of`], with `note` in place of what is left out.
pub fn clip(text: &str, most: usize, note: &str) -> String {
    match start_of(text, most) {
        whole if whole.len() == text.len() => whole.to_owned(),
        start => format!("{start}… {note}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        prelude::*,
        sample::select,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    fn counted_by_another(text: &str) -> usize {
        tiktoken::get_encoding("o200k_base").unwrap().count(text)
    }

    fn part() -> impl Strategy<Value = String> {
        let parts = [
            " ",
            "\n",
            "\r\n",
            "\t",
            "\u{a0}",
            "it",
            "'s",
            "'LL",
            "ABC",
            "Größe",
            "日本",
            "ไทย",
            "1234",
            "/",
            "\":",
            "\u{301}",
            "🦀",
            "=",
            "-",
            "x",
            "ab",
            "<|endoftext|>",
        ];
        let times = prop_oneof![8 => Just(1), 1 => 2..200usize];
        prop_oneof![
            6 => (select(parts.to_vec()), times).prop_map(|(part, times)| part.repeat(times)),
            1 => "[a-z]{1,300}",
            1 => "[\\x01-\\u{52f}]",
        ]
    }

    proptest! {
        #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn counts_are_those_of_another_tokenizer(parts in vec(part(), 0..10)) {
            let text = parts.concat();
            prop_assert_eq!(count(&text), counted_by_another(&text));
        }
    }

    #[test]
    fn a_very_long_piece_is_counted_exactly() {
        for unit in ["x", " ", "ab", "=-", "日", "🦀"] {
            let text = unit.repeat(20_001);
            assert_eq!(count(&text), counted_by_another(&text), "{unit}");
        }
    }
}
