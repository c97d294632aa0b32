//! Bit tricks on metadata words.

use crate::platform::{counts, divide_small};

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

/// `bits` without its `count` lowest set bits.
#[inline(always)]
pub fn without_lowest(mut bits: u64, count: u32) -> u64 {
    let span = ones(count).unbounded_shl(counts::trailing_zeros(bits));
    if span & !bits == 0 {
        return bits ^ span;
    }
    let mut left = count;
    while left > 0 && bits != 0 {
        bits &= bits - 1;
        left -= 1;
    }
    bits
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
pub fn nth_set(mut bits: u32, count: u32) -> u32 {
    let mut left = count - divide_small(count, bits.count_ones()) * bits.count_ones();
    while left > 0 {
        bits &= bits - 1;
        left -= 1;
    }
    bits.trailing_zeros()
}
