//! Beside other streams' kernels, and graphs.

use std::thread;
use std::time::Instant;

use cust::memory::DeviceBuffer;
use cust::sys;
use warpheap::policy::Pool;
use warpheap::reserve::Reserve;
use warpheap::{Allocator, Error, Scatter};
use warpheap_cuda::{CudaMalloc, CudaPool, CudaVirtual, InStreams, Workspace, release_deferred};
use warpheap_launch::{Grid, Machine};
use warpheap_test_kernels::{Fill, Requests};
use warpheap_tests::{Blocks, Fixture, MIB, OnGpu};

use crate::{Idler, capture, new_stream, replay, succeeds};

/// Whether a capture survives `calls` on another thread, which has no current context.
fn survives(calls: impl FnOnce() + Send) -> bool {
    capture(&new_stream(), || thread::scope(|scope| _ = scope.spawn(calls))).is_some()
}

fn timed<T>(name: &str, call: impl FnOnce() -> T) -> T {
    let (start, result) = (Instant::now(), call());
    println!("{name}: {:?}", start.elapsed());
    result
}

/// Every call on each kind of heap in streams. `workspace` is the address of 64 MiB.
fn lives_of_heaps_in(stream: usize, workspace: u64) {
    fn live<R: Reserve<Memory = Pool>>(mut allocator: Allocator<Scatter, R>) {
        timed("reset", || allocator.reset()).unwrap();
        assert_eq!(timed("report", || allocator.report()).unwrap().used, 0);
        timed("drop", || drop(allocator));
    }
    let stream = stream as sys::CUstream;
    // SAFETY: the stream and the memory outlive the heaps, which no kernel uses.
    let (pool, lent, mapped) = unsafe {
        (
            InStreams::new(CudaPool::on_device(0), stream),
            InStreams::new(Workspace::new(0, workspace, 64 * MIB), stream),
            InStreams::new(CudaVirtual::on_device(0), stream),
        )
    };
    live(timed("new in a pool", || Allocator::new(pool, 64 * MIB)).unwrap());
    live(timed("new in a workspace", || Allocator::new(lent, 64 * MIB)).unwrap());
    let mut growing =
        timed("new in mappings", || Allocator::with_maximum(mapped.clone(), 16 * MIB, 64 * MIB))
            .unwrap();
    timed("grow", || growing.grow_to(32 * MIB)).unwrap();
    timed("shrink", || growing.shrink_to(16 * MIB)).unwrap();
    live(growing);
    let mut elastic = timed("new and elastic", || Allocator::elastic(mapped)).unwrap();
    timed("grow", || elastic.grow_to(64 * MIB)).unwrap();
    timed("trim", || elastic.trim()).unwrap();
    live(elastic);
}

#[test]
fn heaps_in_streams_neither_wait_for_another_kernel_nor_ruin_a_capture() {
    OnGpu::with_context(120, || {
        let (unrelated, stream) = (Idler::new(), new_stream());
        let buffer = DeviceBuffer::<u8>::zeroed(64 * MIB).unwrap();
        let (stream, workspace) = (stream.as_inner() as usize, buffer.as_device_ptr().as_raw());
        cust::context::CurrentContext::synchronize().unwrap();
        unrelated.start(300, 0);
        lives_of_heaps_in(stream, workspace);
        assert!(unrelated.is_running());
        assert!(survives(|| lives_of_heaps_in(stream, workspace)));
    });
}

#[test]
fn a_heap_dropped_during_a_capture_outlasts_its_kernel_and_is_released_later() {
    fn check<R: Reserve<Memory = Pool, Region: Send> + Send>(reserve: R) {
        // A context's first heap takes memory for the threads' stacks.
        drop(Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), 0).unwrap());
        let (kernel, before) = (Idler::new(), OnGpu::free_bytes());
        let allocator = Allocator::<Scatter, _>::new(reserve, 256 * MIB).unwrap();
        kernel.start(300, allocator.handle().to_bits());
        survives(|| {
            let error = allocator.report().unwrap_err();
            assert!(error.to_string().contains("InStreams"), "{error}");
            drop(allocator);
        });
        kernel.stream.synchronize().unwrap();
        release_deferred().unwrap();
        let lost = OnGpu::free_bytes().abs_diff(before);
        assert!(lost < 16 * MIB, "{lost} bytes, with {}", R::NAME);
    }
    OnGpu::with_context(120, || {
        check(CudaMalloc::on_device(0));
        check(CudaPool::on_device(0));
        check(CudaVirtual::on_device(0));
    });
}

#[test]
fn a_thousand_replays_of_a_reset_and_a_kernel_each_find_an_empty_heap() {
    const REPLAYS: u64 = 1000;
    const BLOCKS: u64 = 10_000;
    OnGpu::with_context(120, || {
        let machine = Fixture::<OnGpu>::new(MIB).machine;
        let stream = machine.stream().as_inner();
        // SAFETY: the fixture drops the heap before the stream, which runs all of its kernels.
        let reserve = unsafe { InStreams::new(CudaPool::on_device(0), stream) };
        // It holds the blocks of one replay, but not those of two.
        let heap = Fixture::<OnGpu, Scatter, _> {
            allocator: Allocator::new(reserve, 16 * MIB).unwrap(),
            machine,
        };
        let blocks = Blocks::new(&heap.machine, BLOCKS, Requests::of(1024));
        let (addresses, bytes) = (blocks.wave.addresses as u64, 8 * BLOCKS as usize);

        let graph = capture(heap.machine.stream(), || {
            // SAFETY: each replay forgets the blocks of the last.
            unsafe {
                heap.allocator.queue_reset(stream).unwrap();
                succeeds(sys::cuMemsetD8Async(addresses, 0, bytes, stream));
            }
            heap.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
            assert!(matches!(heap.allocator.synchronize(), Err(Error::Capturing)));
        });
        // SAFETY: the heap and the buffers outlive the replays.
        unsafe { replay(graph.unwrap(), heap.machine.stream(), REPLAYS) };
        heap.machine.wait().unwrap();
        let tally = blocks.tally();
        assert_eq!((tally.granted, tally.refused), (REPLAYS * BLOCKS, 0));
        assert_eq!(
            (blocks.extents().len() as u64, heap.allocator.audit().unwrap().blocks()),
            (BLOCKS, BLOCKS)
        );
    });
}
