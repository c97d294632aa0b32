//! Sizing, growth, demand and mirrors.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use warpheap::policy::{Available, Growth, Pool};
use warpheap::{Allocator, Bump, Error, Refusals, Scatter};
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{Drain, Requests, Variant, Wave};

use crate::{Blocks, Fixture, GIB, MIB, Rig, layout};

pub fn a_resize_starts_afresh_from_any_size<R: Rig>() {
    let mut heap = Fixture::<R>::new(0);
    for bytes in [8 * MIB, MIB, 0, 64 * MIB] {
        heap.allocator.reset_to(bytes).unwrap();
        assert_eq!(heap.allocator.configuration().heap_bytes(), bytes);
        assert!(heap.fill_up(1000).tally().granted >= bytes as u64 / 1200);
    }
    assert!(heap.allocator.reset_to(1 << 60).is_err());
    assert_eq!(heap.fill(1, Requests::of(16)).tally().refused, 1);
    heap.allocator.reset_to(MIB).unwrap();
    heap.finish([heap.fill_up(16)]);
}

type Grown<R, C> = (Fixture<R, C, <R as Rig>::Growing>, [Blocks<<R as Rig>::Machine>; 4]);

pub fn a_heap_grows_and_shrinks_around_its_blocks<R: Rig>() {
    fn grown<R: Rig, C: Variant + Growth + Available>() -> Grown<R, C> {
        let mut heap =
            Fixture::<R, C, _>::on(Allocator::with_maximum(R::Growing::default(), 0, GIB).unwrap());
        assert_eq!(heap.fill(1, Requests::of(16)).tally().refused, 1);
        let waves = [(32, 48), (33, 1040), (100, 7952), (256, 3 * MIB)].map(|(mebibytes, size)| {
            heap.allocator.grow_to(mebibytes * MIB).unwrap();
            let blocks = heap.fill_up(size);
            assert!(blocks.tally().granted > 0);
            blocks
        });
        assert!(matches!(
            heap.allocator.grow_to(GIB + 1),
            Err(Error::OverLimit { limit: GIB, .. })
        ));
        heap.allocator.grow_to(GIB).unwrap();
        assert!((253 * MIB..=256 * MIB).contains(&heap.allocator.shrink_to(0).unwrap()));
        (heap, waves)
    }
    let (bump, waves) = grown::<R, Bump>();
    waves.iter().for_each(|blocks| _ = bump.drain(blocks, 1));

    let (mut heap, [first, second, third, last]) = grown::<R, Scatter>();
    heap.drain(&last, 1);
    assert_eq!(heap.allocator.shrink_to(200 * MIB).unwrap(), 200 * MIB);
    assert!(heap.allocator.shrink_to(0).unwrap() <= 100 * MIB);
    heap.allocator.grow_to(128 * MIB).unwrap();
    heap.finish([first, second, third, heap.fill_up(64_000)]);
    assert!(heap.allocator.shrink_to(0).unwrap() < GIB / 41, "only the metadata is left");
    heap.finish([]);
}

pub fn a_heap_of_the_required_size_serves_its_blocks<R: Rig>() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        let demand = |_| {
            let size = (rng.f64() * 22.0).exp2() as usize;
            let count = (rng.f64() * 17.0).exp2().min((24 * MIB / size) as f64) as u64;
            let align = if rng.u8(..4) == 0 { size.next_power_of_two() >> rng.u32(..2) } else { 1 };
            (layout(size).align_to(align.max(1)).unwrap(), count)
        };
        let mut demands: Vec<_> = (0..5).map(demand).collect();
        demands.truncate(rng.usize(1..=5));
        let bytes = Allocator::<Scatter, R::Reserve>::required_bytes(&demands).unwrap();
        let heap = Fixture::<R>::new(bytes + rng.usize(..2) * rng.usize(..=bytes));
        for &(layout, count) in &demands {
            let blocks = heap.fill(count, Requests::of(layout.size()).aligned(layout.align()));
            assert_eq!(blocks.tally().refused, 0, "{demands:?} in {:?}", heap.allocator);
        }
    }
}

