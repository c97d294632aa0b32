//! A failure at each driver call in turn.

use std::alloc::{GlobalAlloc, Layout};

use warpheap::adaptors::Failure;
use warpheap::policy::{Audit, Creation};
use warpheap::reserve::{CompatibleWith, FreeMemory};
use warpheap::{Allocator, Checked, Counted, DriverMalloc, Error, Failing, Scatter, Share};

use super::helpers::{EMPTY_HEAP_BYTES, MIB, assert_nothing_is_held, heap, in_free_memory, launch};
use super::stand_in::{self, INJECTED, Kind, PRIMARY, with};
use crate::{
    CudaMalloc, CudaPool, CudaSetLimits, CudaVirtual, InContext, InStreams, Workspace,
    release_deferred,
};

/// Fails each driver call of `operation` in turn, on what `prepare` made, which `check` then gets.
fn for_each_failure<S, T>(
    prepare: impl Fn() -> S,
    operation: impl Fn(&mut S) -> Result<T, Error>,
    check: impl Fn(S),
) {
    let mut errors = 0;
    for successes in 0.. {
        with(|driver| (driver.total_bytes, driver.failed_call) = (4 * MIB, None));
        let mut subject = prepare();
        with(|driver| driver.fail_after = Some(successes));
        let outcome = operation(&mut subject);
        with(|driver| driver.fail_after = None);
        let failed = with(|driver| driver.failed_call);
        match (&outcome, failed) {
            (Err(error @ Error::Driver { call, code: INJECTED, bytes, .. }), Some(failed)) => {
                assert_eq!(*call, failed);
                assert!(
                    error.to_string().contains(failed)
                        && error.to_string().contains(&bytes.to_string())
                );
                errors += 1;
            }
            // A drop goes on after such a failure.
            (
                Ok(_),
                None
                | Some(
                    "cuCtxPushCurrent"
                    | "cuCtxPopCurrent"
                    | "cuCtxGetCurrent"
                    | "cuCtxSynchronize"
                    | "cuStreamIsCapturing"
                    | "cuStreamSynchronize"
                    | "cuMemsetD8Async",
                ),
            ) => {}
            _ => panic!("{failed:?} gave {:?}", outcome.err()),
        }
        drop(outcome);
        check(subject);
        if failed.is_none() {
            break;
        }
    }
    assert!(errors >= 3);
}

/// The heap still works, is sound, and leaves nothing behind.
fn is_valid<C: Audit>(allocator: Allocator<C, impl CompatibleWith<C>>) {
    let before = allocator.audit().unwrap().blocks();
    let granted = std::iter::from_fn(|| heap(&allocator).calloc(1, 4000).ok()).count() as u64;
    assert_eq!(allocator.audit().unwrap().blocks(), before + granted);
    drop(allocator);
    assert_nothing_is_held();
}

fn creation_fails_cleanly<C: Creation, R: CompatibleWith<C>>(reserve: impl Fn() -> R) {
    // A heap with streams leaves its mailbox for the next.
    drop(Allocator::<C, R>::new(reserve(), 200_000).unwrap());
    let held = with(|driver| driver.ledger());
    let create = |_: &mut ()| {
        let outcome = Allocator::<C, R>::new(reserve(), 200_000);
        assert!(!matches!(outcome, Err(Error::Driver { bytes, .. }) if bytes != 200_000));
        outcome
    };
    let check = |()| assert_eq!(with(|driver| driver.ledger()), held);
    for_each_failure(|| with(|driver| driver.heap_limit = 0), create, check);
}

#[test]
fn a_failure_in_creating_a_heap_names_the_call_and_the_size_and_leaks_nothing() {
    let _turn = stand_in::start();
    creation_fails_cleanly::<Scatter, _>(CudaMalloc::default);
    creation_fails_cleanly::<Scatter, _>(CudaPool::default);
    creation_fails_cleanly::<Scatter, _>(CudaVirtual::default);
    creation_fails_cleanly::<DriverMalloc, _>(CudaSetLimits::default);
    let address = with(|driver| driver.lend(PRIMARY[0], Kind::Device, &[MIB]));
    let (context, stream) =
        with(|driver| (driver.create_context(0), driver.create_stream(PRIMARY[0])));
    // SAFETY: those outlive each heap, and the heaps take turns.
    unsafe {
        creation_fails_cleanly::<Scatter, _>(|| Workspace::new(0, address + 1, 200_000));
        creation_fails_cleanly::<Scatter, _>(|| {
            InContext::new(CudaMalloc::default(), context as *mut ())
        });
        assert_nothing_is_held();
        creation_fails_cleanly::<Scatter, _>(|| {
            InStreams::new(CudaPool::default(), stream as *mut ())
        });
    }
}

