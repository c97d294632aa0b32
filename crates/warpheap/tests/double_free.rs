//! A second free on plain Scatter panics, names the pointer, and leaves the heap as it was.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use warpheap::{Allocator, Heap, HostPool, Scatter};

/// Only a call that hangs takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Frees the block that `prepare` returns twice, on a heap with pages of 4 KiB.
fn free_twice(prepare: fn(&Heap<'_, Scatter>) -> NonNull<u8>) {
    let (running, ended) = channel::<()>();
    let thread = std::thread::spawn(move || {
        let _running = running;
        let allocator = Allocator::<Scatter, _>::new(HostPool::default(), 1 << 20).unwrap();
        let heap = allocator.heap();
        let block = prepare(&heap);
        // SAFETY: the second call breaks the contract, but Scatter touches only metadata.
        let free = || unsafe { heap.free(block) };
        free();
        let before = allocator.report().unwrap();
        let message = catch_unwind(AssertUnwindSafe(free)).unwrap_err().downcast::<String>();
        let expected = format!("{:#x} was freed, but is not a live block", block.addr());
        assert_eq!(*message.unwrap(), expected);

        assert_eq!(allocator.report().unwrap(), before);
        let room = allocator.available(std::alloc::Layout::new::<[u8; 48]>()).unwrap();
        assert!(std::iter::from_fn(|| heap.malloc(48).ok()).count() as u64 >= room);
        allocator.audit().unwrap();
    });
    assert_eq!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected), "a call hangs");
    thread.join().unwrap();
}

fn middle_of_three(heap: &Heap<'_, Scatter>, size: usize) -> NonNull<u8> {
    [size; 3].map(|size| heap.malloc(size).unwrap())[1]
}

/// Fills the heap with slots and puts an extent into a hole. Returns that and the slot after it.
fn extent_and_slot(heap: &Heap<'_, Scatter>) -> [NonNull<u8>; 2] {
    let mut slots: Vec<_> = std::iter::from_fn(|| heap.malloc(64).ok()).collect();
    slots.sort();
    // SAFETY: each is live, and freed once.
    slots[10..20].iter().for_each(|&slot| unsafe { heap.free(slot) });
    assert_eq!(heap.malloc(640), Ok(slots[10]));
    [slots[10], slots[20]]
}

#[test]
fn a_slot() {
    free_twice(|heap| middle_of_three(heap, 48));
}

#[test]
fn a_slot_beside_an_extent() {
    free_twice(|heap| extent_and_slot(heap)[1]);
}

#[test]
fn an_extent_in_a_slab() {
    free_twice(|heap| extent_and_slot(heap)[0]);
}

#[test]
fn an_extent_between_others() {
    free_twice(|heap| middle_of_three(heap, 2500));
    free_twice(|heap| middle_of_three(heap, 100_000));
}

#[test]
fn a_block_whose_page_has_emptied() {
    free_twice(|heap| heap.malloc(48).unwrap());
    free_twice(|heap| heap.malloc(2500).unwrap());
    free_twice(|heap| heap.malloc(100_000).unwrap());
}
