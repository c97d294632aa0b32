//! Heaps that grow inside kernels, and give memory back.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use std::sync::{Arc, Mutex};
use std::time::Duration;

use warpheap::policy::{Creation, Pool};
use warpheap::reserve::{CompatibleWith, Reserve};
use warpheap::{Allocator, Checked, Counted, Elastic, Failing, GrowthFailure, Location, Scatter};
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{Fill, Reallocate, Regrow, Requests, Variant};

use super::holding::most_held;
use crate::faulty::{Faulty, Trouble};
use crate::fixture::layout;
use crate::{Blocks, Churner, Fixture, GIB, MIB, Rig};

pub(super) fn elastic<R: Rig, C: Variant<Memory = Pool> + Elastic>() -> Fixture<R, C, R::Growing> {
    Fixture::on(Allocator::elastic(R::Growing::default()).unwrap())
}

pub(super) fn held<C: Creation>(allocator: &Allocator<C, impl CompatibleWith<C>>) -> usize {
    allocator.configuration().heap_bytes()
}

/// Makes requests that must all be granted.
#[track_caller]
pub(super) fn served<R: Rig, C: Variant<Memory = Pool>>(
    heap: &Fixture<R, C, impl Reserve<Memory = Pool>>,
    count: usize,
    requests: Requests,
) -> Blocks<R::Machine> {
    let blocks = heap.fill(count as u64, requests);
    assert_eq!(blocks.tally().refused, 0, "{:?}", heap.allocator.growth_failure());
    blocks
}

pub fn a_new_elastic_heap_is_small_and_one_kernel_makes_it_large<R: Rig>() {
    let scale = R::scaled(1, 16);
    for (count, requests) in [
        (scale << 19, Requests::of(64)),
        (scale << 14, Requests::doublings(8, 128 << 10)),
        (scale << 7, Requests::doublings(1 << 18, 1 << 23)),
        (scale << 8, Requests::of(100).aligned(1 << 20)),
        // A whole warp waits at once, and needs the padding only once.
        (32, Requests::of(100).aligned(64 << 20)),
        (1, Requests::of(GIB)),
    ] {
        let heap = elastic::<R, Scatter>();
        assert!(
            held(&heap.allocator) <= 32 * MIB && heap.available(16) > 0,
            "{:?}",
            heap.allocator
        );
        let blocks = served(&heap, count, requests);
        let (used, held) = (heap.allocator.report().unwrap().used, held(&heap.allocator));
        assert!(held <= most_held(used), "{held} bytes for {used}, of {requests:?}");
        heap.finish([blocks]);
    }
}

pub fn a_heap_grows_under_kernels_in_two_streams_that_also_free<R: Rig>() {
    let (heap, lockers) = (elastic::<R, Scatter>(), R::scaled(1 << 14, 1 << 19));
    let mut small = Churner::new(&heap.machine, lockers, Requests::doublings(16, 16 << 10));
    let mut large = Churner::new(&heap.machine, lockers >> 7, Requests::between(16, 3_000_000));
    let beside = R::machine(<Scatter>::VARIANT);
    heap.machine.wait().unwrap();
    // SAFETY: the heap and the buffers are the machines'.
    unsafe { beside.launch(heap.allocator.handle(), Grid::of(256), large.rounds(20)) }.unwrap();
    heap.launch(Grid::of(lockers / 4), small.rounds(20));
    beside.wait().unwrap();
    assert!(heap.allocator.audit().unwrap().bytes() > 100 * MIB as u64);
    heap.launch(Grid::of(lockers), small.rounds(0));
    heap.launch(Grid::of(lockers), large.rounds(0));
    _ = (small.finish(0), large.finish(0));
    heap.finish([]);
}

pub fn a_spike_with_one_survivor_is_given_back_and_can_come_again<R: Rig>() {
    const COUNT: usize = 900 * MIB / 4096;
    let mut heap = elastic::<R, Scatter>();
    // The first, the last, and two in between.
    for every in [u32::MAX, COUNT as u32 - 1, 100_003, 170_001] {
        let spike = served(&heap, COUNT, Requests::of(4096));
        heap.drain_all_but(&spike, every);
        if every != u32::MAX {
            heap.drain(&spike, if every < COUNT as u32 / 2 { 2 * every } else { u32::MAX });
        }
        let [survivor] = &spike.extents()[..] else { panic!("{:?}", spike.extents()) };
        let bytes = heap.allocator.trim().unwrap();
        assert!(bytes < 64 * MIB && bytes == held(&heap.allocator), "{bytes} bytes");

        let report = heap.allocator.report().unwrap();
        assert!(report.used == 4096 && report.capacity < bytes, "{report}");
        assert_eq!(
            heap.allocator.locate(survivor.start).unwrap(),
            Location::Block(survivor.clone())
        );
        let addresses = heap.allocator.address_range();
        let gone = [(addresses.start + survivor.start) / 2 + 5000, addresses.end - 1];
        assert!(gone.iter().all(|at| heap.allocator.locate(*at).unwrap() == Location::Free));
        assert!(heap.allocator.high_water_mark().unwrap() >= 900 * MIB);

        let again = served(&heap, R::scaled(200, 3000), Requests::doublings(1 << 10, 1 << 23));
        heap.finish([spike, again]);
        assert!(heap.allocator.trim().unwrap() < 40 * MIB, "{:?}", heap.allocator);
    }
}

