//! The edges of sizes, alignments and heaps.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use warpheap::policy::{Audit, Available, Pool, Survey};
use warpheap::{Bump, Scatter};
use warpheap_test_kernels::{Pages, Requests, SlotCounts, Variant};

use crate::{Fixture, GIB, MIB, Rig};

pub fn dirty_memory_does_not_look_used<R: Rig>() {
    let heap = Fixture::<R, Scatter<Pages<32768>>>::new(16 * MIB);
    let pool_bytes = heap.allocator.address_range().len() as u64;
    // Freeing poisons a block with 0xFF.
    for size in [32768, 8192, 32768] {
        let blocks = heap.fill_up(size);
        assert_eq!(blocks.tally().granted, pool_bytes / size as u64);
        heap.finish([blocks]);
    }
}

pub fn the_last_page_of_any_heap_is_in_bounds_and_reachable<R: Rig>() {
    let pages_of = |bytes| {
        let allocator = warpheap::Allocator::<Scatter<Pages<256>>, _>::new(
            warpheap::HostPool::default(),
            bytes,
        );
        allocator.unwrap().address_range().len() / 256
    };
    // Every size at which a page is gained is a multiple of 256.
    let steps = (256..).step_by(256).filter(|&bytes| pages_of(bytes) > pages_of(bytes - 1));
    for bytes in steps.take(300).flat_map(|bytes| [bytes - 1, bytes, bytes + 1]) {
        let heap = Fixture::<R, Scatter<Pages<256>>>::new(bytes);
        let size = [64, 256, 16][bytes % 3];
        let blocks = heap.fill_up(size);
        assert_eq!(blocks.tally().granted as usize, pages_of(bytes) * 256 / size);
        heap.finish([blocks]);
    }
}

pub fn sizes_and_offsets_are_not_cut_to_32_bits<R: Rig>() {
    let small = Fixture::<R>::new(64 * MIB);
    let huge = Requests::among(&[(1 << 32) - 1, (1 << 32) + 16, isize::MAX as usize, usize::MAX]);
    assert_eq!(small.fill(256, huge).tally().refused, 256);
    small.finish([]);

    let large = Fixture::<R>::new(6 * GIB);
    let blocks = large.fill_up(MIB);
    let pool = large.allocator.address_range();
    assert!(blocks.extents().last().unwrap().start - pool.start > 5 * GIB);
    large.finish([blocks]);
    let whole = large.fill_up(pool.len());
    assert_eq!(whole.extents(), [pool]);
    large.finish([whole]);
}

pub fn tiny_heaps_refuse_or_work<R: Rig>() {
    for bytes in [0, 1, 1023, 4095] {
        let heap = Fixture::<R>::new(bytes);
        assert_eq!(heap.fill(64, Requests::between(0, 63)).tally().refused, 64);
        heap.finish([]);
        assert_eq!(Fixture::<R, Bump>::new(bytes).fill(1, Requests::of(4096)).tally().refused, 1);
    }
    let heap = Fixture::<R>::new(8 * MIB);
    let blocks = heap.fill(1000, Requests::between(0, 999));
    assert_eq!(blocks.tally().refused, 0);
    heap.finish([blocks]);
}

pub fn every_size_is_aligned_on_every_page_size<R: Rig>() {
    /// The sizes go in as many waves as it takes to fit the heap.
    fn check<R: Rig, C: Variant<Memory = Pool> + Available + Audit + Survey>(bytes: usize) {
        let (heap, batch) = (Fixture::<R, C>::new(bytes), (bytes / 16_384).clamp(1, 4100));
        for least in (1..=4100).step_by(batch) {
            let blocks = heap.fill(batch as u64, Requests::between(least, least + batch - 1));
            assert_eq!(blocks.tally().refused, 0, "from {least} in {:?}", heap.allocator);
            heap.drain(&blocks, 1);
        }
        heap.finish([]);
    }
    check::<R, Scatter<Pages<256>>>(64 * MIB);
    // The default pages go from 1 KiB to 256 KiB.
    (15..=33).step_by(2).for_each(|shift| check::<R, Scatter>(1 << shift));
    check::<R, Scatter<SlotCounts>>(GIB);
}

pub fn a_call_may_ask_for_a_larger_alignment<R: Rig>() {
    let (scatter, bump) = (Fixture::<R>::new(512 * MIB), Fixture::<R, Bump>::new(512 * MIB));
    for shift in 0..=20 {
        let requests =
            Requests::among(&[0, 1, 1 << shift]).or_between(1, 70_000).aligned(1 << shift);
        let blocks = scatter.fill(100, requests);
        assert_eq!(blocks.tally().refused + bump.fill(100, requests).tally().refused, 0);
        scatter.finish([blocks]);
    }
}

pub fn slabs_have_exactly_their_slots_around_word_boundaries<R: Rig>() {
    let heap = Fixture::<R, Scatter<SlotCounts>>::new(2 * MIB);
    assert_eq!(heap.allocator.address_range().len(), MIB);
    let counts = [1, 4, 31, 32, 33, 63, 64, 65, 1024, 1040, 65_536];
    for (count, size) in counts.map(|count| (count, MIB / count / 16 * 16)) {
        let blocks = heap.fill_up(size);
        assert_eq!(blocks.tally().granted, count as u64, "of size {size}");
        heap.drain(&blocks, 2);
        let refill = heap.fill_up(size);
        heap.finish([blocks, refill]);
    }
}

pub fn a_reset_frees_everything<R: Rig>() {
    fn check<R: Rig, C: Variant<Memory = Pool> + Available>() {
        let mut heap = Fixture::<R, C>::new(8 * MIB);
        let (room, fresh) = (heap.available(1000), heap.fill_up(1024).tally());
        heap.allocator.reset().unwrap();
        assert_eq!((heap.available(1000), heap.fill_up(1024).tally()), (room, fresh));
        assert!(fresh.granted > 7500);
    }
    check::<R, Scatter>();
    check::<R, Bump>();
}
