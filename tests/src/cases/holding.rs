//! How much memory an elastic heap takes, and what its limit counts.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use std::time::Instant;

use warpheap::{Allocator, GrowthFailure, Scatter};
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{Regrow, Requests};

use super::elastic::{Troubled, elastic, held, served};
use crate::faulty::{Faulty, Trouble};
use crate::{Blocks, Fixture, GIB, MIB, Rig};

type Growing<R> = Fixture<R, Scatter, <R as Rig>::Growing>;

/// The manual's bound.
pub(super) fn most_held(live: usize) -> usize {
    live / 2 * 3 + 256 * MIB
}

/// Blocks of 1 MiB, of which every 32nd has survived a trim. They come one by one, and so lie in order.
fn survivors<R: Rig>(heap: &mut Growing<R>, count: usize) -> Vec<Blocks<R::Machine>> {
    let mut blocks =
        Vec::from_iter((0..count / 32).map(|_| {
            (served(heap, 1, Requests::of(MIB)), served(heap, 1, Requests::of(31 * MIB)))
        }));
    blocks.iter().for_each(|(_, between)| _ = heap.drain(between, 1));
    heap.allocator.trim().unwrap();
    blocks.drain(..).map(|(survivor, _)| survivor).collect()
}

pub fn a_request_that_the_device_has_no_room_for_takes_nothing<R: Rig>() {
    let reserve = Faulty::<R::Growing>::default();
    *reserve.trouble.lock().unwrap() = Trouble::FullAt(1400 * MIB);
    let heap: Troubled<R> = Fixture::on(Allocator::elastic(reserve).unwrap());
    let before = held(&heap.allocator);
    assert_eq!(heap.fill(1, Requests::of(2400 * MIB)).tally().refused, 1);
    assert_eq!(held(&heap.allocator), before);
    let failure = heap.allocator.growth_failure();
    assert!(matches!(&failure, Some(GrowthFailure::Refused(_))), "{failure:?}");

    // Nor does it take the requests that wait with it down, or make them grow the heap for it.
    let mixed = heap.fill(200, Requests::among(&[MIB, MIB, MIB, MIB, 2400 * MIB]));
    let small = (0..200).filter(|number| mixed.wave.requests.size(*number) == MIB).count();
    assert!(small < 200 && mixed.tally().granted == small as u64, "{:?}", mixed.tally());
    assert!(held(&heap.allocator) < most_held(small * MIB), "{:?}", heap.allocator);
    heap.finish([mixed]);
}

pub fn after_a_trim_a_heap_grows_by_about_the_request<R: Rig>() {
    let mut heap = elastic::<R, Scatter>();
    let _survivors = survivors(&mut heap, 2000);
    // The first fits no hole, and the second does.
    for size in [64 * MIB, 20 * MIB] {
        let before = held(&heap.allocator);
        served(&heap, 1, Requests::of(size));
        assert!(held(&heap.allocator) <= before + size + 12 * MIB, "{:?}", heap.allocator);
    }
    assert_eq!(heap.allocator.audit().unwrap().blocks(), 2000 / 32 + 2);
}

pub fn the_limit_counts_memory_and_not_addresses<R: Rig>() {
    let allocator = Allocator::<Scatter, _>::elastic_up_to(R::Growing::default(), GIB);
    let mut heap = Fixture::<R, _, _>::on(allocator.unwrap());
    let _survivors = survivors(&mut heap, 900);
    served(&heap, 1, Requests::of(128 * MIB));
    served(&heap, 1, Requests::of(256 * MIB));
    // The holes have room for all of these, and the limit has not.
    let rest = heap.fill(800, Requests::of(MIB)).tally();
    assert!(rest.refused > 0 && rest.granted > 450, "{rest:?}");
    assert!(
        (GIB - 32 * MIB..=GIB + 6 * MIB).contains(&held(&heap.allocator)),
        "{:?}",
        heap.allocator
    );
    assert!(matches!(heap.allocator.growth_failure(), Some(GrowthFailure::Limit(GIB))));

    heap.allocator.reset().unwrap();
    let whole = Fixture::<R>::new(GIB).allocator.address_range().len();
    served(&heap, 1, Requests::of(whole));
}

