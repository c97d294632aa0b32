//! Blocks that change hands as fast as the machine can pass them.

#![expect(missing_docs, reason = "a test's name says what it checks")]

use std::thread;

use warpheap::Scatter;
use warpheap_launch::{Grid, Machine};
use warpheap_test_kernels::{Pages, Requests, Variant};

use crate::{Churner, Fixture, MIB, Rig};

pub fn a_freed_block_keeps_no_late_write<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(4, 128) * MIB);
    heap.churn(R::scaled(1024, 1024 * 256), 1000, 0, Requests::between(16, 512), 0);
    heap.finish([]);
}

pub fn a_freed_extent_keeps_no_late_write<R: Rig>() {
    let heap = Fixture::<R, Scatter<Pages<32768>>>::new(R::scaled(4, 4096) * MIB);
    heap.churn(R::scaled(1024, 64 * 256), R::scaled(100, 1000), 0, Requests::of(3 * 32768), 0);
    heap.finish([]);
}

pub fn pages_that_change_class_never_share_a_slot<R: Rig>() {
    let heap = Fixture::<R, Scatter<Pages<32768>>>::new(67 * 32768);
    assert_eq!(heap.allocator.address_range().len(), 64 * 32768);
    let requests = Requests::among(&[16, 48, 256, 2048, 7952]);
    heap.churn(256, R::scaled(500, 10_000), 0, requests, 0);
    let (threads, rounds) = (R::scaled(1024, 512 * 256), R::scaled(500, 1000));
    // A GPU runs all these threads at once, and the heap has room for one in 130 of them.
    let asked = u64::from(threads) * u64::from(rounds);
    heap.churn(threads, rounds, 0, requests, R::scaled(0, asked - asked / 1000));
    heap.finish([]);
}

pub fn blocks_pass_between_threads_in_one_kernel<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(16, 2048) * MIB);
    let requests = Requests::between(16, 64).or_between(16, 1024).or_between(16, 40_000);
    heap.churn(R::scaled(1024, 1 << 16), 200, R::scaled(400, 20_000), requests, 0);
    heap.finish([]);
}

pub fn streams_and_host_threads_share_a_heap<R: Rig>() {
    let heap = Fixture::<R>::new(R::scaled(64, 256) * MIB);
    let handle = heap.allocator.handle();
    let work = |most| {
        let machine = R::machine(<Scatter>::VARIANT);
        let mut churner = Churner::new(&machine, 256, Requests::between(16, most));
        for rounds in [R::scaled(10, 100); 10].into_iter().chain([0]) {
            // SAFETY: the rig's own heap and buffers. Small grids, so that kernels overlap.
            unsafe { machine.launch(handle, Grid::of(2048), churner.rounds(rounds)) }.unwrap();
        }
        churner.finish(0);
    };
    thread::scope(|scope| {
        for most in [16, 512, 512, 8000, 50_000] {
            scope.spawn(move || work(most));
        }
    });
    heap.finish([]);
}
