#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

extern crate alloc;

use alloc::vec::Vec;

use warpheap::device::{AtomicU32, Ordering, thread_index};
use warpheap_launch::{Slice, kernel};

warpheap::global_allocator!(warpheap::Scatter);
warpheap::panic_handler!();

kernel! {
    /// Sums the divisors of each thread's index.
    pub fn sum_divisors(sums: Slice<AtomicU32>) {
        let Some(sum) = sums.get(thread_index()) else { return };
        let number = thread_index() as u32;
        let divisors: Vec<u32> = (1..=number).filter(|&n| number.is_multiple_of(n)).collect();
        sum.store(divisors.iter().sum(), Ordering::Relaxed);
    }
}