#[test]
fn success_with_null_is_an_error_and_the_next_heap_works() {
    let _turn = stand_in::start();
    fn check(call: &'static str, reserve: impl CompatibleWith<Scatter> + Copy) {
        with(|driver| driver.null_from = Some(call));
        let error = Allocator::<Scatter, _>::new(reserve, MIB).unwrap_err();
        assert!(
            matches!(error, Error::NullReservation { call: named, bytes: MIB } if named == call)
        );
        assert_nothing_is_held();
        with(|driver| driver.null_from = None);
        is_valid(Allocator::<Scatter, _>::new(reserve, MIB).unwrap());
    }
    for call in ["cuMemAlloc", "cuMemHostGetDevicePointer"] {
        check(call, CudaMalloc::default());
    }
    check("cuMemAllocFromPoolAsync", CudaPool::default());
    check("cuMemAddressReserve", CudaVirtual::default());
}

#[test]
fn every_operation_on_a_heap_leaves_it_valid_when_a_call_fails() {
    let _turn = stand_in::start();
    type Everything = Allocator<Counted<Failing<Checked<Scatter>>>, CudaVirtual>;
    type Operation = fn(&mut Everything) -> Result<(), Error>;
    let prepare = || {
        let allocator = Everything::with_maximum(CudaVirtual::default(), 700_000, MIB).unwrap();
        heap(&allocator).malloc(100).unwrap();
        allocator
    };
    let operations: [Operation; _] = [
        |heap| heap.reset(),
        |heap| heap.reset_to(300_000),
        |heap| heap.reset_to_free_memory(Share::all_but(3 * MIB + 700_000)),
        |heap| heap.grow_to(MIB),
        |heap| heap.shrink_to(0).map(drop),
        |heap| heap.available(Layout::new::<u8>()).map(drop),
        |heap| heap.audit().map(drop),
        |heap| heap.report().map(drop),
        |heap| heap.faults().map(drop),
        |heap| heap.counts().map(drop),
        |heap| heap.inject(Failure::Never),
        |heap| heap.mirror().and_then(|mirror| heap.overwrite_with(&mirror)),
    ];
    operations.into_iter().for_each(|operation| for_each_failure(prepare, operation, is_valid));
}

type Elastic = Allocator<Counted<Checked<Scatter>>, CudaVirtual>;

fn elastic() -> Result<Elastic, Error> {
    with(|driver| driver.total_bytes = 16 * MIB);
    Elastic::elastic(CudaVirtual::default())
}

#[test]
fn a_failure_in_creating_an_elastic_heap_leaks_nothing() {
    let _turn = stand_in::start();
    for_each_failure(|| (), |()| elastic(), |()| assert_nothing_is_held());
}

