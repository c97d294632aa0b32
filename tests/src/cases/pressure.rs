//! Heaps that are full or nearly so.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use warpheap_test_kernels::Requests;

use crate::{Fixture, GIB, MIB, Rig};

pub fn a_nearly_full_heap_keeps_serving<R: Rig>() {
    let (bytes, requests) = R::scaled((256 * MIB, 1 << 16), (GIB, 1 << 20));
    let heap = Fixture::<R>::new(bytes);
    for percent in [50, 90, 99] {
        let frames = heap.fill(heap.available(7952) * percent / 100, Requests::of(7952));
        assert_eq!(frames.tally().refused, 0);
        // So many that the largest blocks for all of them would take half of what is left.
        let threads = requests.min(bytes as u64 * (100 - percent) / 100 / 2048) as u32;
        heap.churn(threads, requests as u32 / threads, 0, Requests::between(16, 1024), 0);
        heap.finish([frames]);
    }
}

pub fn a_crowd_that_leaves_empty_pages_gets_slots<R: Rig>() {
    // Warps do not fill these pages evenly, so many fall short at their first try.
    for (size, percent) in [(4000, 50), (5000, 62), (4096, 89)] {
        let count = R::scaled(1 << 15, 1 << 20);
        let heap = Fixture::<R>::new(count * size / percent * 100);
        for _ in 0..3 {
            let blocks = heap.fill(count as u64, Requests::of(size));
            let extents = heap.allocator.report().unwrap().large_blocks;
            assert!(
                extents * 2000 < count as u64,
                "{extents} blocks of {size} bytes found no slot"
            );
            heap.finish([blocks]);
        }
    }
}

pub fn a_crowd_that_wants_more_than_is_left_comes_to_an_end<R: Rig>() {
    let (bytes, threads) = R::scaled((16 * MIB, 1 << 16), (GIB, 1 << 20));
    let heap = Fixture::<R>::new(bytes);
    let frames = heap.fill(heap.available(7200) * 99 / 100, Requests::of(7200));
    // Each launch leaves the next a more fragmented heap.
    for _ in 0..4 {
        heap.churn(threads, 1, 0, Requests::between(16, 1024), R::scaled(0, threads - 1).into());
    }
    heap.finish([frames]);
}

pub fn as_many_requests_as_counted_succeed_at_once<R: Rig>() {
    let bytes = R::scaled(16 * MIB, 256 * MIB);
    let heap = Fixture::<R>::new(bytes);
    for size in [48, 1040, 7200, 20_000, 66_560, 300_000, MIB + 16] {
        heap.finish([heap.fill_up(size)]);

        let requests = Requests::of(size).or_between(16, 2000).or_between(16, 200_000);
        let clutter = heap.fill((bytes / (size / 3 + 40_000)) as u64, requests);
        heap.drain(&clutter, 2);
        let blocks = heap.fill_up(size);
        assert!(blocks.tally().granted > 0);
        heap.drain(&blocks, 3);
        let refill = heap.fill_up(size);
        heap.finish([clutter, blocks, refill]);
    }
}

pub fn many_large_blocks_succeed_at_once<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(GIB, 8 * GIB));
    let blocks = heap.fill(R::scaled(3375, 27_000), Requests::of(256_000));
    assert_eq!(blocks.tally().refused, 0);
    heap.finish([blocks]);
}
