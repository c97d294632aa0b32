//! No fill of a heap has a cliff, and no request starves.
//!
//! A step takes about half a microsecond on a GPU. So these bounds stand for 5 ms for the longest
//! request, and for a mean that is at most some tens of times that of a new heap.

use std::ops::RangeInclusive;

use warpheap::Scatter;
use warpheap::conformance::Turnover;

const MOST_STEPS: u64 = 10_000;

fn check(
    mebibytes: usize,
    sizes: RangeInclusive<usize>,
    most_mean_steps: u64,
    served_up_to: usize,
) {
    for percent in [50, 60, 70, 80, 85, 90, 93, 97] {
        let (heap_bytes, sizes, seed) = (mebibytes << 20, sizes.clone(), percent as u64);
        let effort = Turnover { heap_bytes, percent, sizes, seed }.measure::<Scatter>();
        assert!(effort.most_steps <= MOST_STEPS, "at {percent} %: {effort:?}");
        assert!(effort.mean_steps <= most_mean_steps, "at {percent} %: {effort:?}");
        assert!(effort.refusals == 0 || percent > served_up_to, "at {percent} %: {effort:?}");
    }
}

#[test]
fn small_blocks_in_a_small_heap() {
    check(8, 8..=4096, 200, 80);
}

#[test]
fn small_blocks_in_a_larger_heap() {
    check(64, 16..=4096, 100, 90);
}

#[test]
fn a_wide_mix() {
    check(16, 16..=65_536, 400, 80);
}

#[test]
fn long_blocks_of_one_size() {
    check(64, 100_000..=100_000, 700, 97);
}

/// Two lanes that claim the same hole can make each other fail.
#[test]
fn lanes_that_are_in_step_do_not_block_each_other_for_ever() {
    for seed in (7..2400).step_by(8) {
        let turnover = Turnover { heap_bytes: 1 << 20, percent: 85, sizes: 8..=4096, seed };
        assert!(turnover.fills::<Scatter>(), "with seed {seed}");
    }
}
