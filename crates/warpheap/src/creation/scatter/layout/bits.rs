//! Bit tricks on metadata words.

use core::hint::select_unpredictable;

use crate::platform::{divide_small, opaque};

/// The `count` lowest bits; all of them from 64 on.
#[inline(always)]
pub fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// [`ones`] for half a word.
#[inline(always)]
pub fn low_bits(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

/// [`ones`] for a count from 1 to 32, in fewer instructions.
#[inline(always)]
pub fn warp_bits(count: u32) -> u64 {
    u32::MAX.wrapping_shr(count.wrapping_neg()).into()
}

/// The position of the set bit that has `below` others below it; 64 if there is none.
#[inline(always)]
pub fn nth_of_word(bits: u64, below: u32) -> u32 {
    let (low, high) = (bits as u32, (bits >> 32) as u32);
    let is_high = below >= low.count_ones();
    let (half, below) = if is_high { (high, below - low.count_ones()) } else { (low, below) };
    let position = 32 * u32::from(is_high) + nth_of_half(half, below);
    select_unpredictable(below < half.count_ones(), position, 64)
}

/// The same for half a word that has such a bit, by halving.
#[inline(always)]
fn nth_of_half(bits: u32, below: u32) -> u32 {
    let (mut position, mut step) = (0, 16);
    while step > 0 {
        let is_beyond = (bits << (32 - position - step)).count_ones() <= below;
        position = select_unpredictable(is_beyond, position + step, position);
        // Written out, the steps would take more registers.
        step = opaque(step) / 2;
    }
    position
}

/// The first set bit at or after `from`, wrapping around. `bits` must not be zero.
#[inline(always)]
pub fn next_set(bits: u32, from: u32) -> u32 {
    from.wrapping_add(bits.rotate_right(from).trailing_zeros()) % 32
}

/// Scrambles a number, so that neighbours land far apart.
#[inline(always)]
pub fn scramble(value: u32) -> u32 {
    let mixed = (value ^ value >> 15).wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed >> 14).wrapping_mul(0x85eb_ca77).rotate_left(16)
}

/// The largest power of two that is at most `value`; 1 for 0.
#[inline(always)]
pub fn power_of_two_within(value: u32) -> u32 {
    1 << (value | 1).ilog2()
}

/// `dividend / divisor`, without the path to a panic that `/` would put into every kernel.
#[inline(always)]
pub fn divide(dividend: u32, divisor: u32) -> u32 {
    dividend / core::num::NonZero::new(divisor).unwrap_or(core::num::NonZero::<u32>::MIN)
}

/// The position of the set bit that has `count` others below it, counting round and round.
/// `bits` must not be zero.
#[inline(always)]
pub fn nth_set(bits: u32, count: u32) -> u32 {
    nth_of_half(bits, count - divide_small(count, bits.count_ones()) * bits.count_ones())
}

#[test]
fn the_nth_set_bit_is_the_one_that_counting_finds() {
    let mixed = |seed| u64::from(scramble(seed)) << 32 | u64::from(scramble(!seed));
    let edges = [0, 1, 1 << 31, 1 << 32, 1 << 63, u32::MAX.into(), u64::MAX];
    for bits in (0..500).map(|seed| mixed(seed) & mixed(seed / 2)).chain(edges) {
        for below in 0..64 {
            let counted = (0..64).filter(|bit| bits >> bit & 1 != 0).nth(below as usize);
            assert_eq!(nth_of_word(bits, below), counted.unwrap_or(64), "{bits:#x}, {below}");
        }
    }
}
