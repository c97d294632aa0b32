//! Blocks that grow where they are, and that give memory back when they shrink.

use std::alloc::Layout;
use std::{iter, slice};

use warpheap::{Allocator, HostPool, Scatter};

const MIB: usize = 1 << 20;

fn scatter(bytes: usize) -> Allocator<Scatter, HostPool> {
    Allocator::new(HostPool::default(), bytes).unwrap()
}

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 8).unwrap()
}

#[test]
fn a_block_of_over_half_the_heap_grows_in_place() {
    let allocator = scatter(64 * MIB);
    let block = allocator.heap().malloc(33 * MIB).unwrap();
    // SAFETY: the block is live.
    assert_eq!(unsafe { allocator.heap().realloc(block, 34 * MIB) }, Ok(block));
    assert_eq!(allocator.audit().unwrap().bytes(), 34 * MIB as u64);
}

#[test]
fn a_block_grows_up_to_its_neighbour_and_then_moves() {
    let allocator = scatter(MIB);
    let heap = allocator.heap();
    let [block, hole, _] = [20_000; 3].map(|size| heap.malloc(size).unwrap());
    // SAFETY: each block is live until it is freed or moves.
    unsafe {
        block.write_bytes(7, 20_000);
        heap.free(hole);
        assert_eq!(heap.realloc(block, 40_000), Ok(block));
        let moved = heap.realloc(block, 40_001).unwrap();
        assert_ne!(moved, block);
        assert_eq!(slice::from_raw_parts(moved.as_ptr(), 20_000), [7; 20_000]);
    }
    assert_eq!(allocator.audit().unwrap().bytes(), 20_000 + 40_016);
}

#[test]
fn shrinking_to_fit_gives_back_all_but_the_new_size() {
    for (old, new, moves) in [(1024, 48, true), (60_000, 48, true), (60_000, 20_000, false)] {
        let allocator = scatter(MIB);
        let block = allocator.heap().allocate(layout(old)).unwrap();
        // SAFETY: the block is live and has the old layout; the one returned has the new size.
        unsafe {
            block.write_bytes(7, old);
            let shrunk = allocator.heap().shrink_to_fit(block, layout(old), new);
            assert_eq!(shrunk != block, moves, "from {old} to {new} bytes");
            assert_eq!(slice::from_raw_parts(shrunk.as_ptr(), new), vec![7; new]);
        }
        assert_eq!(allocator.audit().unwrap().bytes(), new as u64);
    }
}

#[test]
fn a_block_in_a_full_heap_shrinks_where_it_is() {
    let allocator = scatter(MIB);
    let heap = allocator.heap();
    let [extent, slot] = [60_000, 512].map(|size| heap.allocate(layout(size)).unwrap());
    assert!(iter::from_fn(|| heap.malloc(16).ok()).count() > 0);
    // SAFETY: the blocks are live, and have these layouts.
    unsafe {
        assert_eq!(heap.shrink_to_fit(slot, layout(512), 48), slot);
        assert_eq!(heap.shrink_to_fit(extent, layout(60_000), 48), extent);
        assert_eq!(heap.malloc(60_000 - 48), Ok(extent.add(48)));
    }
}
