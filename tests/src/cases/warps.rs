//! Warps of unusual shapes. In CI, the conformance suite's simulated warps cover these more fully.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use warpheap::policy::Pool;
use warpheap::{Bump, Scatter};
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{BesideBarrier, Divergent, Fill, Requests, Tally, Uneven, Variant};

use crate::{Blocks, Fixture, MIB, Rig};

fn varied() -> Requests {
    Requests::among(&[16, 48]).or_between(0, 600).or_between(0, 5000)
}

type Filled<R, C> = (Fixture<R, C>, Blocks<<R as Rig>::Machine>);

fn diverge<R: Rig, C: Variant<Memory = Pool>>(requests: Requests) -> [Filled<R, C>; 2] {
    let count = R::scaled(4096, 65_536);
    let filled = [(); 2].map(|()| {
        let heap = Fixture::<R, C>::new(R::scaled(256, 4096) * MIB);
        let blocks = Blocks::new(&heap.machine, count, requests);
        (heap, blocks)
    });
    let waves = filled.each_ref().map(|(_, blocks)| blocks.wave);
    let other_heap = filled[1].0.allocator.handle().to_bits();
    filled[0].0.launch(Grid::of(2 * count as u32), Divergent { waves, other_heap });
    filled.iter().for_each(|(heap, blocks)| assert_eq!(heap.check(blocks), count));
    filled
}

pub fn divergent_lanes_on_two_heaps_get_their_own_blocks<R: Rig>() {
    for requests in [Requests::of(64), varied().or_between(70_000, 90_000)] {
        for (heap, blocks) in diverge::<R, Scatter>(requests) {
            heap.finish([blocks]);
        }
        for (heap, blocks) in diverge::<R, Bump>(requests) {
            heap.drain(&blocks, 1);
        }
    }
}

pub fn lanes_that_drift_apart_in_a_loop_keep_to_their_groups<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(16, 2048) * MIB);
    for size in [16, 64, 512, 4096].repeat(R::scaled(1, 10)) {
        let counts = heap.machine.zeroed::<Tally>(1).unwrap();
        heap.launch(Grid::of(R::scaled(1000, 1 << 18)), Uneven { tally: counts.pointer(), size });
        let tally = counts.download().unwrap()[0];
        assert!(tally.granted > 0 && tally.freed == tally.granted, "{tally:?}");
        assert_eq!((tally.refused, tally.damaged), (0, 0));
    }
    heap.finish([]);
}

pub fn lanes_allocate_while_others_wait_at_a_barrier<R: Rig>() {
    let heap = Fixture::<R>::new(64 * MIB);
    for block_threads in [1, 31, 33, 100] {
        let blocks = Blocks::new(&heap.machine, 10_000, varied());
        heap.launch(Grid::in_blocks_of(block_threads, 20_000), BesideBarrier(blocks.wave));
        assert_eq!(heap.check(&blocks), 10_000);
        heap.finish([blocks]);
    }
}

pub fn blocks_of_threads_may_have_any_shape<R: Rig>() {
    let heap = Fixture::<R>::new(128 * MIB);
    for block in [[1024, 1, 1], [8, 8, 4], [3, 5, 7]] {
        let grid = Grid::new(40, block);
        let blocks = Blocks::new(&heap.machine, grid.threads() as u64, varied());
        heap.launch(grid, Fill(blocks.wave));
        assert_eq!(heap.check(&blocks), grid.threads() as u64);
        heap.finish([blocks]);
    }
}
