//! The reserve policies against the real driver.

use cust::memory::DeviceBuffer;
use cust::sys;
use warpheap::reserve::FreeMemory;
use warpheap::{Allocator, Error, Location, PitchedLayout, Scatter, Share};
use warpheap_cuda::{CudaMalloc, CudaPool, CudaVirtual, Workspace};
use warpheap_launch::Grid;
use warpheap_test_kernels::{Fill, Requests};
use warpheap_tests::{Blocks, Fixture, GIB, MIB, OnGpu, layout};

#[test]
fn all_free_memory_can_be_taken_again_and_again() {
    OnGpu::with_context(300, || {
        let before = OnGpu::free_bytes();
        let mut heap =
            Fixture::<OnGpu, Scatter, _>::on(Allocator::new(CudaMalloc::on_device(0), 0).unwrap());
        for margin in [350 * MIB, 0] {
            heap.allocator.reset_to_free_memory(Share::all_but(margin)).unwrap();
            let bytes = heap.allocator.configuration().heap_bytes();
            assert!(
                (before - margin - 64 * MIB..=before - margin).contains(&bytes),
                "{bytes} of {before}"
            );
        }
        drop(heap);
        let half = Share::all_but(before / 2 - GIB).among(2.try_into().unwrap());
        for _ in 0..100 {
            let mut heap = Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), 0).unwrap();
            heap.reset_to_free_memory(half).unwrap();
            assert!(heap.configuration().heap_bytes().abs_diff(GIB) < 16 * MIB);
        }
        assert!(CudaMalloc::on_device(0).free_bytes().unwrap() + 4 * MIB >= before);
    });
}

#[test]
fn a_growing_heap_takes_and_returns_real_memory() {
    OnGpu::with_context(300, || {
        let before = OnGpu::free_bytes();
        let mut heap =
            Allocator::<Scatter, _>::with_maximum(CudaVirtual::on_device(0), 0, 256 * GIB).unwrap();
        let at_first = OnGpu::free_bytes();
        assert!(before - at_first <= 32 * MIB, "{before} bytes were free, and {at_first} are");
        heap.grow_to(10 * GIB).unwrap();
        assert!((before - OnGpu::free_bytes()).abs_diff(10 * GIB) < 32 * MIB);
        let at_ten = OnGpu::free_bytes();
        assert!(matches!(heap.grow_to(256 * GIB), Err(Error::Driver { call: "cuMemCreate", .. })));
        assert!(OnGpu::free_bytes().abs_diff(at_ten) < 16 * MIB);
        heap.shrink_to(0).unwrap();
        assert!(OnGpu::free_bytes().abs_diff(at_first) < 16 * MIB);
        drop(heap);
        assert!(OnGpu::free_bytes().abs_diff(before) < 16 * MIB);
    });
}

#[test]
fn an_elastic_heap_takes_and_returns_real_memory() {
    OnGpu::with_context(300, || {
        const COUNT: u32 = 900 << 8;
        let machine = Fixture::<OnGpu>::new(MIB).machine;
        let spike = Blocks::new(&machine, COUNT.into(), Requests::of(4096));
        let before = OnGpu::free_bytes();
        let taken = |when: &str| {
            let bytes = before.saturating_sub(OnGpu::free_bytes());
            println!("{when}: {} MiB", bytes / MIB);
            bytes
        };
        let allocator = Allocator::elastic(CudaVirtual::on_device(0)).unwrap();
        let mut heap = Fixture::<OnGpu, Scatter, _> { allocator, machine };
        assert!(taken("new") <= 32 * MIB);
        heap.launch(Grid::of(COUNT), Fill(spike.wave));
        assert_eq!(heap.check(&spike), COUNT.into());
        assert!(taken("after a spike of 900 MiB") >= 900 * MIB);
        heap.drain_all_but(&spike, COUNT - 1);
        heap.drain(&spike, u32::MAX);
        assert_eq!(heap.check(&spike), 1);
        heap.allocator.trim().unwrap();
        assert!(taken("with one survivor") < 64 * MIB);
        drop(heap.allocator);
        assert!(taken("dropped") < 4 * MIB);
    });
}

