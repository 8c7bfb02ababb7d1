//! Counts tokens. The tokenizer splits a text into pieces, which are about its words, and then merges each piece's
//! bytes. The merging is most of the work, and a team uses the same words again and again, so their counts are cached.

use std::cell::RefCell;

use hashlink::LruCache;
use smol_str::SmolStr;

/// About 1 MB for each thread that writes briefs.
const CACHED_PIECES: usize = 16_384;
/// A longer piece seldom comes again, and would need an allocation of its own.
const PIECE_BYTES: usize = 23;

thread_local! {
    static COUNTS: RefCell<LruCache<SmolStr, usize>> = RefCell::new(LruCache::new(CACHED_PIECES));
}

/// The size of `text` in `o200k_base` tokens, in time linear in its length.
pub fn count_tokens(text: &str) -> usize {
    let tokenizer = bpe_openai::o200k_base();
    COUNTS.with_borrow_mut(|counts| {
        let count = |piece: &str| {
            if let Some(count) = counts.get(piece) {
                return *count;
            }
            let count = tokenizer.bpe.count(piece.as_bytes());
            if piece.len() <= PIECE_BYTES {
                counts.insert(piece.into(), count);
            }
            count
        };
        tokenizer.split(tokenizer.normalize(text).as_str()).map(count).sum()
    })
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
}
