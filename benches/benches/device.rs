//! Criterion benches on a GPU. Kernels are timed by device events.

#![expect(missing_docs, reason = "criterion's macros make a public function")]

use std::time::Duration;

use criterion::{
    BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use cust::event::{Event, EventFlags};
use cust::memory::{CopyDestination, DeviceBuffer, LockedBuffer};
use warpheap::policy::Creation;
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, DriverMalloc, Scatter};
use warpheap_bench::Rounds;
use warpheap_collection_kernels::{Collect, Task};
use warpheap_cuda::{CudaMalloc, CudaSetLimits};
use warpheap_launch::{Buffer, Gpu, Grid, Machine};

const GIB: usize = 1 << 30;

/// Criterion sizes its samples by the clock, so the untimed checks between rounds are allowed for.
fn workloads(criterion: &mut Criterion) {
    let _keeps_cuda_up = cust::quick_init().expect("these benches need a GPU");
    let mut group = criterion.benchmark_group("scatter");
    group.sampling_mode(SamplingMode::Flat);
    let timed = "fixed-16 fixed-64 fixed-256 fixed-1024 fixed-4096 mixed shuffled sparse churn large frames";
    for workload in timed.split(' ') {
        let mut rounds = None;
        group.bench_function(workload, |bencher| {
            let open = || Rounds::open(&warpheap_bench::built_in()[0], workload).unwrap();
            let rounds = rounds.get_or_insert_with(open);
            bencher.iter_custom(|count| (0..count).map(|_| rounds.run().unwrap()).sum());
        });
    }
}

fn collections(criterion: &mut Criterion) {
    let driver = Allocator::<DriverMalloc, _>::new(CudaSetLimits::on_device(0), GIB).unwrap();
    let scatter = Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), GIB).unwrap();
    collections_on(criterion, &scatter, include_bytes!(concat!(env!("OUT_DIR"), "/collections")));
    collections_on(
        criterion,
        &driver,
        include_bytes!(concat!(env!("OUT_DIR"), "/collections-driver")),
    );
}

fn collections_on<C: Creation>(
    criterion: &mut Criterion,
    allocator: &Allocator<C, impl CompatibleWith<C>>,
    module: &[u8],
) {
    const THREADS: u32 = 256 * 256;
    let gpu = Gpu::load(module).unwrap().variant("global");
    let results = gpu.zeroed(THREADS as usize).unwrap();
    // SAFETY: the module is new, and is dropped before the allocator.
    unsafe { gpu.bind_global(allocator) }.unwrap();
    let mut group = criterion.benchmark_group("collections");
    group.sampling_mode(SamplingMode::Flat);
    for task in Task::COLLECTIONS {
        let launch = |_| {
            let [begin, end] = [(); 2].map(|()| Event::new(EventFlags::DEFAULT).unwrap());
            begin.record(gpu.stream()).unwrap();
            // SAFETY: there is a place for each thread.
            unsafe {
                gpu.launch(
                    allocator.handle(),
                    Grid::of(THREADS),
                    Collect { results: results.pointer(), task },
                )
            }
            .unwrap();
            end.record(gpu.stream()).unwrap();
            allocator.synchronize().unwrap();
            end.elapsed(&begin).unwrap()
        };
        let name = BenchmarkId::new(format!("{task:?}"), C::NAME);
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|count| (0..count).map(launch).sum())
        });
    }
}

fn mirror(criterion: &mut Criterion) {
    let _context = cust::quick_init().unwrap();
    let mut allocator = Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), 2 * GIB).unwrap();
    let mut mirror = allocator.mirror().unwrap();
    while mirror.allocate(std::alloc::Layout::new::<[u8; 7952]>()).is_ok() {}
    allocator.overwrite_with(&mirror).unwrap();
    let plain = DeviceBuffer::<u8>::zeroed(2 * GIB).unwrap();
    let mut pinned = LockedBuffer::new(&0u8, 2 * GIB).unwrap();

    let mut group = criterion.benchmark_group("copy");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Bytes(2 * GIB as u64));
    group.bench_function("mirror", |bencher| {
        bencher.iter(|| allocator.refresh(&mut mirror).unwrap())
    });
    group.bench_function("plain", |bencher| {
        bencher.iter(|| plain.copy_to(&mut pinned[..]).unwrap())
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(500));
    targets = collections, workloads, mirror
}
criterion_main!(benches);