#[test]
fn every_operation_on_an_elastic_heap_keeps_its_blocks_when_a_call_fails() {
    let _turn = stand_in::start();
    const TAG: u64 = 0x0123_4567_89ab_cdef;
    type Operation = fn(&mut Elastic) -> Result<(), Error>;
    // Two survivors with a hole between them, and an empty stretch to give back.
    let prepare = || {
        let mut allocator = elastic().unwrap();
        let [first, hole, second, tail] =
            [100, 3 * MIB, 50_000, 2 * MIB].map(|size| heap(&allocator).malloc(size).unwrap());
        // SAFETY: they are live.
        unsafe {
            [first, second].iter().for_each(|block| block.cast().write(TAG));
            heap(&allocator).free(hole);
            allocator.trim().unwrap();
            heap(&allocator).free(tail);
        }
        (allocator, [first, second])
    };
    let operations: [Operation; _] = [
        |heap| heap.grow_to(10 * MIB),
        |heap| heap.trim().map(drop),
        |heap| heap.report().map(drop),
        |heap| heap.mirror().and_then(|mirror| heap.overwrite_with(&mirror)),
        |allocator| match (heap(allocator).malloc(5 * MIB), allocator.growth_failure()) {
            (Err(_), Some(failure)) => Err(Error::Other(Box::new(failure))),
            (outcome, _) => outcome.map(drop).map_err(|_| panic!("a refusal without a cause")),
        },
    ];
    for operation in operations {
        for successes in 0.. {
            let (mut allocator, survivors) = prepare();
            with(|driver| (driver.fail_after, driver.failed_call) = (Some(successes), None));
            let outcome = operation(&mut allocator);
            let failed = with(|driver| (driver.failed_call, driver.fail_after.take()).0);
            if let Err(error) = outcome {
                assert!(error.to_string().contains(failed.unwrap()), "{failed:?} gave {error}");
            }
            allocator.trim().unwrap();
            for block in survivors {
                assert!(with(|driver| driver.is_mapped(block.addr().get() as u64)), "{failed:?}");
                // SAFETY: it is live.
                assert_eq!(unsafe { block.cast::<u64>().read() }, TAG);
            }
            let before = allocator.audit().unwrap().blocks();
            let blocks = std::iter::from_fn(|| heap(&allocator).malloc(40_000).ok());
            let is_mapped = |at: usize| with(|driver| driver.is_mapped(at as u64));
            let granted = blocks.inspect(|block| assert!(is_mapped(block.addr().get()))).count();
            assert!(granted > 150, "{granted} blocks after {failed:?}");
            assert_eq!(allocator.audit().unwrap().blocks(), before + granted as u64);
            drop(allocator);
            assert_nothing_is_held();
            if failed.is_none() {
                assert!(successes >= 3);
                break;
            }
        }
    }
}

#[test]
fn a_mirror_whose_refresh_failed_is_a_copy_of_nothing() {
    let _turn = stand_in::start();
    let prepare = || {
        let mut allocator = Allocator::<Scatter, _>::new(CudaMalloc::default(), MIB).unwrap();
        let address = heap(&allocator).malloc(8).unwrap().addr().get();
        (allocator.mirror().unwrap(), allocator, address)
    };
    for_each_failure(
        prepare,
        |(mirror, allocator, address)| {
            allocator.refresh(mirror).inspect_err(|_| {
                assert!(
                    mirror.get::<u8>(*address).is_err()
                        && mirror.allocate(Layout::new::<u8>()).is_err()
                );
                assert!(matches!(allocator.overwrite_with(mirror), Err(Error::ForeignMirror)));
            })
        },
        |(mirror, allocator, _)| {
            drop(mirror);
            is_valid(allocator);
        },
    );
}

#[test]
fn taking_the_free_memory_steps_down_and_reports_the_true_size() {
    let _turn = stand_in::start();
    for _ in 0..100 {
        with(|driver| (driver.total_bytes, driver.refusals) = (450 * MIB, 3));
        let allocator = in_free_memory(CudaMalloc::default(), 350 * MIB);
        let bytes = allocator.configuration().heap_bytes();
        assert_eq!(bytes, (100 - 2 - 4 - 8) * MIB - EMPTY_HEAP_BYTES);
        assert!((bytes - MIB..=bytes).contains(&with(|driver| driver.device_bytes())));
        drop(allocator);
        assert_nothing_is_held();
    }
}

#[test]
fn the_first_heap_leaves_its_margin_though_it_raises_the_stack_limit() {
    let _turn = stand_in::start();
    with(|driver| (driver.total_bytes, driver.resident_threads) = (16 * MIB, 2048));
    let reserve = CudaMalloc::default();
    let _allocator = in_free_memory(reserve, 6 * MIB);
    assert!((6 * MIB..7 * MIB).contains(&reserve.free_bytes().unwrap()));
}

#[test]
fn a_resize_frees_the_old_pool_first() {
    let _turn = stand_in::start();
    with(|driver| driver.total_bytes = 64 * MIB);
    let mut allocator = Allocator::<Scatter, _>::new(CudaMalloc::default(), 60 * MIB).unwrap();
    allocator.reset_to_free_memory(Share::all_but(MIB).among(2.try_into().unwrap())).unwrap();
    assert_eq!(allocator.configuration().heap_bytes(), 31 * MIB - 128);
}

