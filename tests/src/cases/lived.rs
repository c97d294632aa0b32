//! Heaps that have been in use for a while, with mixed sizes and blocks that outlive the rest.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use std::array;

use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{Fill, Reallocate, Requests, Shrink};

use crate::{Blocks, Churner, Fixture, GIB, MIB, Rig};

const KIB: usize = 1 << 10;

/// How many of the requests, from the first on, add up to no more than `bytes`.
fn count_within(bytes: usize, requests: Requests) -> u32 {
    let totals = (0..).scan(0, |total, number| {
        *total += requests.size(number);
        Some(*total)
    });
    totals.take_while(|&total| total <= bytes).count() as u32
}

/// Makes requests for `bytes` in all at once, and none may be refused.
#[track_caller]
fn serve<R: Rig>(heap: &Fixture<R>, bytes: usize, requests: Requests) -> Blocks<R::Machine> {
    let count = count_within(bytes, requests).into();
    let blocks = heap.fill(count, requests);
    assert_eq!(blocks.tally().granted, count.max(1), "granted of {requests:?}");
    blocks
}

pub fn holes_between_blocks_serve_another_size<R: Rig>() {
    let bytes = R::scaled(32, 256) * MIB;
    let heap = Fixture::<R>::new(bytes);
    let first = heap.fill_up(4 * KIB);
    heap.drain(&first, 2);
    let one = serve(&heap, 16, Requests::of(16));
    let many = serve(&heap, bytes / 4, Requests::of(208));
    heap.finish([first, one, many]);
}

pub fn a_few_survivors_of_each_phase_leave_room_for_the_next<R: Rig>() {
    let bytes = R::scaled(64, 256) * MIB;
    let heap = Fixture::<R>::new(bytes);
    let phases: [_; 28] = array::from_fn(|phase| {
        let size = (64 + phase % 4 * 16) << (phase / 4);
        let blocks = serve(&heap, bytes / 4, Requests::of(size));
        heap.drain_all_but(&blocks, 1000);
        blocks
    });
    heap.finish(phases);
}

pub fn a_wave_of_mixed_sizes_is_served_again_and_again<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(GIB / 2, 8 * GIB));
    // 73 % of the heap on a GPU. A few CPU threads get less in each other's way, so they take 82 %.
    let count = R::scaled(31_200, 445_202);
    for wave in 1..=3 {
        let blocks = heap.fill(count, Requests::doublings(8, 128 * KIB));
        assert_eq!(blocks.tally().refused, 0, "refusals in wave {wave}");
        heap.finish([blocks]);
    }
}

pub fn an_emptied_heap_serves_what_a_new_one_served<R: Rig>() {
    let bytes = R::scaled(32, 256) * MIB;
    let heap = Fixture::<R>::new(bytes);
    let sizes = [48, 1040, 7200, 66_560, MIB + 16, bytes / 100 * 97];
    let when_new = sizes.map(|size| heap.available(size));
    let mixed = Requests::doublings(16, 128 * KIB);
    heap.finish([serve(&heap, bytes / 100 * 80, mixed)]);

    let too_many = heap.fill(count_within(2 * bytes, mixed).into(), mixed);
    heap.drain_all_but(&too_many, 10);
    let among_them = heap.fill((bytes / 512) as u64, Requests::between(16, 2 * KIB));
    heap.finish([too_many, among_them]);

    assert_eq!(sizes.map(|size| heap.available(size)), when_new);
    heap.finish([serve(&heap, bytes / 100 * 80, mixed)]);
    sizes.into_iter().for_each(|size| heap.finish([heap.fill_up(size)]));
}

pub fn steady_churn_of_mixed_sizes_is_never_refused<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(GIB / 4, 8 * GIB));
    // The lockers hold 42 % of the heap on a GPU, where each thread holds a block too, or else 63 %.
    let threads = R::scaled(4000, 84_800);
    heap.churn(threads, R::scaled(100, 200), 3 * threads, Requests::doublings(8, 128 * KIB), 0);
    heap.finish([]);
}

pub fn large_blocks_of_mixed_sizes_fill_the_heap<R: Rig>() {
    let unit = R::scaled(MIB / 8, MIB);
    let bytes = 8192 * unit;
    let heap = Fixture::<R>::new(bytes);
    for (least, most, percent) in [(1, 4, 90), (16, 256, 85)] {
        let requests = Requests::doublings(least * unit, most * unit);
        let count = count_within(bytes / 100 * percent, requests);
        let blocks = Blocks::new(&heap.machine, count.into(), requests);
        heap.launch(Grid::in_blocks_of(1, count), Fill(blocks.wave));
        assert_eq!(heap.check(&blocks), count.into(), "granted of {requests:?}");
        heap.finish([blocks]);
    }
}

pub fn a_shrunk_block_gives_its_memory_back<R: Rig>() {
    const FIRST_SIZE: usize = 60 * KIB;
    let bytes = R::scaled(GIB / 8, GIB);
    let heap = Fixture::<R>::new(bytes);
    let (count, threads) = ((4 * bytes / FIRST_SIZE) as u64, R::scaled(1024, 4096));
    let blocks = Blocks::new(&heap.machine, count, Requests::of(40));
    heap.launch(
        Grid::of(threads),
        Shrink { wave: blocks.wave, first_size: FIRST_SIZE as u32, threads },
    );
    assert_eq!(heap.check(&blocks), count, "blocks granted");
    let kept = heap.allocator.audit().unwrap().bytes();
    assert!(kept < count * 128, "{count} blocks keep {kept} bytes");
    heap.finish([blocks]);
}

pub fn a_block_grows_into_the_free_memory_behind_it<R: Rig>() {
    let heap = Fixture::<R>::new(64 * MIB);
    let (old_size, new_size) = (33 * MIB, 34 * MIB);
    let only = serve(&heap, old_size, Requests::of(old_size));
    let address = heap.machine.upload(&only.addresses()).unwrap();
    let one_thread = Grid::in_blocks_of(1, 1);
    heap.launch(one_thread, Reallocate { address: address.pointer(), old_size, new_size });
    assert_eq!(address.download().unwrap(), only.addresses(), "the block's address");
    assert!(heap.allocator.audit().unwrap().bytes() >= new_size as u64);
    heap.finish([only]);
}

pub fn a_few_small_blocks_do_not_cost_a_large_one_its_room<R: Rig>() {
    let heap = Fixture::<R>::new(GIB);
    let [a, b, c, d, e] =
        [16, 200, 1040, 7200, 40_000].map(|size| serve(&heap, size, Requests::of(size)));
    // A grid scatters its first slabs over 128 pages, which are 0.8 % of this heap.
    let size = GIB / 100 * R::scaled(97, 96);
    let large = serve(&heap, size, Requests::of(size));
    heap.finish([a, b, c, d, e, large]);
}

pub fn long_churn_of_small_blocks_leaves_room_for_large_ones<R: Rig>() {
    let bytes = R::scaled(GIB / 8, GIB);
    let heap = Fixture::<R>::new(bytes);
    let small = Requests::doublings(16, 4 * KIB);
    let lockers = count_within(bytes / 10, small);
    let mut churner = Churner::new(&heap.machine, lockers, small);
    heap.launch(Grid::of(lockers / 8), churner.rounds(800));
    // Thousands of rivals spread their slabs further than a few CPU threads do.
    let large = serve(&heap, bytes / 100 * R::scaled(60, 35), Requests::of(bytes / 128));
    heap.launch(Grid::of(lockers), churner.rounds(0));
    churner.finish(0);
    heap.finish([large]);
}
