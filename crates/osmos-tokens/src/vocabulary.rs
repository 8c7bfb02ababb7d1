//! The tokens of `o200k_base`, in 4 MB of the binary. Nothing is loaded, and only the pages in use take memory.

use crate::slots;

/// All the tokens, end to end, in order of rank.
static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/bytes"));
/// A zero, and then where each token ends in `BYTES`.
static ENDS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/ends"));
/// A hash table of ranks.
static SLOTS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/slots"));

/// The rank of the token that is exactly `bytes`. Tokens of lower rank are merged first.
pub(crate) fn rank(bytes: &[u8]) -> Option<u32> {
    slots::for_token(bytes)
        .map(|slot| number(SLOTS, slot))
        .take_while(|rank| *rank != slots::EMPTY)
        .find(|rank| token(*rank as usize) == bytes)
}

fn token(rank: usize) -> &'static [u8] {
    &BYTES[number(ENDS, rank) as usize..number(ENDS, rank + 1) as usize]
}

fn number(table: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(table.as_chunks().0[index])
}
