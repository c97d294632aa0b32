//! Beside other contexts, in them, after their end, and in others' mappings.

use std::{ptr, thread};

use cust::memory::DeviceBuffer;
use cust::sys;
use warpheap::{Allocator, Error, Scatter};
use warpheap_cuda::{CudaMalloc, CudaPool, CudaVirtual, InContext, Workspace};
use warpheap_tests::{Fixture, MIB, OnGpu, in_a_child_process};

use crate::{Idler, succeeds};

/// Runs `test` with a new context current, which is then destroyed.
fn in_a_new_context<T>(test: impl FnOnce(sys::CUcontext) -> T) -> T {
    let mut context = ptr::null_mut();
    // SAFETY: the result goes to a local variable.
    succeeds(unsafe { sys::cuCtxCreate_v2(&mut context, 0, 0) });
    let result = test(context);
    // SAFETY: the test has dropped its streams and modules.
    succeeds(unsafe { sys::cuCtxDestroy_v2(context) });
    result
}

#[test]
fn calls_wait_for_the_calling_threads_context_too() {
    OnGpu::with_context(120, || {
        let mut allocator =
            Allocator::<Scatter, _>::new(CudaVirtual::on_device(0), 64 * MIB).unwrap();
        in_a_new_context(|_| {
            let kernel = Idler::new();
            kernel.start(100, allocator.handle().to_bits());
            allocator.reset().unwrap();
            assert!(!kernel.is_running());
            kernel.start(100, allocator.handle().to_bits());
            drop(allocator);
            kernel.stream.synchronize().unwrap();
        });
    });
}

#[test]
fn a_heap_in_the_callers_context_waits_for_it_from_any_thread_and_notices_its_end() {
    OnGpu::with_context(120, || {
        let allocator = in_a_new_context(|context| {
            // SAFETY: the context exists when the heap is created.
            let reserve = unsafe { InContext::new(CudaMalloc::on_device(0), context) };
            let (allocator, kernel) =
                (Allocator::<Scatter, _>::new(reserve, MIB).unwrap(), Idler::new());
            kernel.start(100, allocator.handle().to_bits());
            thread::scope(|scope| _ = scope.spawn(|| allocator.synchronize().unwrap()));
            assert!(!kernel.is_running());
            allocator
        });
        assert!(matches!(allocator.synchronize(), Err(Error::ContextLost)));
    });
}

#[test]
fn after_a_device_reset_heaps_give_an_error_and_free_nothing_foreign() {
    in_a_child_process(|| {
        let mut plain = Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), 64 * MIB).unwrap();
        let pooled = Allocator::<Scatter, _>::new(CudaPool::on_device(0), 256 * MIB).unwrap();
        let mapped = Allocator::<Scatter, _>::new(CudaVirtual::on_device(0), 256 * MIB).unwrap();
        let mirror = plain.mirror().unwrap();
        // SAFETY: takes a plain value.
        succeeds(unsafe { sys::cuDevicePrimaryCtxReset_v2(0) });

        let _context = cust::quick_init().unwrap();
        // Of the first heap's size, so that it is likely to get its address.
        let contents = vec![7_u8; 64 * MIB];
        let (foreign, before) = (DeviceBuffer::from_slice(&contents).unwrap(), OnGpu::free_bytes());
        for outcome in [plain.reset(), pooled.synchronize(), mapped.report().map(drop)] {
            assert!(matches!(outcome, Err(Error::ContextLost)), "{outcome:?}");
        }
        drop((plain, pooled, mapped, mirror));
        assert!(foreign.as_host_vec().unwrap() == contents);
        let returned = OnGpu::free_bytes().saturating_sub(before);
        assert!(returned >= 500 * MIB, "{returned} bytes came back");
    });
}

#[test]
fn a_workspace_spans_the_mappings_of_one_reserved_range() {
    OnGpu::with_context(120, || {
        // Its data area, which nothing else uses here, is made of mappings of 2 MiB.
        let owner =
            Allocator::<Scatter, _>::with_maximum(CudaVirtual::on_device(0), 64 * MIB, 128 * MIB);
        let start = owner.as_ref().unwrap().address_range().start as u64;
        // SAFETY: the owner outlives each heap.
        let create = |bytes| Allocator::new(unsafe { Workspace::new(0, start, bytes) }, bytes);
        let heap = Fixture::<OnGpu, Scatter, _>::on(create(50 * MIB).unwrap());
        assert!(heap.fill_up(4096).tally().granted as usize * 4096 > 45 * MIB);
        assert!(matches!(create(100 * MIB), Err(Error::OverLimit { .. })));
    });
}