pub fn survivors_do_not_make_an_elastic_heap_grow_without_end<R: Rig>() {
    let (heap, mut phases) = (elastic::<R, Scatter>(), Vec::new());
    for size in (1024..).step_by(512).take(12) {
        phases.push(served(&heap, 64 * MIB / size, Requests::of(size)));
        heap.drain_all_but(phases.last().unwrap(), 50);
    }
    // Each phase leaves a block in every page that it used, which would come to 768 MiB. The most that
    // is live is 80 MiB.
    assert!(held(&heap.allocator) < R::scaled(320, 352) * MIB, "{:?}", heap.allocator);
    heap.finish::<12>(phases.try_into().ok().unwrap());
}

pub fn at_its_limit_an_elastic_heap_refuses_and_says_so<R: Rig>() {
    for limit in [0, 20_000, MIB, 100 * MIB + 12_345] {
        let allocator =
            Allocator::<Scatter, _>::elastic_up_to(R::Growing::default(), limit).unwrap();
        let mut heap = Fixture::<R, _, _>::on(allocator);
        let before = held(&heap.allocator);
        assert_eq!(heap.fill(1, Requests::of(limit + 1)).tally().refused, 1);
        assert!(limit < 64 * MIB || held(&heap.allocator) < before + limit / 8, "it grew in vain");

        let fixed = Fixture::<R>::new(limit).available(1024);
        let blocks = heap.fill(fixed + 100, Requests::of(1024));
        assert_eq!(blocks.tally().granted, fixed, "up to {limit} bytes");
        let is_told = matches!(heap.allocator.growth_failure(), Some(GrowthFailure::Limit(it)) if it == limit);
        let why = heap.allocator.why_refused(layout(1024)).unwrap().to_string();
        assert!(limit == 0 || is_told && why.contains(&format!("only {limit} bytes")), "{why}");
        heap.finish([blocks]);
        heap.allocator.reset().unwrap();
        assert!(heap.allocator.growth_failure().is_none());
        assert_eq!(heap.available(1024), fixed);
    }
}

pub fn the_last_block_grows_in_place_as_far_as_in_a_fixed_heap<R: Rig>() {
    let allocator = Allocator::<Scatter, _>::elastic_up_to(R::Growing::default(), 120 * MIB);
    let heap = Fixture::<R, _, _>::on(allocator.unwrap());
    let (size, most) = (MIB / 4 * 7, 112 * MIB);
    let start = served(&heap, 1, Requests::of(size)).extents()[0].start;
    let block = heap.machine.upload(&[[start, size]]).unwrap();
    heap.launch(Grid::in_blocks_of(1, 1), Regrow { blocks: block.pointer(), most });
    assert_eq!(block.download().unwrap(), [[start, most]]);
    assert_eq!(heap.allocator.audit().unwrap().bytes(), most as u64);
}

pub fn many_blocks_that_double_at_once_make_the_heap_grow<R: Rig>() {
    let (heap, count, most) = (elastic::<R, Scatter>(), 256, MIB);
    let first = served(&heap, count, Requests::of(MIB / 8));
    let blocks = Vec::from_iter(first.addresses().into_iter().map(|start| [start, MIB / 8]));
    let blocks = heap.machine.upload(&blocks).unwrap();
    heap.launch(Grid::of(count as u32), Regrow { blocks: blocks.pointer(), most });
    for [start, _] in blocks.download().unwrap() {
        assert_eq!(heap.allocator.locate(start).unwrap(), Location::Block(start..start + most));
    }
    assert_eq!(heap.allocator.audit().unwrap().bytes(), (count * most) as u64);
}

pub(super) type Troubled<R> = Fixture<R, Scatter, Faulty<<R as Rig>::Growing>>;

