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

/// A start of `text` that has at most `most` tokens, and little less. The rest is not read.
pub fn start_within(text: &str, most: usize) -> &str {
    let text = &text[..text.floor_char_boundary(most.saturating_mul(MOST_TOKEN_BYTES))];
    let mut end = 0;
    let mut room = most;
    for piece in pieces::of(text) {
        let Some(left) = room.checked_sub(merge::count(piece.as_bytes())) else {
            end += merge::lengths(piece.as_bytes()).iter().take(room).sum::<usize>();
            break;
        };
        end += piece.len();
        room = left;
    }
    // A text that is cut may split in another way at its end.
    let mut start = &text[..text.floor_char_boundary(end)];
    while count(start) > most {
        start = &start[..start.floor_char_boundary(start.len() - 1)];
    }
    start
}

/// As [`start_within`], but it ends with a whole line if that loses little.
pub fn start_of(text: &str, most: usize) -> &str {
    let start = start_within(text, most);
    match start.rfind('\n') {
        Some(at) if start.len() < text.len() && at > start.len() * 3 / 4 => &start[..=at],
        _ => start,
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

        #[test]
        fn a_start_fits_and_wastes_little(parts in vec(part(), 0..10), most in 0..40usize) {
            let text = parts.concat();
            let start = start_within(&text, most);
            prop_assert!(text.starts_with(start) && count(start) <= most);
            prop_assert!(start == text || count(start) + 3 >= most || start.len() + 4 > most * MOST_TOKEN_BYTES);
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
