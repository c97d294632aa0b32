//! `warpheap::device` in kernels. Each test program supplies `machine` and `reserve`.

mod results;

use std::collections::HashSet;

use warpheap::{Allocator, Scatter};
use warpheap_device_kernels::atomics::{mark_own_place, sum_when_last};
use warpheap_device_kernels::boxes::{
    count_keys, count_squares, drain_keys, sum_vector, swap_vectors,
};
use warpheap_launch::{Buffer, Grid, Kernel, Machine};
use warpheap_tests::MIB;

use super::{Reserve, THREADS, machine};

pub type Heap = Allocator<Scatter, Reserve>;

pub fn heap(bytes: usize) -> Heap {
    Allocator::new(super::reserve(), bytes).unwrap()
}

#[track_caller]
pub fn run(machine: &impl Machine, heap: &Heap, grid: Grid, kernel: impl Kernel) {
    // SAFETY: each test makes its buffers on that machine, and has a module and a heap to itself.
    unsafe { machine.run(heap, grid, kernel) }.unwrap();
}

#[test]
fn each_thread_of_any_shape_of_block_has_its_own_index() {
    let (machine, heap) = (machine(), heap(MIB));
    for block in [[1, 1, 1], [1024, 1, 1], [7, 5, 3], [1, 16, 64]] {
        let grid = Grid::new(9, block);
        let mut marks = machine.zeroed::<u32>(grid.threads()).unwrap();
        run(&machine, &heap, grid, mark_own_place(marks.atomics()));
        assert_eq!(marks.download().unwrap(), vec![1; grid.threads()], "{block:?}");
    }
}

#[test]
fn fences_carry_plain_writes_to_the_last_thread() {
    let (machine, heap, threads) = (machine(), heap(MIB), u64::from(THREADS));
    let places = machine.zeroed::<u64>(THREADS as usize).unwrap();
    let mut totals = machine.zeroed::<u64>(2).unwrap();
    let kernel = sum_when_last(places.pointer(), threads, totals.atomics());
    run(&machine, &heap, Grid::of(THREADS), kernel);
    assert_eq!(totals.download().unwrap(), [threads, threads * (threads + 1) / 2]);
}

#[test]
fn threads_that_race_to_publish_a_key_share_one_entry_and_leak_none() {
    const KEYS: usize = 10_007;
    let (machine, heap) = (machine(), heap(64 * MIB));
    let (buckets, mut counts) =
        (machine.zeroed(509).unwrap(), machine.zeroed::<u32>(KEYS).unwrap());
    let mut expected = vec![0; KEYS];
    (0..THREADS as usize).for_each(|thread| expected[thread * thread % KEYS] += 1);

    run(&machine, &heap, Grid::of(THREADS), count_keys(buckets.slice(), KEYS));
    let distinct = expected.iter().filter(|&&count| count > 0).count();
    assert_eq!(heap.audit().unwrap().blocks(), distinct as u64);
    run(&machine, &heap, Grid::of(509), drain_keys(buckets.slice(), counts.atomics()));
    assert_eq!(counts.download().unwrap(), expected);
    assert_eq!(heap.audit().unwrap().blocks(), 0);
}

#[test]
fn a_swapped_box_arrives_once_and_whole() {
    const ROUNDS: usize = 8;
    let (machine, heap) = (machine(), heap(256 * MIB));
    let (lockers, mut tally) = (machine.zeroed(251).unwrap(), machine.zeroed::<u64>(2).unwrap());
    for (threads, rounds) in [(THREADS, ROUNDS), (251, 0)] {
        let kernel = swap_vectors(lockers.slice(), rounds, tally.atomics());
        run(&machine, &heap, Grid::of(threads), kernel);
    }
    assert_eq!(tally.download().unwrap(), [u64::from(THREADS) * ROUNDS as u64, 0]);
    assert_eq!(heap.audit().unwrap().blocks(), 0);
}

#[test]
fn hashbrown_takes_its_tables_from_the_heap_that_it_is_given() {
    let (machine, global, named) = (machine(), heap(0), heap(64 * MIB));
    let mut counts = machine.zeroed::<u32>(1024).unwrap();
    run(&machine, &global, Grid::of(1024), count_squares(named.handle(), counts.atomics()));
    let squares =
        |modulus: u32| HashSet::<u32>::from_iter((0..100).map(|root: u32| root * root % modulus));
    let expected: Vec<_> = (1..=1024).map(|modulus| squares(modulus).len() as u32).collect();
    assert_eq!(counts.download().unwrap(), expected);
    assert!(named.high_water_mark().unwrap() > 0);
    assert_eq!(named.audit().unwrap().blocks(), 0);
}

#[test]
fn a_module_follows_each_new_heap_in_blocks_of_1024_threads() {
    let machine = machine();
    let sum = |thread: u32| (1..=thread % 100).filter(|value| value % 3 != 0).sum();
    for heap in [heap(32 * MIB), heap(32 * MIB)] {
        let mut sums = machine.zeroed::<u32>(4096).unwrap();
        run(&machine, &heap, Grid::in_blocks_of(1024, 4096), sum_vector(sums.atomics()));
        assert_eq!(sums.download().unwrap(), Vec::from_iter((0..4096).map(sum)));
        assert!(heap.high_water_mark().unwrap() > 0);
    }
}
