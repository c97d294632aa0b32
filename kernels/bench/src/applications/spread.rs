//! Random sizes that are the same on a GPU and on a CPU.

use core::f64::consts::LN_2;

/// Sizes whose logarithms are uniform.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Spread {
    /// The smallest size.
    pub low: u32,
    /// The binary logarithm of the largest size over the smallest.
    pub octaves: f32,
}

impl Spread {
    /// The size that a seed stands for: a multiple of four, unless there is only one size.
    #[inline(always)]
    pub fn draw(self, seed: u32) -> u32 {
        if self.octaves == 0.0 {
            return self.low;
        }
        let share = (scramble(seed) >> 8) as f32 / (1 << 24) as f32;
        (self.low as f32 * exp2(share * self.octaves)) as u32 & !3
    }
}

/// The hash known as lowbias32.
#[inline(always)]
pub(super) fn scramble(value: u32) -> u32 {
    let value = (value ^ value >> 16).wrapping_mul(0x7feb_352d);
    let value = (value ^ value >> 15).wrapping_mul(0x846c_a68b);
    value ^ value >> 16
}

/// For powers from 0 to 31. `core` has no such function.
#[inline(always)]
fn exp2(power: f32) -> f32 {
    // The last term is below the precision of an `f32`.
    const TAYLOR_SERIES: [f32; 10] = {
        let (mut terms, mut term, mut degree) = ([0.0; 10], 1.0, 0);
        while degree < terms.len() {
            terms[degree] = term as f32;
            degree += 1;
            term *= LN_2 / degree as f64;
        }
        terms
    };
    let whole = power as u32;
    let fraction = power - whole as f32;
    let rest = TAYLOR_SERIES.iter().rev().fold(0.0, |sum, term| sum * fraction + term);
    rest * (1u32 << whole) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_log_uniform_but_for_rounding() {
        for (low, high) in [(4, 256), (8, 1 << 20), (4096, 65_536), (24, 1 << 30)] {
            let ratio = high as f32 / low as f32;
            let spread = Spread { low, octaves: ratio.log2() };
            for seed in 0..100_000 {
                let share = (scramble(seed) >> 8) as f32 / 16_777_216.0;
                let (size, exact) = (spread.draw(seed), (low as f32 * ratio.powf(share)) as u32);
                assert!(size >= low && size % 4 == 0, "{size}");
                assert!(size.abs_diff(exact & !3) <= 4 + exact / 250_000, "{size} for {exact}");
            }
        }
    }
}