#[test]
fn a_pool_always_has_a_maximum_size() {
    let _turn = stand_in::start();
    for (reserve, expected) in
        [(CudaPool::default(), 32), (CudaPool::default().with_max_bytes(100 * MIB), 128)]
    {
        Allocator::<Scatter, _>::new(reserve, MIB).unwrap();
        assert_eq!(with(|driver| driver.pool_max_size), expected * MIB);
    }
}

#[test]
fn the_driver_heap_says_why_it_cannot_have_a_size() {
    let _turn = stand_in::start();
    let create = |bytes| Allocator::<DriverMalloc, _>::new(CudaSetLimits::default(), bytes);
    assert!(matches!(create(1 << 40), Err(Error::OverLimit { limit: 0x4_0000_0000, .. })));
    create(MIB).unwrap();
    with(|driver| driver.heap_limit_is_fixed = true);
    create(MIB).unwrap();
    create(MIB - 100).unwrap();
    assert!(matches!(create(8 * MIB), Err(Error::HeapLimitFixed { current: 0x40_0000, .. })));
}

#[test]
fn a_kernel_error_is_blamed_on_the_heap_only_after_a_new_refusal() {
    let _turn = stand_in::start();
    let allocator = Allocator::<Scatter, _>::new(CudaMalloc::default(), MIB).unwrap();
    // SAFETY: the size is not zero.
    let refuse =
        || assert!(unsafe { heap(&allocator).alloc(Layout::new::<[u8; 2 * MIB]>()) }.is_null());
    refuse();
    allocator.synchronize().unwrap();
    with(|driver| driver.fault(PRIMARY[0], 719));
    assert!(matches!(allocator.synchronize(), Err(Error::Driver { code: 719, .. })));
    refuse();
    assert!(
        matches!(allocator.synchronize(), Err(Error::Exhausted { size, .. }) if size == 2 * MIB)
    );
    with(|driver| driver.fault(PRIMARY[0], 700));
    assert!(matches!(allocator.synchronize(), Err(Error::Driver { code: 700, .. })));
}

#[test]
fn an_illegal_address_is_blamed_on_the_stack_only_if_a_thread_has_just_neared_its_end() {
    let _turn = stand_in::start();
    let allocator = Allocator::<Scatter, _>::new(CudaMalloc::default(), MIB).unwrap();
    // SAFETY: as the check in a kernel does, this follows the header to the mailbox's last word.
    let near_the_end = |thread: u64| unsafe {
        let mailbox = (allocator.handle().to_bits() as *const *mut u64).add(18).read();
        mailbox.add(31).write(thread + 1);
    };
    near_the_end(3);
    allocator.synchronize().unwrap();
    with(|driver| driver.fault(PRIMARY[0], 700));
    let text = allocator.synchronize().unwrap_err().to_string();
    assert!(text.starts_with("a kernel failed with") && text.contains("bad pointer"), "{text}");
    near_the_end(7);
    let error = allocator.synchronize().unwrap_err();
    assert!(matches!(error, Error::StackOverflow { thread: 7, .. }), "{error}");
    assert!(error.to_string().contains("`Kernels::spare_stack`"), "{error}");
}

#[test]
fn findings_say_that_a_queued_reset_may_have_hidden_faults() {
    let _turn = stand_in::start();
    let mut allocator = Allocator::<Checked<Scatter>, _>::new(CudaMalloc::default(), MIB).unwrap();
    assert!(!allocator.findings().unwrap().has_queued_reset);
    let stream = with(|driver| driver.create_stream(PRIMARY[0]));
    // SAFETY: the stream is valid, and `findings` waits for it.
    unsafe { allocator.queue_reset(stream as *mut ()) }.unwrap();
    assert!(allocator.findings().unwrap().to_string().contains("`queue_reset` is not known"));
}

#[test]
fn a_drop_whose_wait_fails_releases_the_heap_later() {
    let _turn = stand_in::start();
    let mut deferrals = 0;
    for successes in 0..20 {
        let allocator = Allocator::<Scatter, _>::new(CudaVirtual::default(), MIB).unwrap();
        let stream = with(|driver| driver.create_stream(PRIMARY[0]));
        launch(&allocator, stream);
        with(|driver| driver.fail_after = Some(successes));
        drop(allocator);
        with(|driver| driver.fail_after = None);
        deferrals += usize::from(with(|driver| driver.device_bytes()) > 0);
        release_deferred().unwrap();
        assert_nothing_is_held();
    }
    assert!(deferrals >= 3);
}
