//! Kernels that panic.

use core::fmt;

use warpheap::device::thread_index;
use warpheap_launch::{Slice, kernel};

/// The line at which [`read_own_item`] reads.
pub const READ_LINE: u32 = line!() + 5;

kernel! {
    /// Panics in each thread that has no item.
    pub fn read_own_item(items: Slice<u32>) {
        core::hint::black_box(items[thread_index()]);
    }

    /// Panics with a message that panics in turn.
    pub fn panic_twice() {
        panic!("{}", fmt::from_fn(|_| panic!("again")));
    }
}
