//! Bit tricks on metadata words.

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

/// `bits` must not be zero.
#[inline(always)]
pub fn lowest_bit(bits: u32) -> u32 {
    highest_bit(bits & bits.wrapping_neg())
}

/// The first set bit at or after `from`, wrapping around. `bits` must not be zero.
#[inline(always)]
pub fn next_set(bits: u32, from: u32) -> u32 {
    from.wrapping_add(lowest_bit(bits.rotate_right(from))) % 32
}

/// A stream of numbers that look random.
#[derive(Clone, Copy)]
pub struct Dice(pub u32);

impl Dice {
    #[inline(always)]
    pub fn new(seed: u32) -> Self {
        let mixed = (seed ^ seed >> 15).wrapping_mul(0x9e37_79b1);
        Self((mixed ^ mixed >> 14).wrapping_mul(0x85eb_ca77))
    }

    /// Zero for a `count` of zero.
    #[inline(always)]
    pub fn below(&mut self, count: u32) -> u32 {
        self.0 = self.0.wrapping_mul(0x2c92_77b5).wrapping_add(0xac56_4b05);
        ((u64::from(self.0) * u64::from(count)) >> 32) as u32
    }

    /// One of the set bits, of which there must be one. It is under `spread` above the lowest, or that itself.
    #[inline(always)]
    pub fn pick(&mut self, bits: u32, spread: u32) -> u32 {
        let lowest = lowest_bit(bits);
        let near = bits >> lowest & low_bits(spread) | 1;
        lowest + next_set(near, self.below(highest_bit(near) + 1))
    }
}