/// A heap that has refused some of a wave of 256 MiB, the wave, and the way to end the trouble.
fn refused_for<R: Rig>(trouble: Trouble) -> (Troubled<R>, Blocks<R::Machine>, Arc<Mutex<Trouble>>) {
    let reserve = Faulty::default();
    let switch = Arc::clone(&reserve.trouble);
    let heap: Troubled<R> = Fixture::on(Allocator::elastic(reserve).unwrap());
    // Any other trouble must end the wait long before the test's time is up.
    let seconds = if trouble == Trouble::Stall { 0.05 } else { 1000.0 };
    heap.allocator.set_growth_deadline(Duration::from_secs_f64(seconds));
    *switch.lock().unwrap() = trouble;
    let blocks = heap.fill(1 << 16, Requests::of(4096));
    let tally = blocks.tally();
    assert!(tally.granted >= 2048 && tally.refused > 0, "{tally:?}");
    (heap, blocks, switch)
}

/// The requests that were refused are now all granted.
fn recovers<R: Rig>(heap: &Troubled<R>, blocks: Blocks<R::Machine>) {
    heap.allocator.set_growth_deadline(Duration::from_secs(60));
    heap.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
    assert_eq!(heap.check(&blocks), 1 << 16);
    heap.finish([blocks]);
}

pub fn on_a_full_device_an_elastic_heap_takes_what_is_left_and_later_more<R: Rig>() {
    let (heap, blocks, switch) = refused_for::<R>(Trouble::FullAt(100 * MIB));
    // All that it holds is in use, and another zone of 8 MiB would not fit.
    assert!((92 * MIB + 1..=100 * MIB).contains(&held(&heap.allocator)), "{:?}", heap.allocator);
    assert_eq!(blocks.tally().granted as usize * 4096, heap.allocator.report().unwrap().capacity);
    let failure = heap.allocator.growth_failure();
    assert!(
        matches!(&failure, Some(GrowthFailure::Refused(it)) if it.is_out_of_memory()),
        "{failure:?}"
    );
    *switch.lock().unwrap() = Trouble::None;
    recovers(&heap, blocks);
}

pub fn a_block_that_cannot_grow_on_a_full_device_keeps_its_size<R: Rig>() {
    let reserve = Faulty::<R::Growing>::default();
    *reserve.trouble.lock().unwrap() = Trouble::FullAt(100 * MIB);
    let heap: Troubled<R> = Fixture::on(Allocator::elastic(reserve).unwrap());
    let (old_size, new_size) = (3 * MIB, 200 * MIB);
    let only = served(&heap, 1, Requests::of(old_size));
    let address = heap.machine.upload(&only.addresses()).unwrap();
    let kernel = Reallocate { address: address.pointer(), old_size, new_size };
    heap.launch(Grid::in_blocks_of(1, 1), kernel);
    assert_eq!(address.download().unwrap(), [0]);
    assert_eq!(heap.allocator.audit().unwrap().bytes(), old_size as u64);
    heap.finish([only]);
}

pub fn an_elastic_heap_that_cannot_grow_grants_what_it_counts<R: Rig>() {
    let reserve = Faulty::<R::Growing>::default();
    let switch = Arc::clone(&reserve.trouble);
    let mut heap: Troubled<R> = Fixture::on(Allocator::elastic(reserve).unwrap());
    heap.allocator.grow_to(60 * MIB).unwrap();
    *switch.lock().unwrap() = Trouble::FullAt(held(&heap.allocator));
    // The first leaves a fifth of each slab over, and so gets slots in only a part of the heap.
    for size in [52_432, 4000] {
        let blocks = served(&heap, heap.available(size) as usize, Requests::of(size));
        heap.finish([blocks]);
    }
}

pub fn an_elastic_heap_can_be_sized_by_hand_too<R: Rig>() {
    let reserve = Faulty::<R::Growing>::default();
    *reserve.trouble.lock().unwrap() = Trouble::FullAt(300 * MIB);
    let mut allocator = Allocator::<Scatter, _>::elastic(reserve).unwrap();
    allocator.grow_to(256 * MIB).unwrap();
    let grown = held(&allocator);
    assert!((240 * MIB..280 * MIB).contains(&grown), "{grown} bytes");
    assert!(allocator.grow_to(8 * GIB).unwrap_err().is_out_of_memory());
    assert_eq!(held(&allocator), grown);
    let shrunk = allocator.shrink_to(128 * MIB).unwrap();
    assert!((120 * MIB..160 * MIB).contains(&shrunk), "{shrunk} bytes");
}