pub fn a_block_grows_in_place_into_a_hole<R: Rig>() {
    let mut heap = elastic::<R, Scatter>();
    let start = survivors(&mut heap, 96)[1].extents()[0].start;
    let block = heap.machine.upload(&[[start, MIB]]).unwrap();
    heap.launch(Grid::in_blocks_of(1, 1), Regrow { blocks: block.pointer(), most: 32 * MIB });
    assert_eq!(block.download().unwrap(), [[start, 32 * MIB]]);
}

pub fn vectors_that_double_keep_a_heap_within_its_bound<R: Rig>() {
    for (count, most) in
        [(R::scaled(1 << 14, 1 << 19), 1024), (R::scaled(1 << 12, 1 << 15), 16 << 10)]
    {
        let heap = elastic::<R, Scatter>();
        let first = served(&heap, count as usize, Requests::of(16));
        let blocks = Vec::from_iter(first.addresses().into_iter().map(|start| [start, 16]));
        let blocks = heap.machine.upload(&blocks).unwrap();
        heap.launch(Grid::of(count), Regrow { blocks: blocks.pointer(), most });
        let live = heap.allocator.audit().unwrap().bytes() as usize;
        assert!(live >= count as usize * most, "{live} bytes");
        assert!(held(&heap.allocator) <= most_held(live), "{:?}", heap.allocator);
    }
}

pub fn a_buffer_that_is_replaced_by_longer_ones_keeps_a_heap_within_its_bound<R: Rig>() {
    let heap = elastic::<R, Scatter>();
    let mut buffer = served(&heap, 1, Requests::of(MIB));
    for size in 2..=200 {
        heap.drain(&std::mem::replace(&mut buffer, served(&heap, 1, Requests::of(size * MIB))), 1);
        assert!(held(&heap.allocator) <= most_held((2 * size - 1) * MIB), "{:?}", heap.allocator);
    }
    heap.finish([buffer]);
}

pub fn a_huge_block_beside_many_small_ones_takes_only_its_own_memory<R: Rig>() {
    let (heap, size) = (elastic::<R, Scatter>(), R::scaled(GIB / 2, 8 * GIB));
    let small = served(&heap, size / 8 * 7 / 4000, Requests::between(3000, 5000));
    let (before, start) = (held(&heap.allocator), Instant::now());
    let huge = served(&heap, 1, Requests::of(size));
    println!("{size} bytes beside small blocks took {:?}", start.elapsed());
    assert!(held(&heap.allocator) <= before + size + size / 16, "{:?}", heap.allocator);
    let (alone, start) = (elastic::<R, Scatter>(), Instant::now());
    served(&alone, 1, Requests::of(size));
    println!("{size} bytes in a new heap took {:?}", start.elapsed());
    heap.finish([small, huge]);
}

pub fn memory_in_the_spare_addresses_goes_when_the_host_reshapes_the_heap<R: Rig>() {
    const LIMIT: usize = 1000 * MIB;
    let allocator = Allocator::<Scatter, _>::elastic_up_to(R::Growing::default(), LIMIT);
    let mut heap = Fixture::<R, _, _>::on(allocator.unwrap());
    let _survivors = survivors(&mut heap, 900);
    served(&heap, 1, Requests::of(256 * MIB));
    let spread = heap.allocator.mirror().unwrap();

    heap.allocator.reset().unwrap();
    heap.allocator.grow_to(LIMIT).unwrap();
    assert!(heap.available(LIMIT / 100 * 95) == 1, "{:?}", heap.allocator);
    assert!(held(&heap.allocator) <= LIMIT + 6 * MIB, "{:?}", heap.allocator);
    let whole = heap.allocator.mirror().unwrap();

    heap.allocator.overwrite_with(&spread).unwrap();
    assert!(held(&heap.allocator) <= LIMIT + 6 * MIB, "{:?}", heap.allocator);
    assert_eq!(heap.allocator.audit().unwrap().blocks(), 900 / 32 + 1);

    // Slots on both sides of the limit leave bits behind.
    heap.fill(1 << 15, Requests::of(16 << 10));
    heap.allocator.overwrite_with(&whole).unwrap();
    heap.allocator.grow_to(LIMIT).unwrap();
    assert!(held(&heap.allocator) <= LIMIT + 6 * MIB, "{:?}", heap.allocator);
    assert_eq!(heap.allocator.audit().unwrap().blocks(), 0);
}
