//! The cases on a GPU, and what only a GPU can show.

use std::time::Instant;
use warpheap::{Allocator, Error, Scatter};
use warpheap_cuda::CudaMalloc;
use warpheap_launch::{Grid, Machine};
use warpheap_test_kernels::{Fill, Requests, Variant};
use warpheap_tests::{Blocks, Churner, Fixture, GIB, MIB, OnGpu, Rig, within};

warpheap_tests::cases!(OnGpu);

#[test]
fn a_refused_reservation_is_an_error_and_the_next_heap_works() {
    within(120, || {
        let error = Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), 1 << 50).unwrap_err();
        assert!(
            matches!(error, Error::Driver { call: "cuMemAlloc", bytes, .. } if bytes == 1 << 50)
        );
        let error = Allocator::<Scatter, _>::new(CudaMalloc::on_device(999), MIB).unwrap_err();
        assert!(matches!(error, Error::Driver { call: "cuDeviceGet", .. }));
        let heap = Fixture::<OnGpu>::new(MIB);
        heap.finish([heap.fill_up(64)]);
    });
}

#[test]
fn a_kernel_built_for_other_policies_gets_no_heap() {
    within(120, || {
        let mut heap = Fixture::<OnGpu>::new(MIB);
        for variant in ["bump", "tiny_pages"] {
            let blocks = Blocks::new(&heap.machine, 1000, Requests::of(64));
            let (machine, handle) = (OnGpu::machine(variant), heap.allocator.handle());
            // SAFETY: the heap and the buffers are the device's.
            unsafe { machine.launch(handle, Grid::of(1000), Fill(blocks.wave)) }.unwrap();
            assert!(matches!(heap.allocator.synchronize(), Err(Error::PolicyMismatch { .. })));
            assert_eq!(heap.check(&blocks), 0);
            heap.allocator.reset().unwrap();
            heap.finish([]);
        }
    });
}

#[test]
fn dropping_an_allocator_waits_for_its_kernels() {
    within(120, || {
        let machine = OnGpu::machine(<Scatter>::VARIANT);
        let mut churner = Churner::new(&machine, 0, Requests::between(16, 256));
        let allocator = Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), 64 * MIB).unwrap();
        // SAFETY: the heap and the buffers are the device's, and the drop waits.
        unsafe { machine.launch(allocator.handle(), Grid::of(4096), churner.rounds(5000)) }
            .unwrap();
        drop(allocator);
        assert_eq!(churner.finish(0).granted, 4096 * 5000);
    });
}

#[test]
#[ignore = "needs 70 GiB"]
fn a_heap_of_70_gib_has_over_2_to_the_32_slots() {
    within(120, || {
        let heap = Fixture::<OnGpu>::new(70 * GIB);
        assert!(heap.available(16) > 1 << 32);
        heap.finish([heap.fill_up(65_536)]);
    });
}

#[test]
#[ignore = "takes a while"]
fn ten_billion_blocks_pass_through_a_nearly_full_heap() {
    within(3000, || {
        let heap = Fixture::<OnGpu>::new(2 * GIB);
        let frames = heap.fill(heap.available(7952) * 93 / 100, Requests::of(7952));
        let lockers = 1 << 17;
        let mut small =
            Churner::new(&heap.machine, lockers, Requests::between(16, 64).or_between(16, 256));
        let mut large = Churner::new(&heap.machine, 128, Requests::between(16, 300_000));
        let beside = OnGpu::machine(<Scatter>::VARIANT);
        let start = Instant::now();
        while small.tally().granted < 10_000_000_000 {
            // SAFETY: the heap and the buffers are the device's.
            unsafe { beside.launch(heap.allocator.handle(), Grid::of(256), large.rounds(200)) }
                .unwrap();
            heap.launch(Grid::of(1 << 17), small.rounds(2000));
            println!("{} blocks after {:.1?}", small.tally().granted, start.elapsed());
        }
        let usage = heap.allocator.audit().unwrap();
        heap.launch(Grid::of(lockers), small.rounds(0));
        heap.launch(Grid::of(lockers), large.rounds(0));
        // The little room that is left may at times have no gap for the largest blocks.
        let allowed_large_refusals = large.tally().granted / 100;
        println!(
            "{usage:?} between launches; small {:?}; large {:?}",
            small.finish(0),
            large.finish(allowed_large_refusals)
        );
        heap.finish([frames]);
    });
}
