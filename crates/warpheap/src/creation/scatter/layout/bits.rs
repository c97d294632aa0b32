//! Bit tricks on metadata words.

use core::hint::select_unpredictable;

use crate::platform::highest_bit;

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

/// The first set bit at or after `from`, wrapping around. `bits` must not be zero.
#[inline(always)]
pub fn next_set(bits: u32, from: u32) -> u32 {
    from.wrapping_add(bits.rotate_right(from).trailing_zeros()) % 32
}

/// The position of the set bit that has `below` others below it. There must be one.
#[inline(always)]
pub fn nth_set(bits: u32, below: u32) -> u32 {
    [16, 8, 4, 2, 1].into_iter().fold(0, |position, step| {
        let is_beyond = (bits << (32 - position - step)).count_ones() <= below;
        select_unpredictable(is_beyond, position + step, position)
    })
}

/// Where the run of equal bits around bit `at` starts and ends.
#[inline(always)]
pub fn run_around(bits: u32, at: u32) -> (u32, u32) {
    let others = if bits >> at & 1 == 0 { bits } else { !bits };
    (highest_bit(others & low_bits(at)).wrapping_add(1), (others & !low_bits(at)).trailing_zeros())
}

/// Scrambles a number, so that neighbours land far apart.
#[inline(always)]
pub fn scramble(value: u32) -> u32 {
    let mixed = (value ^ value >> 15).wrapping_add(1).wrapping_mul(0x9e37_79b1);
    (mixed ^ mixed >> 14).wrapping_mul(0x85eb_ca77)
}

/// A number below `count`, from the high bits of `dice`.
#[inline(always)]
pub fn below(count: u32, dice: u32) -> u32 {
    ((u64::from(dice) * u64::from(count)) >> 32) as u32
}

/// The largest power of two that is at most `value`; 1 for 0.
#[inline(always)]
pub fn power_of_two_within(value: u32) -> u32 {
    1 << highest_bit(value | 1)
}

#[test]
fn they_find_the_bits_that_counting_finds() {
    let edges = [1, 1 << 31, u32::MAX];
    for bits in (0..500).map(|seed| scramble(seed) & scramble(seed / 2)).chain(edges) {
        let is_set = |bit: &u32| bits >> bit & 1 != 0;
        for (rank, bit) in (0..).zip((0..32).filter(is_set)) {
            assert_eq!(nth_set(bits, rank), bit, "{bits:#x}");
        }
        for at in 0..32 {
            let differs = |bit: &u32| is_set(bit) != is_set(&at);
            let start = (0..at).rfind(differs).map_or(0, |bit| bit + 1);
            assert_eq!(run_around(bits, at), (start, (at..32).find(differs).unwrap_or(32)));
        }
    }
}
