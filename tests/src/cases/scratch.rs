//! Threads that have scratch memory.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use warpheap::Scatter;
use warpheap::policy::Pool;
use warpheap::reserve::Reserve;
use warpheap_launch::Grid;
use warpheap_test_kernels::{Fill, Requests, Scratching};

use super::elastic::elastic;
use crate::{Blocks, Churner, Fixture, GIB, MIB, Rig};

/// Each of `count` threads makes so many temporaries, and then one of the requests.
fn with_scratch<R: Rig>(
    heap: &Fixture<R, Scatter, impl Reserve<Memory = Pool>>,
    count: u32,
    temporaries: u32,
    requests: Requests,
) -> Blocks<R::Machine> {
    let mut churner = Churner::new(&heap.machine, 0, Requests::doublings(16, 1024));
    let blocks = Blocks::new(&heap.machine, count.into(), requests);
    heap.launch(
        Grid::of(count),
        Scratching { churn: churner.rounds(temporaries), wave: blocks.wave },
    );
    if temporaries > 0 {
        churner.finish(0);
    }
    assert_eq!(heap.check(&blocks), count.into(), "granted of {requests:?}");
    blocks
}

pub fn blocks_from_scratch_pass_between_threads_and_kernels<R: Rig>() {
    fn check<R: Rig>(
        heap: &Fixture<R, Scatter, impl Reserve<Memory = Pool>>,
        threads: u32,
        lockers: u32,
    ) {
        let mut churner = Churner::new(&heap.machine, lockers, Requests::doublings(16, 4096));
        let none = Blocks::new(&heap.machine, 0, Requests::of(16));
        for rounds in [40, 3, 40] {
            heap.launch(
                Grid::of(threads),
                Scratching { churn: churner.rounds(rounds), wave: none.wave },
            );
            assert!(heap.allocator.audit().unwrap().blocks() <= lockers.into());
        }
        heap.launch(Grid::of(lockers), Scratching { churn: churner.rounds(0), wave: none.wave });
        churner.finish(0);
        heap.finish([]);
    }
    // With few lockers, a block often comes back to its thread. In the small heap, slabs get closed.
    let threads = R::scaled(1 << 12, 1 << 18);
    check(&Fixture::<R>::new(GIB), threads, 64);
    check(&Fixture::<R>::new(GIB), threads, threads);
    check(&Fixture::<R>::new(R::scaled(5, 32) * MIB), 1 << 12, R::scaled(1 << 12, 1 << 14));
    check(&elastic::<R, Scatter>(), threads, threads);
}

pub fn survivors_of_scratch_leave_the_heap_its_room<R: Rig>() {
    let count = R::scaled(1 << 17, 1 << 20);
    for bytes in [R::scaled(GIB / 8, GIB), R::scaled(GIB, 8 * GIB)] {
        let [plain, heap] = [(); 2].map(|()| Fixture::<R>::new(bytes));
        let mut churner = Churner::new(&plain.machine, 0, Requests::doublings(16, 1024));
        let without = Blocks::new(&plain.machine, count.into(), Requests::of(40));
        plain.launch(Grid::of(count), churner.rounds(4));
        plain.launch(Grid::of(count), Fill(without.wave));
        assert_eq!(plain.check(&without), count.into());

        let with = with_scratch(&heap, count, 4, Requests::of(40));
        let lent = heap.allocator.audit().unwrap().bytes() / 16 - 3 * u64::from(count);
        // A few CPU threads have few seats, which their first survivors fill.
        assert!(lent > R::scaled(0, count / 4).into(), "only {lent} blocks have come from scratch");
        for size in [40, 4000, MIB, bytes / 64] {
            let [room, best] = [&heap, &plain].map(|heap| heap.available(size));
            println!(
                "{bytes} bytes have room for {room} blocks of {size}, and without scratch for {best}"
            );
            assert!(10 * room >= 9 * best, "{room} blocks of {size} bytes, and not {best}");
        }
        heap.finish([with]);
    }
}

pub fn scratch_is_given_back_for_requests_that_need_its_room<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(64 * MIB, GIB));
    // The last is a single block that needs all the pages of other threads' scratch.
    for size in [2048, 64 << 10, heap.allocator.address_range().len() / 10 * 9] {
        let count = (heap.available(size) * 98 / 100).max(1) as u32;
        // Live temporaries would be in the way without scratch too.
        heap.finish([with_scratch(&heap, count, 0, Requests::of(size))]);
    }
}
