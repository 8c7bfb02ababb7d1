//! Byte pair encoding. A piece starts as single bytes, and the two neighbours that make the token of lowest rank are
//! merged, until no two make a token:
//!
//! ```text
//! l o w e s t  ─►  l o w es t  ─►  l ow es t  ─►  l ow est  ─►  low est  ─►  lowest
//! ```
//!
//! That takes the square of a piece's length, so a long piece is encoded a window at a time. A row of tokens is the
//! encoding of its text exactly if each two neighbours are the encoding of theirs. So a window is merged together with
//! the last few tokens before it. If the first of those comes out as it was, then all before it stand too.

use std::cell::RefCell;

use crate::{slots, vocabulary::rank};

const WINDOW_BYTES: usize = 64;
/// The rank of two neighbours that make no token.
const NEVER: u32 = u32::MAX;

/// A team uses the same names again and again. This is 256 KB for each thread that counts.
const CACHED_PIECES: usize = 16_384;
const CACHED_BYTES: usize = 14;

/// A short piece of several tokens.
#[derive(Clone, Copy, Default)]
struct Counted {
    bytes: [u8; CACHED_BYTES],
    length: u8,
    tokens: u8,
}

thread_local! {
    /// A piece has one place here, which it takes from whichever had that before.
    static COUNTED: RefCell<Vec<Counted>> = RefCell::new(vec![Counted::default(); CACHED_PIECES]);
}

pub(crate) fn count(piece: &[u8]) -> usize {
    if rank(piece).is_some() {
        return 1;
    }
    if piece.len() > CACHED_BYTES {
        return lengths(piece).len();
    }
    COUNTED.with_borrow_mut(|all| {
        let counted = &mut all[slots::for_token(piece).next().unwrap_or_default() % CACHED_PIECES];
        if counted.bytes[..usize::from(counted.length)] != *piece {
            counted.bytes[..piece.len()].copy_from_slice(piece);
            counted.length = piece.len() as u8;
            counted.tokens = lengths(piece).len() as u8;
        }
        counted.tokens.into()
    })
}

/// The lengths of the tokens of a piece.
pub(crate) fn lengths(piece: &[u8]) -> Vec<usize> {
    if rank(piece).is_some() {
        return vec![piece.len()];
    }
    let mut lengths = Vec::new();
    let mut done = 0;
    while done < piece.len() {
        let end = piece.len().min(done + WINDOW_BYTES);
        extend(&mut lengths, &piece[..end], done);
        done = end;
    }
    lengths
}

/// Turns the lengths of the tokens of `text[..done]` into those of all of `text`.
fn extend(lengths: &mut Vec<usize>, text: &[u8], done: usize) {
    let mut reopened = 2;
    loop {
        let kept = lengths.len().saturating_sub(reopened);
        let start = done - lengths[kept..].iter().sum::<usize>();
        let merged = merge(&text[start..]);
        if kept == 0 || merged[0] == lengths[kept] {
            lengths.truncate(kept);
            lengths.extend(merged);
            return;
        }
        reopened *= 2;
    }
}

/// The lengths of the tokens of `text`.
fn merge(text: &[u8]) -> Vec<usize> {
    let mut starts = Vec::from_iter(0..=text.len());
    let joined_rank = |starts: &[usize], part: usize| {
        starts.get(part + 2).and_then(|end| rank(&text[starts[part]..*end])).unwrap_or(NEVER)
    };
    // For each part, the rank of what it would make with the next.
    let mut ranks = Vec::from_iter((0..text.len()).map(|part| joined_rank(&starts, part)));
    while let Some(lowest) = ranks.iter().copied().min().filter(|lowest| *lowest != NEVER) {
        let part = ranks.iter().position(|rank| *rank == lowest).unwrap_or_default();
        starts.remove(part + 1);
        ranks.remove(part + 1);
        ranks[part] = joined_rank(&starts, part);
        if part > 0 {
            ranks[part - 1] = joined_rank(&starts, part - 1);
        }
    }
    starts.windows(2).map(|token| token[1] - token[0]).collect()
}
