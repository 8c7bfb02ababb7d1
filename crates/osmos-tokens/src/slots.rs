//! Where a token lies in the vocabulary's hash table. The build script and the library share this.

const BITS: u32 = 19;
pub(crate) const COUNT: usize = 1 << BITS;
pub(crate) const EMPTY: u32 = u32::MAX;

/// 2⁶⁴ divided by the golden ratio, which spreads similar tokens far apart.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The slots to try, in order: linear probing from the token's hash.
pub(crate) fn for_token(token: &[u8]) -> impl Iterator<Item = usize> + use<> {
    let mix = |hash: u64, byte: &u8| (hash.rotate_left(5) ^ u64::from(*byte)).wrapping_mul(MULTIPLIER);
    let first = (token.iter().fold(1, mix) >> (u64::BITS - BITS)) as usize;
    (first..first + COUNT).map(|slot| slot % COUNT)
}
