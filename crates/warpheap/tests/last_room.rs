//! The last hole that fits a request is found, whatever its shape.

use std::iter;
use std::ptr::NonNull;

use warpheap::conformance::Suite;
use warpheap::{Allocator, DefaultConfig, Heap, HostPool, Scatter, ScatterConfig};

struct Exact;

impl ScatterConfig for Exact {
    const PAGE_BYTES: Option<usize> = Some(256 << 10);
    const EXACT_SIZES: &'static [usize] = &[1040, 7952];
}

struct Large;

impl ScatterConfig for Large {
    const PAGE_BYTES: Option<usize> = Some(64 << 10);
}

fn fill<Config: ScatterConfig>(heap: &Heap<'_, Scatter<Config>>, size: usize) -> Vec<NonNull<u8>> {
    let mut blocks = Vec::from_iter(iter::from_fn(|| heap.malloc(size).ok()));
    blocks.sort_unstable();
    blocks
}

fn a_freed_block_can_be_had_again<Config: ScatterConfig>(sizes: impl Iterator<Item = usize>) {
    for size in sizes {
        let allocator = Allocator::<Scatter<Config>, _>::new(HostPool::default(), 2 << 20).unwrap();
        let heap = allocator.heap();
        let blocks = fill(&heap, size);
        for &block in blocks.iter().step_by(blocks.len() / 7 + 1) {
            // SAFETY: it is live.
            unsafe { heap.free(block) };
            assert_eq!(heap.malloc(size).ok(), Some(block), "of {size} bytes");
        }
        allocator.audit().unwrap();
    }
}

#[test]
fn the_one_free_block_of_a_full_heap_serves_its_size() {
    let sizes = || (16..20_000).step_by(16);
    a_freed_block_can_be_had_again::<DefaultConfig>(sizes());
    a_freed_block_can_be_had_again::<Large>(sizes());
    a_freed_block_can_be_had_again::<Exact>([368, 1040, 7952].into_iter());
}

#[test]
fn a_crowd_s_extents_leave_the_counted_slots_of_their_size_alone() {
    let suite = Suite::<Scatter>::new().with_available().with_audit();
    suite.heap_sizes([2 << 20]).rounds(600).rush_after_other_kernels(4096);
}

#[test]
fn a_hole_that_starts_in_a_page_s_split_last_slot_is_found() {
    const PAGE: usize = 64 << 10;
    let allocator = Allocator::<Scatter<Large>, _>::new(HostPool::default(), 1 << 20).unwrap();
    let heap = allocator.heap();
    let slots = fill(&heap, 1024);
    // SAFETY: each block is freed once.
    unsafe {
        // Two extents take the first page's last slot.
        heap.free(slots[PAGE / 1024 - 1]);
        let [_, last] = [512; 2].map(|size| heap.malloc(size).unwrap());
        slots[PAGE / 1024..][..3].iter().for_each(|&slot| heap.free(slot));
        assert!(heap.malloc(3584).is_err());
        heap.free(last);
        assert_eq!(heap.malloc(3584).ok(), Some(last));
    }
}
