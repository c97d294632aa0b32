//! Heaps beside other contexts, in them, and after their end.

use std::alloc::Layout;

use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Error, Scatter};

use super::helpers::{MIB, assert_nothing_is_held, heap, launch};
use super::stand_in::{self, PRIMARY, with, with_current};
use crate::pinned::STRANDED;
use crate::{CudaMalloc, CudaPool, CudaVirtual, InContext, InStreams, release_deferred};

fn create<R: CompatibleWith<Scatter>>(reserve: R) -> Allocator<Scatter, R> {
    Allocator::new(reserve, MIB).unwrap()
}

#[test]
fn calls_wait_for_the_calling_threads_context_too() {
    let _turn = stand_in::start();
    let [own, elsewhere] = [0, 1].map(|device| with(|driver| driver.create_context(device)));
    let [stream, far] =
        [own, elsewhere].map(|context| with(|driver| driver.create_stream(context)));
    let mut allocator = create(CudaVirtual::default());
    with_current(own, || {
        launch(&allocator, stream);
        allocator.synchronize().unwrap();
        assert!(!with(|driver| driver.is_busy(stream)));
        launch(&allocator, stream);
        allocator.reset().unwrap();
    });
    with(|driver| driver.launch(far, None));
    with_current(elsewhere, || allocator.synchronize().unwrap());
    assert!(with(|driver| driver.is_busy(far)));

    launch(&allocator, stream);
    with_current(own, || drop(allocator));
    assert_nothing_is_held();
}

#[test]
fn a_deferred_release_waits_for_the_context_that_the_drop_could_not() {
    let _turn = stand_in::start();
    for destroys_it in [false, true] {
        let own = with(|driver| driver.create_context(0));
        let [stream, capturing] = [(); 2].map(|()| with(|driver| driver.create_stream(own)));
        let allocator = create(CudaVirtual::default());
        launch(&allocator, stream);
        with(|driver| driver.begin_capture(capturing));
        with_current(own, || drop(allocator));
        assert!(release_deferred().is_err() && with(|driver| driver.is_busy(stream)));
        with(
            |driver| {
                if destroys_it {
                    driver.end_context(own)
                } else {
                    _ = driver.end_capture(capturing)
                }
            },
        );
        release_deferred().unwrap();
        assert_nothing_is_held();
    }
}

#[test]
fn a_destroyed_context_that_is_still_current_is_not_waited_for() {
    let _turn = stand_in::start();
    let (own, allocator) = (with(|driver| driver.create_context(0)), create(CudaMalloc::default()));
    with(|driver| driver.end_context(own));
    with_current(own, || allocator.synchronize().unwrap());
}

#[test]
fn after_its_context_has_ended_a_heap_gives_an_error_and_frees_nothing_foreign() {
    fn check(context: usize, reserve: impl CompatibleWith<Scatter>) {
        let mut allocator = create(reserve);
        let block = heap(&allocator).calloc(1, 8).unwrap().addr().get();
        let mut mirror = allocator.mirror().unwrap();
        with(|driver| driver.end_context(context));
        // This makes the primary context's old handle work again.
        let newer = create(CudaMalloc::default());

        assert_eq!(mirror.get::<u64>(block).unwrap(), Some(&0));
        let outcomes = [
            allocator.synchronize(),
            allocator.reset(),
            allocator.report().map(drop),
            allocator.available(Layout::new::<u8>()).map(drop),
            allocator.overwrite_with(&mirror),
            allocator.refresh(&mut mirror),
        ];
        assert!(
            outcomes.iter().all(|outcome| matches!(outcome, Err(Error::ContextLost))),
            "{outcomes:?}"
        );
        drop((allocator, mirror));
        assert_eq!(newer.audit().unwrap().blocks(), 0);
        drop(newer);
        assert_nothing_is_held();
    }
    let _turn = stand_in::start();
    check(PRIMARY[0], CudaMalloc::default());
    check(PRIMARY[0], CudaPool::default());
    check(PRIMARY[0], CudaVirtual::default());
    let own = with(|driver| driver.create_context(0));
    // SAFETY: it exists when the heap is created.
    check(own, unsafe { InContext::new(CudaMalloc::default(), own as *mut ()) });
    let stream = with(|driver| driver.create_stream(PRIMARY[0]));
    // SAFETY: it lasts as long as its context.
    check(PRIMARY[0], unsafe { InStreams::new(CudaPool::default(), stream as *mut ()) });
}