pub fn what_grow_to_adds_is_available_at_once_also_between_survivors<R: Rig>() {
    let mut heap = elastic::<R, Scatter>();
    let spike = served(&heap, 50_000, Requests::of(4096));
    heap.drain_all_but(&spike, 20_000);
    heap.allocator.trim().unwrap();
    for bytes in [100 * MIB, 512 * MIB] {
        heap.allocator.grow_to(bytes).unwrap();
        assert!(heap.available(4096) as usize * 4096 > bytes / 10 * 9, "{:?}", heap.allocator);
        let blocks = served(&heap, bytes / 2 / 3000, Requests::of(3000));
        assert_eq!(heap.allocator.audit().unwrap().blocks(), 3 + heap.check(&blocks));
        heap.drain(&blocks, 1);
    }
    heap.finish([spike]);
}

pub fn a_silent_host_costs_one_deadline<R: Rig>() {
    let (mut heap, blocks, switch) = refused_for::<R>(Trouble::Stall);
    let failure = heap.allocator.growth_failure();
    heap.allocator.set_growth_deadline(Duration::from_secs(1000));
    let later = heap.fill(100, Requests::of(4096)).tally();
    *switch.lock().unwrap() = Trouble::None;
    assert!(
        matches!(failure, Some(GrowthFailure::Deadline(_))) && later.refused == 100,
        "{failure:?}"
    );
    // That waits for the thread's answer.
    heap.allocator.grow_to(0).unwrap();
    recovers(&heap, blocks);
}

pub fn without_its_thread_an_elastic_heap_refuses_at_once<R: Rig>() {
    let (heap, blocks, _) = refused_for::<R>(Trouble::Panic);
    assert!(matches!(heap.allocator.growth_failure(), Some(GrowthFailure::ThreadEnded)));
    heap.finish([blocks]);
}

pub fn adaptors_do_not_notice_growth<R: Rig>() {
    let heap = elastic::<R, Counted<Failing<Scatter>>>();
    let blocks = served(&heap, 50_000, Requests::of(2000));
    let counts = heap.allocator.counts().unwrap();
    assert_eq!((counts.allocations, counts.refusals), (50_000, 0));
    heap.finish([blocks]);

    let mut heap = elastic::<R, Checked<Scatter>>();
    assert!(held(&heap.allocator) <= 32 * MIB, "{:?}", heap.allocator);
    for _ in 0..2 {
        let blocks = served(&heap, 30_000, Requests::among(&[16, 1008, 4000, 8000]));
        heap.drain_all_but(&blocks, 10_000);
        heap.allocator.trim().unwrap();
        assert_eq!(heap.allocator.leaks().unwrap(), blocks.extents());
        heap.drain(&blocks, 1);
        assert_eq!(heap.allocator.audit().unwrap().blocks(), 0);
        assert_eq!(heap.allocator.faults().unwrap(), []);
        heap.allocator.reset().unwrap();
    }
}

pub fn a_mirror_restores_an_elastic_heap_that_has_changed_shape<R: Rig>() {
    let mut heap = elastic::<R, Scatter>();
    let blocks = served(&heap, 50_000, Requests::of(4096));
    heap.drain_all_but(&blocks, 20_000);
    heap.allocator.trim().unwrap();
    let (mut mirror, live) = (heap.allocator.mirror().unwrap(), blocks.extents());
    assert!(live.iter().all(|block| mirror.slice::<u8>(block.start, 4096).is_ok()));
    let extra = mirror.allocate(layout(5 * MIB)).unwrap();
    mirror.free(extra).unwrap();

    heap.allocator.reset().unwrap();
    heap.allocator.trim().unwrap();
    served(&heap, 10, Requests::of(5 * MIB));
    heap.allocator.overwrite_with(&mirror).unwrap();
    let more = served(&heap, 100, Requests::of(5 * MIB));
    heap.finish([blocks, more]);
}

pub fn the_metadata_of_a_heap_with_a_maximum_grows_with_it<R: Rig>() {
    let allocator =
        Allocator::<Scatter, _>::with_maximum(R::Growing::default(), 64 * MIB, 16 * GIB);
    let mut heap = Fixture::<R, _, _>::on(allocator.unwrap());
    for bytes in [64 * MIB, 256 * MIB, 32 * MIB, 100 * MIB] {
        heap.allocator.grow_to(bytes).unwrap();
        assert_eq!(heap.allocator.shrink_to(bytes).unwrap(), bytes);
        assert!(heap.allocator.configuration().metadata_bytes() < bytes / 20);
        let blocks = heap.fill_up(4096);
        assert!(blocks.tally().granted as usize * 4096 > bytes / 100 * 94);
        heap.finish([blocks]);
    }
}
