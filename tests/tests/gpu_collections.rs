//! Rust's collections on a GPU's global allocator.

use std::time::Instant;

use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Bump, Error, Scatter};
use warpheap_collection_kernels::{Collect, Task};
use warpheap_cuda::{CudaMalloc, CudaVirtual};
use warpheap_launch::{Buffer, Gpu, Grid, Machine};
use warpheap_test_kernels::Variant;
use warpheap_tests::{GIB, MIB, OnGpu, Rig, within};

type Heap = Allocator<Scatter, CudaMalloc>;

fn heap(bytes: usize) -> Heap {
    Allocator::new(CudaMalloc::on_device(0), bytes).unwrap()
}

fn module(heap: Option<&Heap>) -> Gpu {
    let gpu = Gpu::load(OnGpu::COLLECTIONS_MODULE).unwrap().variant("global");
    // SAFETY: the module is new, and each test drops it first.
    heap.inspect(|heap| unsafe { gpu.bind_global(heap) }.unwrap());
    gpu
}

fn perform(
    gpu: &Gpu,
    heap: &Allocator<Scatter, impl CompatibleWith<Scatter>>,
    task: Task,
    previous: &[u64],
) -> Vec<u64> {
    let (results, grid) = (gpu.upload(previous).unwrap(), Grid::of(previous.len() as u32));
    // SAFETY: there is a place for each thread.
    unsafe { gpu.launch(heap.handle(), grid, Collect { results: results.pointer(), task }) }
        .unwrap();
    heap.synchronize().unwrap();
    results.download().unwrap()
}

#[test]
fn collections_give_the_results_of_the_cpu() {
    within(120, || {
        let (heap, zeros) = (heap(256 * MIB), vec![0; 256 * 256]);
        let gpu = module(Some(&heap));
        for task in Task::COLLECTIONS {
            // SAFETY: these tasks have no precondition.
            let on_cpu: Vec<_> =
                (0..256 * 256).map(|thread| unsafe { task.perform(thread, 0) }).collect();
            assert!(perform(&gpu, &heap, task, &zeros) == on_cpu, "{task:?}");
            assert_eq!(heap.audit().unwrap().blocks(), 0);
        }
        assert_eq!(perform(&gpu, &heap, Task::Vec, &zeros)[0], 4950);
        assert_eq!(heap.reported_refusal(), None);
    });
}

#[test]
fn a_failed_try_reserve_is_clean_and_the_host_can_read_it() {
    within(120, || {
        let heap = heap(MIB);
        assert_eq!(perform(&module(Some(&heap)), &heap, Task::TryReserve, &[7; 256]), [0; 256]);
        assert_eq!(heap.reported_refusal(), Some(MIB));
    });
}

#[test]
fn two_modules_share_a_heap() {
    within(120, || {
        let heap = heap(MIB);
        let (first, second) = (module(Some(&heap)), module(Some(&heap)));
        let boxes = perform(&first, &heap, Task::Leak, &[0; 512]);
        assert_eq!(heap.audit().unwrap().blocks(), 512);
        assert_eq!(perform(&second, &heap, Task::Reclaim, &boxes), Vec::from_iter(0..512));
        assert_eq!(heap.audit().unwrap().blocks(), 0);
    });
}

#[test]
fn an_unbound_module_refuses_and_one_without_the_symbol_is_an_error() {
    within(120, || {
        let heap = heap(512 * MIB);
        assert_eq!(perform(&module(Some(&heap)), &heap, Task::TryReserve, &[7; 256]), [1; 256]);
        assert_eq!(perform(&module(None), &heap, Task::TryReserve, &[7; 256]), [0; 256]);
        // SAFETY: the module has nothing to bind.
        let outcome = unsafe { OnGpu::machine(Bump::VARIANT).bind_global(&heap) };
        assert!(matches!(outcome, Err(Error::NoGlobalAllocator { .. })));
    });
}

/// Prints how long the pushes took.
fn push_8_gib(gpu: &Gpu, heap: &Allocator<Scatter, impl CompatibleWith<Scatter>>) {
    const THREADS: u64 = 8 * GIB as u64 / (8 * Task::HOARDED);
    // SAFETY: the module has no blocks, and is bound again before its next use.
    unsafe { gpu.bind_global(heap) }.unwrap();
    let (zeros, start) = (vec![0; THREADS as usize], Instant::now());
    let hoards = perform(gpu, heap, Task::Hoard, &zeros);
    println!("{:.1?} on {heap:?}", start.elapsed());
    let sum = |thread| Task::HOARDED * thread + (0..Task::HOARDED).sum::<u64>();
    assert!(perform(gpu, heap, Task::Spend, &hoards) == Vec::from_iter((0..THREADS).map(sum)));
    assert_eq!(heap.audit().unwrap().blocks(), 0);
}

#[test]
fn one_kernel_pushes_8_gib_into_vecs_on_a_new_elastic_heap() {
    within(120, || {
        let gpu = module(None);
        for _ in 0..3 {
            push_8_gib(&gpu, &heap(16 * GIB));
            let elastic = Allocator::<Scatter, _>::elastic(CudaVirtual::on_device(0)).unwrap();
            assert!(elastic.configuration().heap_bytes() <= 32 * MIB, "{elastic:?}");
            push_8_gib(&gpu, &elastic);
        }
    });
}
