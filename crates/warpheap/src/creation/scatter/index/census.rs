//! Estimates how full a heap is, from the states of a sample of its pages.

use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::layout::state::State;
use crate::creation::scatter::pages::Pages;
use crate::platform::{Order, late_zero};

/// The sum of the weights of so many of the lowest `pages`.
#[inline(always)]
pub fn sum(heap: &impl Pages, pages: u32, samples: u32, weigh: impl Fn(State) -> u32) -> u32 {
    let (mut sum, mut left) = (0, samples + late_zero(pages));
    while left > 0 {
        // The golden ratio spreads them evenly, and in step with no pattern.
        let page = (u64::from(left.wrapping_mul(0x9e37_79b9)) * u64::from(pages)) >> 32;
        sum += weigh(heap.state(Page(page as u32), Order::Relaxed));
        left = left - 1 + late_zero(left);
    }
    sum
}
