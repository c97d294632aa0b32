//! The calls beyond `malloc` and `free`.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use std::time::Instant;

use warpheap::policy::Pool;
use warpheap::{Bump, Checked, Scatter};
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{Calls, Reallocate, Regrow, Requests, Variant};

use crate::fixture::layout;
use crate::{Fixture, GIB, MIB, Rig};

pub fn zeroed_reallocated_pitched_and_shared_blocks_work<R: Rig>() {
    fn check<R: Rig, C: Variant<Memory = Pool>>() -> Fixture<R, C> {
        let heap = Fixture::<R, C>::new(128 * MIB);
        let (passed, shared) =
            (heap.machine.zeroed(1).unwrap(), heap.machine.zeroed(4096).unwrap());
        heap.launch(Grid::of(4096), Calls { passed: passed.pointer(), shared: shared.pointer() });
        assert_eq!(passed.download().unwrap(), [4096]);
        // Lanes of one parity shared a block. On a CPU each thread is a warp of its own.
        for warp in shared.download().unwrap().chunks(R::scaled(1, 32)) {
            assert!((2..warp.len()).all(|lane| warp[lane] == warp[lane % 2]));
        }
        heap
    }
    check::<R, Scatter>().finish([]);
    check::<R, Bump>();
    let mut checked = check::<R, Checked<Scatter>>().allocator;
    assert_eq!((checked.faults().unwrap(), checked.leaks().unwrap()), (vec![], vec![]));
}

pub fn a_refused_reallocation_leaves_the_block_intact<R: Rig>() {
    let heap = Fixture::<R>::new(4 * MIB);
    let large = heap.fill(1, Requests::of(MIB));
    let blocks = heap.fill_up(64);
    let reallocate = |start, old_size, new_size| {
        let address = heap.machine.upload(&[start]).unwrap();
        let one_thread = Grid::in_blocks_of(1, 1);
        heap.launch(one_thread, Reallocate { address: address.pointer(), old_size, new_size });
        address.download().unwrap()[0]
    };
    let (small_start, large_start) = (blocks.extents()[0].start, large.extents()[0].start);
    assert_eq!(reallocate(small_start, 64, MIB), 0);
    assert_eq!(reallocate(large_start, MIB, 2 * MIB), 0);
    assert_eq!(reallocate(small_start, 64, 50), small_start);
    assert_eq!(reallocate(small_start, 50, 64), small_start);
    heap.finish([blocks, large]);

    let start = heap.fill(1, Requests::of(3 * MIB)).extents()[0].start;
    assert_eq!((heap.available(MIB), reallocate(start, 3 * MIB, MIB / 2)), (0, start));
    assert_eq!(heap.available(MIB), 3, "a shortened block gives its tail back");
    assert_eq!(heap.allocator.audit().unwrap().bytes(), MIB as u64 / 2);
}

/// Runs [`Regrow`] on blocks of these sizes, and checks every byte. Zero is a thread without one.
fn regrow<R: Rig>(heap: &mut Fixture<R>, sizes: &[usize], most: Option<usize>) {
    let (mut mirror, byte) = (heap.allocator.mirror().unwrap(), |at: usize| (at % 251) as u8 + 1);
    let blocks = Vec::from_iter(sizes.iter().enumerate().map(|(thread, &size)| {
        if size == 0 || most.is_none() {
            return [Regrow::NEW.min(size), size];
        }
        // The second keeps the first from growing in place.
        let [address, _] = [size; 2].map(|size| mirror.allocate(layout(size)).unwrap());
        let bytes = mirror.slice_mut(address, size).unwrap().unwrap();
        (thread..).zip(bytes).for_each(|(at, place)| *place = byte(at));
        [address, size]
    }));
    heap.allocator.overwrite_with(&mirror).unwrap();
    let (blocks, start) = (heap.machine.upload(&blocks).unwrap(), Instant::now());
    let kernel = Regrow { blocks: blocks.pointer(), most: most.unwrap_or(0) };
    heap.launch(Grid::of(sizes.len() as u32), kernel);
    heap.machine.wait().unwrap();
    println!("{} bytes, to {most:?}: {:?}", sizes.iter().sum::<usize>(), start.elapsed());

    heap.allocator.refresh(&mut mirror).unwrap();
    for (thread, ([address, _], &size)) in
        blocks.download().unwrap().into_iter().zip(sizes).enumerate()
    {
        let bytes = mirror.slice::<u8>(address, size).unwrap().unwrap_or_default();
        let expected = (thread..thread + size).map(|at| if most.is_some() { byte(at) } else { 0 });
        assert!(expected.eq(bytes.iter().copied()), "thread {thread}, with {size} bytes");
    }
    heap.allocator.reset().unwrap();
}

pub fn lanes_zero_and_copy_each_others_long_blocks<R: Rig>() {
    let mut heap = Fixture::<R>::new(R::scaled(256 * MIB, 3 * GIB));
    // Long and short ones in each warp, with odd ends, among lanes that have none.
    let mixed = Vec::from_iter(
        (0..512usize).map(|thread| (thread * thread * 37 % 40_001) >> (thread % 5 * 4)),
    );
    let long = R::scaled(MIB, 16 * MIB);
    let lone = Vec::from_iter((0..256).map(|thread| if thread == 3 { long } else { 0 }));
    for (sizes, most) in [(&mixed, 50_000), (&lone, 2 * long)] {
        regrow(&mut heap, sizes, Some(most));
        regrow(&mut heap, sizes, None);
    }
    regrow(&mut heap, &[16; 1024], Some(R::scaled(1 << 14, MIB)));
}
