//! A request whose own class has no room takes a free slot of a slightly larger one.

use std::alloc::Layout;
use std::iter;
use std::ptr::NonNull;

use warpheap::{Allocator, HostPool, Scatter};

/// A heap full of 80-byte slots but for one, which is not aligned to 32 bytes.
fn one_hole() -> (Allocator<Scatter, HostPool>, NonNull<u8>) {
    let allocator = Allocator::<Scatter, _>::new(HostPool::default(), 1 << 20).unwrap();
    let heap = allocator.heap();
    let slots: Vec<_> = iter::from_fn(|| heap.malloc(80).ok()).collect();
    let hole = *slots.iter().find(|slot| slot.addr().get() % 32 == 16).unwrap();
    // SAFETY: it is live.
    unsafe { heap.free(hole) };
    (allocator, hole)
}

#[test]
fn a_borrowed_slot_leaves_its_slab_open_and_goes_back_to_it() {
    let (allocator, hole) = one_hole();
    let (heap, extents) = (allocator.heap(), allocator.report().unwrap().large_blocks);
    assert_eq!(allocator.available(Layout::new::<[u8; 64]>()).unwrap(), 1);
    assert_eq!(heap.malloc(64), Ok(hole));
    assert_eq!(allocator.report().unwrap().large_blocks, extents);
    // SAFETY: it is live.
    unsafe { heap.free(hole) };
    assert_eq!(heap.malloc(80), Ok(hole));
    allocator.audit().unwrap();
}

#[test]
fn a_much_smaller_request_takes_only_its_part_of_the_hole() {
    let (allocator, hole) = one_hole();
    let hole = hole.addr().get()..hole.addr().get() + 80;
    let blocks = iter::from_fn(|| allocator.heap().malloc(16).ok());
    assert_eq!(blocks.filter(|block| hole.contains(&block.addr().get())).count(), 80 / 16);
}

#[test]
fn a_request_with_an_alignment_of_its_own_does_not_borrow() {
    let (allocator, hole) = one_hole();
    let block = allocator.heap().allocate(Layout::from_size_align(64, 32).unwrap());
    assert_eq!(block.map(|block| block.addr().get()), Ok(hole.addr().get() + 16));
}
