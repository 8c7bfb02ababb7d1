//! Counts tokens. The tokenizer splits a text into pieces with a regular expression, and then merges each piece's bytes.
//!
//! Both steps are slow, and a team uses the same words again and again. No piece goes on over a space that follows
//! anything but white space, so a text is first cut there, and the counts of its words are cached:
//!
//! ```text
//! "disk is  90% full."   words    "disk"  " is"  "  90%"            " full."
//!                        pieces   "disk"  " is"  " "  " "  "90"  "%"  " full"  "."
//! ```

use std::cell::RefCell;

use hashlink::LruCache;
use smol_str::SmolStr;

type Counts = LruCache<SmolStr, usize>;

/// About 1 MB for each thread that writes briefs.
const CACHED_TEXTS: usize = 16_384;
/// A longer text seldom comes again, and would need an allocation of its own.
const CACHED_BYTES: usize = 23;

thread_local! {
    static COUNTS: RefCell<Counts> = RefCell::new(LruCache::new(CACHED_TEXTS));
}

/// The size of `text` in `o200k_base` tokens, in time linear in its length.
pub fn count_tokens(text: &str) -> usize {
    COUNTS.with_borrow_mut(|counts| words(text).map(|word| cached(counts, word, count_word)).sum())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let follows_a_word = |at: &usize| text[..*at].ends_with(|last: char| !last.is_whitespace());
    let ends = text.match_indices(' ').map(|(at, _)| at).filter(follows_a_word).chain([text.len()]);
    let mut start = 0;
    ends.map(move |end| &text[std::mem::replace(&mut start, end)..end])
}

fn count_word(counts: &mut Counts, word: &str) -> usize {
    let tokenizer = bpe_openai::o200k_base();
    let merge = |_: &mut Counts, piece: &str| tokenizer.bpe.count(piece.as_bytes());
    tokenizer.split(word).map(|piece| cached(counts, piece, merge)).sum()
}

fn cached(counts: &mut Counts, text: &str, count: impl FnOnce(&mut Counts, &str) -> usize) -> usize {
    if text.len() > CACHED_BYTES {
        return count(counts, text);
    }
    // Moving each hit to the front would cost more than counting a common word again once in a while.
    if let Some(known) = counts.peek(text) {
        return *known;
    }
    let counted = count(counts, text);
    counts.insert(text.into(), counted);
    counted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_changes_no_count() {
        let text = format!("#41 claim: {{\"text\": \"Größe 日本語 it's 12345\"}}\n\n  {}", "x".repeat(99));
        for _ in 0..2 {
            assert_eq!(count_tokens(&text), bpe_openai::o200k_base().count(text.as_str()));
        }
    }

    #[test]
    fn neither_the_cuts_nor_the_cache_change_a_count() {
        let parts = [" ", "  ", "\n", "\u{a0}", "it", "'s", "Größe", "日本", "1234", "/", "\":", "\u{301}"];
        for mut number in 0..parts.len().pow(4) {
            let mut text = String::new();
            for _ in 0..4 {
                text += parts[number % parts.len()];
                number /= parts.len();
            }
            assert_eq!(count_tokens(&text), bpe_openai::o200k_base().count(text.as_str()), "{text:?}");
        }
        assert_eq!(count_tokens(""), 0);
    }
}