#[test]
fn two_hundred_and_fifty_six_pools_live_at_once() {
    OnGpu::with_context(300, || {
        let (before, reserve) =
            (OnGpu::free_bytes(), CudaPool::on_device(0).with_max_bytes(16 * MIB));
        let create = |bytes| Allocator::<Scatter, _>::new(reserve, bytes);
        let heaps: Vec<_> = (0..256).map(|_| create(16 * MIB).unwrap()).collect();
        for heap in heaps.into_iter().map(Fixture::<OnGpu, _, _>::on) {
            heap.finish([heap.fill_up(8192)]);
        }
        assert!(matches!(create(17 * MIB), Err(Error::OverLimit { .. })));

        let stream =
            cust::stream::Stream::new(cust::stream::StreamFlags::NON_BLOCKING, None).unwrap();
        // SAFETY: the stream outlives the heap.
        let ordered = unsafe { CudaPool::on_device(0).on_stream(stream.as_inner().cast()) };
        Fixture::<OnGpu, Scatter, _>::on(Allocator::new(ordered, 101 * MIB).unwrap()).fill_up(8192);
        assert!(OnGpu::free_bytes().abs_diff(before) < 16 * MIB);
    });
}

#[test]
fn a_workspace_of_the_required_size_serves_at_any_base_and_stays_inside() {
    OnGpu::with_context(300, || {
        for (align, size) in [16, 256, 4096]
            .into_iter()
            .flat_map(|align| [1, 17, 255, 257, 7952].map(|size| (align, size)))
        {
            let blocks = [(layout(size).align_to(align).unwrap(), 1000)];
            let bytes = Allocator::<Scatter, Workspace>::required_bytes(&blocks).unwrap();
            for offset in [0, 1, 8, 255] {
                let buffer =
                    DeviceBuffer::from_slice(&vec![0xAB_u8; offset + bytes + 256]).unwrap();
                // SAFETY: the buffer outlives the heap, and is read only after that.
                let workspace = unsafe {
                    Workspace::new(0, buffer.as_device_ptr().as_raw() + offset as u64, bytes)
                };
                let heap =
                    Fixture::<OnGpu, Scatter, _>::on(Allocator::new(workspace, bytes).unwrap());
                assert_eq!(heap.fill(1000, Requests::of(size).aligned(align)).tally().refused, 0);
                heap.fill_up(16);
                drop(heap);
                let after = buffer.as_host_vec().unwrap();
                assert!(
                    after[..offset]
                        .iter()
                        .chain(&after[offset + bytes..])
                        .all(|&byte| byte == 0xAB)
                );
            }
        }
    });
}

#[test]
fn a_pitched_workspace_has_the_extent_that_the_driver_reports() {
    OnGpu::with_context(300, || {
        let (mut address, mut pitch, mut start, mut extent) = (0, 0, 0, 0);
        // SAFETY: the results go to local variables, and the memory outlives each workspace.
        unsafe {
            assert_eq!(
                sys::cuMemAllocPitch_v2(&mut address, &mut pitch, 200, 100 * 100, 4) as u32,
                0
            );
            assert_eq!(sys::cuMemGetAddressRange_v2(&mut start, &mut extent, address) as u32, 0);
            let shape = |depth| PitchedLayout::with_pitch([200, 100, depth], pitch).unwrap();
            let workspace = Workspace::pitched(0, address, shape(100));
            assert_eq!(
                (start, workspace.bytes(), extent),
                (address, pitch * 10_000, pitch * 10_000)
            );

            let heap = Fixture::<OnGpu, Scatter, _>::on(Allocator::new(workspace, extent).unwrap());
            assert!(heap.fill_up(64).tally().granted * 64 > 200 * 10_000);
            assert_eq!(
                heap.allocator.locate(address as usize + extent).unwrap(),
                Location::Foreign
            );
            drop(heap);

            let last_byte_in = Workspace::new(0, address + 1, extent - 1);
            Allocator::<Scatter, _>::new(last_byte_in, MIB).unwrap();
            for too_long in
                [Workspace::new(0, address + 1, extent), Workspace::pitched(0, address, shape(101))]
            {
                assert!(matches!(
                    Allocator::<Scatter, _>::new(too_long, MIB),
                    Err(Error::OverLimit { .. })
                ));
            }
            sys::cuMemFree_v2(address);
            let unknown = Allocator::<Scatter, _>::new(Workspace::new(0, 4096, MIB), MIB);
            assert!(matches!(unknown, Err(Error::Driver { call: "cuMemGetAddressRange", .. })));
        }
    });
}