pub fn the_host_learns_of_every_refusal_once<R: Rig>() {
    fn check<R: Rig, C: Variant<Memory = Pool>>() {
        let mut heap = Fixture::<R, C>::new(8 * MIB);
        assert_eq!(heap.allocator.take_refusals().unwrap(), Refusals::default());
        let refused = heap.fill(100_000, Requests::of(1000)).tally().refused;
        assert!(refused > 90_000);
        heap.allocator.reset().unwrap();
        heap.fill(3, Requests::of(9 * MIB));
        heap.allocator.reset_to(MIB).unwrap();
        heap.fill(40, Requests::of(2 * MIB));
        let Refusals { count, largest, .. } = heap.allocator.take_refusals().unwrap();
        assert_eq!((count, largest), (refused + 43, 9 * MIB));
        heap.fill(1, Requests::of(3 * MIB));
        let Refusals { count, largest, .. } = heap.allocator.take_refusals().unwrap();
        assert_eq!((count, largest), (1, 3 * MIB));
    }
    check::<R, Scatter>();
    check::<R, Bump>();
}

pub fn the_high_water_mark_is_the_most_that_was_live_at_once<R: Rig>() {
    let mut heap = Fixture::<R>::new(GIB);
    assert_eq!(heap.allocator.high_water_mark().unwrap(), 0);
    let mut most = 0;
    for (size, mebibytes) in [(256, 32), (3 * MIB, 18), (100_000, 64), (4096, 48), (4096, 128)] {
        for _ in 0..3 {
            let blocks = heap.fill((mebibytes * MIB / size) as u64, Requests::of(size));
            heap.drain(&blocks, 1);
        }
        most = most.max(mebibytes * MIB / size * size);
        let mark = heap.allocator.high_water_mark().unwrap();
        // Pages count whole, and which slabs are still being filled depends on the schedule.
        assert!((most..most + most / 4).contains(&mark), "{mark} for {most}, after {size}");
    }
    heap.allocator.reset().unwrap();
    heap.fill(1, Requests::of(5 * MIB));
    assert_eq!(heap.allocator.high_water_mark().unwrap(), 5 * MIB);
}

pub fn a_mirror_shows_what_kernels_wrote_and_restores_it<R: Rig>() {
    let mut heap = Fixture::<R>::new(64 * MIB);
    let requests = Requests::between(16, 100).or_between(16, 8000).or_between(16, 200_000);
    let blocks = heap.fill(900, requests);
    heap.drain(&blocks, 3);
    let (mut mirror, addresses) = (heap.allocator.mirror().unwrap(), blocks.addresses());
    for (number, &address) in (0..).zip(&addresses) {
        assert_eq!(mirror.get::<u32>(address).unwrap(), (number % 3 != 0).then_some(&number));
    }

    heap.drain(&blocks, 1);
    heap.fill_up(256);
    heap.allocator.overwrite_with(&mirror).unwrap();
    assert_eq!(heap.allocator.audit().unwrap().blocks(), 600);
    let restored = heap.machine.upload(&addresses).unwrap();
    let wave = Wave { addresses: restored.pointer(), ..blocks.wave };
    heap.launch(Grid::of(900), Drain { wave, every: 1, inverted: false });
    assert_eq!(blocks.tally().freed, 1500);
    heap.finish([]);

    heap.allocator.refresh(&mut mirror).unwrap();
    assert!(
        matches!(mirror.get::<u32>(addresses[1]), Err(Error::BadPointer { address, .. }) if address == addresses[1])
    );
    let mut other = Fixture::<R>::new(64 * MIB).allocator;
    assert!(matches!(other.overwrite_with(&mirror), Err(Error::ForeignMirror)));
}

pub fn kernels_free_what_the_host_built_in_a_mirror<R: Rig>() {
    let mut heap = Fixture::<R>::new(16 * MIB);
    let blocks = heap.fill(1000, Requests::between(16, 5000));
    let mut mirror = heap.allocator.mirror().unwrap();
    let mut move_block = |(number, old): (u32, usize)| {
        let size = blocks.wave.requests.size(number).next_multiple_of(16);
        let contents = mirror.slice::<u8>(old, size).unwrap().unwrap().to_vec();
        let new = mirror.allocate(layout(size)).unwrap();
        mirror.slice_mut(new, size).unwrap().unwrap().copy_from_slice(&contents);
        mirror.free(old).unwrap();
        new
    };
    let moved: Vec<_> = (0..).zip(blocks.addresses()).map(&mut move_block).collect();
    heap.allocator.overwrite_with(&mirror).unwrap();

    let moved = heap.machine.upload(&moved).unwrap();
    let beside = heap.fill_up(48);
    heap.launch(
        Grid::of(1000),
        Drain {
            wave: Wave { addresses: moved.pointer(), ..blocks.wave },
            every: 1,
            inverted: false,
        },
    );
    assert_eq!(blocks.tally().freed, 1000);
    heap.finish([beside]);
}
