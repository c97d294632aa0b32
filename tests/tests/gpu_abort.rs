//! Kernels that abort, each in a process of its own because no driver call works after that.

use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Error, GrowthFailure, Scatter};
use warpheap_collection_kernels::{Collect, Task};
use warpheap_cuda::{CudaMalloc, CudaVirtual};
use warpheap_launch::{Buffer, Gpu, Grid, Machine};
use warpheap_test_kernels::{Drain, Requests, Wave};
use warpheap_tests::{Fixture, MIB, OnGpu, in_a_child_process};

/// What the host is told after these kernels, on a heap of 512 KiB. It waits only for their stream
/// in between.
fn error_after(tasks: &[Task]) -> Error {
    let (error, launched) =
        error_on(Allocator::new(CudaMalloc::on_device(0), MIB / 2).unwrap(), tasks);
    assert_eq!(launched, tasks.len(), "a task before the last failed: {error}");
    error
}

/// Launches the tasks until one fails. Also returns how many it launched.
fn error_on(
    allocator: Allocator<Scatter, impl CompatibleWith<Scatter>>,
    tasks: &[Task],
) -> (Error, usize) {
    let gpu = Gpu::load(OnGpu::COLLECTIONS_MODULE).unwrap().variant("global");
    let (results, mut launched) = (gpu.zeroed(256).unwrap(), 0);
    // SAFETY: the module is new, and there is a place for each thread.
    unsafe {
        gpu.bind_global(&allocator).unwrap();
        for &task in tasks.iter().take_while(|_| gpu.wait().is_ok()) {
            launched += 1;
            let kernel = Collect { results: results.pointer(), task };
            gpu.launch(allocator.handle(), Grid::of(256), kernel).unwrap();
        }
    }
    (allocator.synchronize().unwrap_err(), launched)
}

#[test]
fn the_host_is_told_that_the_heap_ran_out_and_on_what_size() {
    in_a_child_process(|| {
        let error = error_after(&[Task::TryReserve, Task::Reserve]);
        assert!(matches!(error, Error::Exhausted { size, .. } if size == 3 * MIB), "{error}");
    });
}

#[test]
fn the_host_is_told_why_an_elastic_heap_did_not_grow() {
    in_a_child_process(|| {
        let heap = Allocator::elastic_up_to(CudaVirtual::on_device(0), 64 * MIB).unwrap();
        let (error, _) = error_on(heap, &[Task::Hoard; 9]);
        let Error::Exhausted { growth_failure: Some(GrowthFailure::Limit(limit)), .. } = error
        else {
            panic!("{error}")
        };
        assert_eq!(limit, 64 * MIB);
    });
}

#[test]
fn a_panic_is_not_blamed_on_a_refusal_that_an_earlier_kernel_handled() {
    in_a_child_process(|| {
        let error = error_after(&[Task::TryReserve, Task::Overrun]);
        assert!(matches!(error, Error::Driver { .. }), "{error}");
    });
}

/// Frees one of a warp's blocks, and then all of them together.
fn free_twice(size: usize) {
    const TWICE: usize = 20;
    let heap = Fixture::<OnGpu>::new(64 * MIB);
    let blocks = heap.fill(32, Requests::of(size));
    let (expected, mut addresses) = (blocks.addresses()[TWICE], [0; 32]);
    addresses[TWICE] = expected;
    let only = heap.machine.upload(&addresses).unwrap();
    let free = |wave| heap.launch(Grid::of(32), Drain { wave, every: 1, inverted: false });

    free(Wave { addresses: only.pointer(), ..blocks.wave });
    heap.allocator.synchronize().unwrap();
    assert_eq!(heap.allocator.audit().unwrap().blocks(), 31);

    free(blocks.wave);
    let error = heap.allocator.synchronize().unwrap_err();
    assert!(
        matches!(error, Error::BadFree { address, .. } if address == expected),
        "{expected:#x} was freed twice: {error}"
    );
    assert!(heap.machine.wait().is_err(), "the kernel went on");
}

#[test]
fn the_host_is_told_which_slot_was_freed_twice() {
    in_a_child_process(|| free_twice(64));
}

#[test]
fn the_host_is_told_which_extent_was_freed_twice() {
    in_a_child_process(|| free_twice(100_000));
}
