//! How an extent's length is written in the marks of its own first grains.
//!
//! A short extent has a one for each grain but its last. No extent has [`ESCAPE`] grains, so that
//! code is free to say that the length follows as a number. That leaves no mark for a single grain.
//! Where it could be taken for a slot, it has one among the slot bits that its slab does not use.

use super::bits::ones;
use crate::platform::counts::trailing_zeros;

/// It is odd, so only a request without any alignment of its own can have this length.
const ESCAPE: u32 = 23;

/// The least length from this one on that has a code.
#[inline(always)]
pub fn expressible(length: u32) -> u32 {
    length + u32::from(length == ESCAPE)
}

#[inline(always)]
pub fn encode(length: u64) -> u64 {
    if length <= 64 { ones(length as u32 - 1) } else { ones(ESCAPE - 1) | length << ESCAPE }
}

/// The length of the extent that starts at a position, or one if it has no marks.
/// `word` reads the marks around a position.
#[inline(always)]
pub fn decode(start: u64, word: impl Fn(u64) -> u64) -> u64 {
    let (skipped, first) = (start as u32 % 64, word(start));
    let mut code = first >> skipped;
    let run = trailing_zeros(!code) + 1;
    // The next word may have no memory, unless the extent reaches it.
    if skipped > 0 && (run + skipped > 64) | (run == ESCAPE) {
        code |= word(start + 64) << (64 - skipped);
    }
    match trailing_zeros(!code) + 1 {
        ESCAPE => code >> ESCAPE,
        length => length.into(),
    }
}

#[test]
fn each_length_is_read_back_among_any_neighbours() {
    for length in (1..200).map(|length| expressible(length).into()).chain([(1 << 40) + 1]) {
        for start in 0..64 {
            let own = u128::from(ones(length.min(64) as u32)) << start;
            let bits = u128::from(encode(length)) << start | !own;
            assert_eq!(decode(start, |at| (bits >> (at / 64 * 64)) as u64), length);
        }
    }
}
