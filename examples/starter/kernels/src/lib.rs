#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

extern crate alloc;

use alloc::vec::Vec;

use warpheap::device::thread_index;
use warpheap_launch::{RowWriter, kernel};

warpheap::global_allocator!(warpheap::Scatter);
warpheap::panic_handler!();

kernel! {
    /// Lists the divisors of each thread's index.
    pub fn list_divisors(rows: RowWriter<u32>) {
        if thread_index() < rows.count() {
            let number = thread_index() as u32;
            let divisors: Vec<u32> = (1..=number).filter(|&n| number.is_multiple_of(n)).collect();
            rows.put(thread_index(), divisors);
        }
    }
}
