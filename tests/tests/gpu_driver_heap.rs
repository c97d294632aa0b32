//! `DriverMalloc` on a GPU, in a process of its own because the heap's size can be set only once.

use warpheap::{Allocator, DriverMalloc, Error};
use warpheap_cuda::CudaSetLimits;
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_test_kernels::{Calls, Drain, Fill, Requests, Variant};
use warpheap_tests::{Blocks, MIB, OnGpu, Rig, within};

#[test]
fn the_driver_heap_serves_and_then_keeps_its_size() {
    within(120, || {
        let create = |bytes| Allocator::<DriverMalloc, _>::new(CudaSetLimits::on_device(0), bytes);
        let allocator = create(64 * MIB).unwrap();
        let (machine, grid) = (OnGpu::machine(DriverMalloc::VARIANT), Grid::of(1024));
        for requests in [Requests::of(32 << 10), Requests::between(0, 1023).aligned(4096)] {
            let blocks = Blocks::new(&machine, 1024, requests);
            // SAFETY: the heap and the buffers are the device's.
            unsafe {
                machine.launch(allocator.handle(), grid, Fill(blocks.wave)).unwrap();
                assert_eq!(blocks.extents().len(), 1024);
                machine
                    .launch(
                        allocator.handle(),
                        grid,
                        Drain { wave: blocks.wave, every: 1, inverted: false },
                    )
                    .unwrap();
            }
            assert_eq!(blocks.tally().freed, 1024);
        }
        let (passed, shared) = (machine.zeroed(1).unwrap(), machine.zeroed(1024).unwrap());
        let calls = Calls { passed: passed.pointer(), shared: shared.pointer() };
        // SAFETY: as above.
        unsafe { machine.launch(allocator.handle(), grid, calls) }.unwrap();
        assert_eq!(passed.download().unwrap(), [1024]);

        create(64 * MIB).unwrap();
        let error = create(128 * MIB).unwrap_err();
        assert!(
            matches!(error, Error::HeapLimitFixed { current, .. } if current == 64 * MIB),
            "{error}"
        );
    });
}
