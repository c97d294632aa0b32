//! What is copied between the host and a heap.

use warpheap::{Allocator, Checked, Scatter};

use super::helpers::{MIB, assert_nothing_is_held, heap};
use super::stand_in::{self, PRIMARY, with};
use crate::CudaMalloc;

#[test]
fn a_long_block_goes_both_ways_and_its_buffers_end_with_the_context() {
    let (_turn, bytes) = (stand_in::start(), 21 * MIB + 5);
    let mut allocator = Allocator::<Scatter, _>::new(CudaMalloc::default(), 32 * MIB).unwrap();
    let block = heap(&allocator).malloc(bytes).unwrap();
    let pattern = |step: usize| Vec::from_iter((0..bytes).map(|at| (at / step % 251) as u8));
    // SAFETY: the block is live and that long, and nothing else is using it.
    let contents = || unsafe { std::slice::from_raw_parts_mut(block.as_ptr(), bytes) };
    contents().copy_from_slice(&pattern(1));

    let mut mirror = allocator.mirror().unwrap();
    let copy = mirror.slice_mut::<u8>(block.addr().get(), bytes).unwrap().unwrap();
    assert!(*copy == pattern(1));
    copy.copy_from_slice(&pattern(3));
    allocator.overwrite_with(&mirror).unwrap();
    assert!(*contents() == pattern(3));

    drop(allocator);
    with(|driver| driver.end_context(PRIMARY[0]));
    assert_nothing_is_held();
}

#[test]
fn a_mirror_copies_little_of_a_heap_that_is_nearly_empty() {
    let _turn = stand_in::start();
    let mut allocator =
        Allocator::<Checked<Scatter>, _>::new(CudaMalloc::default(), 2048 * MIB).unwrap();
    let block = heap(&allocator).calloc(1, 8).unwrap().addr().get();
    with(|driver| driver.downloaded_bytes = 0);
    assert_eq!(allocator.mirror().unwrap().get::<u64>(block).unwrap(), Some(&0));
    let copied = with(|driver| driver.downloaded_bytes);
    let metadata = allocator.configuration().metadata_bytes();
    assert!(copied < metadata / 10, "{copied} bytes, with {metadata} of metadata");
}