#[test]
fn a_drop_after_a_fault_lets_the_context_go_and_its_host_memory_follows() {
    let _turn = stand_in::start();
    for code in [214, 700, 719] {
        let allocators = [create(CudaMalloc::default()), create(CudaMalloc::default())];
        with(|driver| driver.fault(PRIMARY[0], code));
        drop(allocators);
        assert_eq!(with(|driver| driver.ledger()), ["Pinned"; 2]);
        assert_eq!(STRANDED.lock().unwrap().len(), 2);
        with(|driver| driver.end_context(PRIMARY[0]));
        drop(create(CudaMalloc::default()));
        assert!(STRANDED.lock().unwrap().is_empty());
    }
}

#[test]
fn streams_of_two_contexts_are_refused() {
    let _turn = stand_in::start();
    let own = with(|driver| driver.create_context(0));
    let [first, second] =
        [PRIMARY[0], own].map(|context| with(|driver| driver.create_stream(context)) as *mut ());
    // SAFETY: both are valid.
    let reserve = unsafe { InStreams::new(CudaPool::default(), first).and(second) };
    assert!(matches!(Allocator::<Scatter, _>::new(reserve, MIB), Err(Error::MixedContexts)));
    assert_nothing_is_held();
}

#[test]
fn the_default_stream_works_on_a_thread_with_no_context() {
    let _turn = stand_in::start();
    let default_stream = std::ptr::null_mut::<()>();
    // SAFETY: no kernel runs, and the block is forgotten.
    unsafe {
        let allocator = create(InStreams::new(CudaPool::default(), default_stream));
        heap(&allocator).malloc(8).unwrap();
        allocator.queue_reset(default_stream).unwrap();
        assert_eq!(allocator.audit().unwrap().blocks(), 0);
    }
}

#[test]
fn a_heap_in_the_callers_context_leaves_the_primary_one_alone() {
    let _turn = stand_in::start();
    let own = with(|driver| driver.create_context(0));
    let [stream, other] =
        [own, PRIMARY[0]].map(|context| with(|driver| driver.create_stream(context)));
    with(|driver| driver.launch(other, None));
    // SAFETY: the context outlives the heap.
    let mut allocator = create(unsafe { InContext::new(CudaMalloc::default(), own as *mut ()) });
    assert_eq!(with(|driver| driver.ledger()), ["Device", "Pinned"]);
    launch(&allocator, stream);
    allocator.reset_to(2 * MIB).unwrap();
    drop(allocator);
    assert_eq!([stream, other].map(|stream| with(|driver| driver.is_busy(stream))), [false, true]);
    assert_nothing_is_held();
}

#[test]
fn a_context_or_stream_of_another_device_is_refused() {
    let _turn = stand_in::start();
    let [near, far] =
        PRIMARY.map(|context| with(|driver| driver.create_stream(context)) as *mut ());
    let pool = CudaPool::on_device(0);
    // SAFETY: the handles are valid, and no kernel runs.
    let errors = unsafe {
        [
            Allocator::<Scatter, _>::new(InContext::new(pool, PRIMARY[1] as *mut ()), MIB).err(),
            Allocator::<Scatter, _>::new(InStreams::new(pool, far), MIB).err(),
            Allocator::<Scatter, _>::new(InStreams::new(pool, near).and(far), MIB).err(),
            create(pool).queue_reset(far).err(),
        ]
    };
    let is_refusal = |error: &_| matches!(error, Some(Error::WrongDevice { heap: 0, given: 1 }));
    assert!(errors.iter().all(is_refusal), "{errors:?}");
    assert_nothing_is_held();
}
