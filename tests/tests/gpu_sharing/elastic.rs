//! Heaps that grow while other streams work, and inside graphs.

use std::thread;
use std::time::{Duration, Instant};

use cust::memory::DeviceBuffer;
use cust::sys;
use warpheap::{Allocator, Error, GrowthFailure, Scatter};
use warpheap_cuda::{CudaVirtual, InStreams};
use warpheap_launch::{Gpu, Grid, Machine};
use warpheap_test_kernels::{Fill, Requests};
use warpheap_tests::{Blocks, Fixture, GIB, MIB, OnGpu};

use crate::{Idler, capture, new_stream, replay, succeeds};

type Reserve = InStreams<CudaVirtual>;
type InItsStream = Fixture<OnGpu, Scatter, Reserve>;

fn in_its_stream(new: fn(Reserve) -> Result<Allocator<Scatter, Reserve>, Error>) -> InItsStream {
    let machine = Fixture::<OnGpu>::new(MIB).machine;
    // SAFETY: the fixture drops the heap before the stream, which runs all of its kernels.
    let reserve = unsafe { InStreams::new(CudaVirtual::on_device(0), machine.stream().as_inner()) };
    Fixture { allocator: new(reserve).unwrap(), machine }
}

/// A graph that resets the heap and makes the requests anew.
fn refilling(heap: &InItsStream, blocks: &Blocks<Gpu>) -> sys::CUgraph {
    let (stream, wave) = (heap.machine.stream(), blocks.wave);
    let graph = capture(stream, || {
        // SAFETY: each replay forgets the blocks of the last.
        unsafe {
            heap.allocator.queue_reset(stream.as_inner()).unwrap();
            let bytes = 8 * wave.count as usize;
            succeeds(sys::cuMemsetD8Async(wave.addresses as u64, 0, bytes, stream.as_inner()));
        }
        heap.launch(Grid::of(wave.count), Fill(wave));
    });
    graph.unwrap()
}

#[track_caller]
fn replays_serve_all(heap: &InItsStream, graph: sys::CUgraph, blocks: &Blocks<Gpu>) {
    // SAFETY: they end here.
    unsafe { replay(graph, heap.machine.stream(), 50) };
    heap.machine.wait().unwrap();
    assert_eq!(blocks.tally().refused, 0, "{:?}", heap.allocator.growth_failure());
    let count = u64::from(blocks.wave.count);
    assert_eq!(blocks.extents().len() as u64, count);
    assert_eq!(heap.allocator.audit().unwrap().blocks(), count);
}

#[test]
fn a_heap_grows_beside_a_long_kernel_and_a_capture_and_disturbs_neither() {
    OnGpu::with_context(120, || {
        let (unrelated, heap) = (Idler::new(), in_its_stream(Allocator::elastic));
        let blocks = Blocks::new(&heap.machine, 1 << 18, Requests::between(16, 16 << 10));
        heap.machine.wait().unwrap();
        unrelated.start(3000, 0);
        let graph = capture(&new_stream(), || {
            heap.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
            thread::sleep(Duration::from_millis(200));
        });
        heap.machine.wait().unwrap();
        assert!(graph.is_some() && unrelated.is_running());
        assert_eq!(heap.check(&blocks), 1 << 18, "{:?}", heap.allocator.growth_failure());
        heap.finish([blocks]);
    });
}

/// Such a call waits for the kernel, which waits for memory.
#[test]
fn a_heap_grows_while_the_program_waits_in_the_driver() {
    OnGpu::with_context(120, || {
        type Wait = fn(DeviceBuffer<u8>);
        let waits: [(&str, Wait); 4] = [
            ("a free", drop),
            ("a copy", |buffer| drop(buffer.as_host_vec().unwrap())),
            ("an allocation", |_| drop(DeviceBuffer::<u8>::zeroed(GIB).unwrap())),
            ("the loading of a module", |_| drop(Idler::new())),
        ];
        let mut refused = Vec::new();
        for (name, wait) in waits {
            let heap = Fixture::<OnGpu, _, _>::on(
                Allocator::<Scatter, _>::elastic(CudaVirtual::on_device(0)).unwrap(),
            );
            let blocks = Blocks::new(&heap.machine, 1 << 18, Requests::of(16 << 10));
            let (buffer, start) = (DeviceBuffer::zeroed(64 * MIB).unwrap(), Instant::now());
            heap.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
            wait(buffer);
            let granted = heap.check(&blocks);
            println!("{name}: {granted} blocks in {:?}", start.elapsed());
            refused.extend(heap.allocator.growth_failure().map(|failure| (name, failure)));
            heap.finish([blocks]);
        }
        assert!(refused.is_empty(), "{refused:?}");
    });
}

#[test]
fn a_graph_that_resets_an_elastic_heap_makes_it_grow_again_after_a_trim() {
    OnGpu::with_context(120, || {
        let mut heap = in_its_stream(Allocator::elastic);
        let blocks = Blocks::new(&heap.machine, 100_000, Requests::doublings(16, 64 << 10));
        let graph = refilling(&heap, &blocks);
        for survivors_apart in [u32::MAX, 30_001] {
            replays_serve_all(&heap, graph, &blocks);
            let grown = heap.allocator.configuration().heap_bytes();
            heap.drain_all_but(&blocks, survivors_apart);
            assert!(heap.allocator.trim().unwrap() < grown / 4);
        }
        replays_serve_all(&heap, graph, &blocks);
    });
}

#[test]
fn a_graph_resets_all_that_a_heap_with_a_maximum_has_grown_to() {
    OnGpu::with_context(120, || {
        let mut heap = in_its_stream(|reserve| Allocator::with_maximum(reserve, 16 * MIB, 4 * GIB));
        let blocks = Blocks::new(&heap.machine, 100_000, Requests::of(4096));
        let graph = refilling(&heap, &blocks);
        heap.allocator.trim().unwrap();
        heap.allocator.grow_to(500 * MIB).unwrap();
        replays_serve_all(&heap, graph, &blocks);
    });
}

#[test]
fn on_a_card_that_others_have_filled_a_heap_refuses_and_later_grows() {
    OnGpu::with_context(120, || {
        let heap = in_its_stream(Allocator::elastic);
        let blocks = Blocks::new(&heap.machine, 1 << 18, Requests::of(4096));
        // SAFETY: it is never read.
        let others = unsafe { DeviceBuffer::<u8>::uninitialized(OnGpu::free_bytes() - 300 * MIB) };
        heap.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
        let taken = heap.check(&blocks) as usize * 4096;
        assert!((256 * MIB..=320 * MIB).contains(&taken), "{taken} bytes");
        let failure = heap.allocator.growth_failure();
        assert!(
            matches!(&failure, Some(GrowthFailure::Refused(it)) if it.is_out_of_memory()),
            "{failure:?}"
        );
        drop(others.unwrap());
        heap.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
        assert_eq!(heap.check(&blocks), 1 << 18);
        heap.finish([blocks]);
    });
}
