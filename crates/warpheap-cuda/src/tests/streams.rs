//! Heaps beside other streams' kernels and captures.

use std::thread;

use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Error, Scatter};

use super::helpers::{EMPTY_HEAP_BYTES, MIB, assert_nothing_is_held, heap, in_free_memory, launch};
use super::stand_in::{self, Kind, PRIMARY, with};
use crate::place::ReleasesAtOnce;
use crate::{CudaMalloc, CudaPool, CudaVirtual, InStreams, Workspace, release_deferred};

fn streams<const COUNT: usize>() -> [usize; COUNT] {
    [(); COUNT].map(|()| with(|driver| driver.create_stream(PRIMARY[0])))
}

fn in_stream<R: ReleasesAtOnce>(reserve: R, stream: usize) -> InStreams<R> {
    // SAFETY: no test destroys a stream, or launches on the heap in one that it has not named.
    unsafe { InStreams::new(reserve, stream as *mut ()) }
}

#[test]
fn a_heap_dropped_during_a_capture_outlasts_its_kernel_and_is_released_later() {
    fn check(reserve: impl CompatibleWith<Scatter>, later: fn()) {
        let ([running, capturing], allocator) = (streams(), Allocator::new(reserve, MIB).unwrap());
        launch::<Scatter>(&allocator, running);
        thread::spawn(move || with(|driver| driver.begin_capture(capturing))).join().unwrap();
        drop(allocator);
        assert!(with(|driver| driver.is_busy(running) && driver.device_bytes() > MIB / 2));
        with(|driver| driver.end_capture(capturing));
        later();
        assert_nothing_is_held();
    }
    let _turn = stand_in::start();
    let by_hand = || release_deferred().unwrap();
    let by_the_next_heap = || {
        with(|driver| driver.total_bytes = 2 * MIB);
        let next = in_free_memory(CudaMalloc::default(), 0);
        assert_eq!(next.configuration().heap_bytes(), 2 * MIB - EMPTY_HEAP_BYTES);
    };
    for later in [by_hand, by_the_next_heap] {
        check(CudaMalloc::default(), later);
        check(CudaPool::default(), later);
        check(CudaVirtual::default(), later);
    }
}

#[test]
fn another_heaps_wait_or_drop_releases_what_was_deferred() {
    let _turn = stand_in::start();
    let [capturing] = streams();
    let create = || Allocator::<Scatter, _>::new(CudaMalloc::default(), MIB).unwrap();
    let drop_during_a_capture = |allocator| {
        with(|driver| driver.begin_capture(capturing));
        drop(allocator);
        with(|driver| driver.end_capture(capturing));
    };
    let (first, second, third) = (create(), create(), create());
    let one_heap = with(|driver| driver.device_bytes()) / 3;
    drop_during_a_capture(first);
    third.synchronize().unwrap();
    assert_eq!(with(|driver| driver.device_bytes()), 2 * one_heap);
    drop_during_a_capture(second);
    drop(third);
    assert_nothing_is_held();
}

#[test]
fn no_call_succeeds_that_ruined_a_capture_for_a_deferred_release() {
    let _turn = stand_in::start();
    let ([capturing], create) =
        (streams(), || Allocator::<Scatter, _>::new(CudaMalloc::default(), MIB));
    let allocator = create().unwrap();
    with(|driver| driver.begin_capture(capturing));
    drop(allocator);
    with(|driver| driver.begin_capture(capturing));
    assert!(matches!(create(), Err(Error::Driver { code: 900, .. })));
    with(|driver| driver.end_capture(capturing));
    drop(create().unwrap());
    assert_nothing_is_held();
}

#[test]
fn a_wait_for_the_whole_context_during_a_capture_says_what_to_use() {
    let _turn = stand_in::start();
    let mut allocator = Allocator::<Scatter, _>::new(CudaMalloc::default(), MIB).unwrap();
    heap(&allocator).malloc(8).unwrap();
    let ([other], blocking) = (streams(), with(|driver| driver.create_blocking_stream(PRIMARY[0])));
    for (capturing, survives) in [(blocking, true), (other, false)] {
        with(|driver| driver.begin_capture(capturing));
        for error in [
            allocator.report().unwrap_err(),
            allocator.reset().unwrap_err(),
            allocator.reset_to(0).unwrap_err(),
        ] {
            assert!(error.to_string().contains("InStreams"), "{error}");
        }
        assert_eq!(with(|driver| driver.end_capture(capturing)).is_some(), survives);
        assert_eq!(allocator.audit().unwrap().blocks(), 1);
    }
}

#[test]
fn a_heap_in_streams_waits_for_them_and_disturbs_no_other() {
    fn live<R: CompatibleWith<Scatter>>(mut allocator: Allocator<Scatter, R>, own: [usize; 2]) {
        let start_kernels = |allocator: &_| own.map(|stream| launch(allocator, stream));
        heap(&allocator).malloc(100).unwrap();
        start_kernels(&allocator);
        assert_eq!(allocator.report().unwrap().used, 112);
        assert!(own.iter().all(|&stream| !with(|driver| driver.is_busy(stream))));
        start_kernels(&allocator);
        allocator.reset().unwrap();
        assert_eq!(allocator.audit().unwrap().blocks(), 0);
        start_kernels(&allocator);
    }
    fn in_both<R: ReleasesAtOnce>(reserve: R, [first, second]: [usize; 2]) -> InStreams<R> {
        // SAFETY: as in `in_stream`.
        unsafe { in_stream(reserve, first).and(second as *mut ()) }
    }
    let _turn = stand_in::start();
    // The first heap of a context waits for it, to raise the stack limit.
    drop(Allocator::<Scatter, _>::new(CudaPool::default(), 0).unwrap());
    let (own, [unrelated, capturing]) = (streams(), streams());
    let blocking = with(|driver| driver.create_blocking_stream(PRIMARY[0]));
    let address = with(|driver| driver.lend(PRIMARY[0], Kind::Device, &[MIB]));
    with(|driver| {
        [unrelated, blocking].into_iter().for_each(|stream| driver.launch(stream, None));
        [capturing, blocking].into_iter().for_each(|stream| driver.begin_capture(stream));
        driver.total_bytes = 4 * MIB;
    });

    let pool = in_both(CudaPool::default(), own);
    let mut pooled = in_free_memory(pool, MIB);
    pooled.reset_to(MIB).unwrap();
    live(pooled, own);
    // SAFETY: lent memory is never freed.
    live(
        Allocator::new(in_both(unsafe { Workspace::new(0, address, MIB) }, own), MIB).unwrap(),
        own,
    );
    let mut growing =
        Allocator::with_maximum(in_both(CudaVirtual::default(), own), MIB, 4 * MIB).unwrap();
    growing.grow_to(4 * MIB).unwrap();
    assert!(growing.shrink_to(MIB).unwrap() <= MIB);
    live(growing, own);

    with(|driver| {
        assert!(driver.is_busy(unrelated) && driver.is_busy(blocking));
        let nodes =
            [capturing, blocking].map(|stream| driver.end_capture(stream).map(|graph| graph.len()));
        assert_eq!(nodes, [Some(0); 2]);
        // As many mailboxes as there were heaps at once, which was in `reset_to`.
        assert_eq!(driver.ledger(), ["Pinned"; 2]);
    });
}

#[test]
fn calls_that_would_wait_for_a_capturing_stream_leave_its_graph_alone() {
    let _turn = stand_in::start();
    let [stream] = streams();
    let create = || Allocator::<Scatter, _>::new(in_stream(CudaVirtual::default(), stream), MIB);
    let mut allocator = create().unwrap();
    launch(&allocator, stream);
    with(|driver| driver.begin_capture(stream));
    let outcomes = [allocator.reset(), allocator.report().map(drop), create().map(drop)];
    assert!(
        outcomes.iter().all(|outcome| matches!(outcome, Err(Error::Capturing))),
        "{outcomes:?}"
    );
    drop(allocator);
    assert!(with(|driver| driver.end_capture(stream)).unwrap().is_empty());
    release_deferred().unwrap();
    assert_eq!(with(|driver| driver.device_bytes()), 0);
}

#[test]
fn a_queued_reset_runs_in_its_turn_and_again_with_each_replay() {
    let _turn = stand_in::start();
    let [stream] = streams();
    let allocator = Allocator::<Scatter, _>::new(CudaMalloc::default(), MIB).unwrap();
    let fill = || std::iter::from_fn(|| heap(&allocator).malloc(4000).ok()).count();
    // SAFETY: nothing uses the heap while the stream runs.
    let queue_reset = || unsafe { allocator.queue_reset(stream as *mut ()) }.unwrap();
    let blocks = fill();
    launch(&allocator, stream);
    queue_reset();
    assert!(blocks > 200 && fill() == 0 && with(|driver| driver.is_busy(stream)));
    with(|driver| driver.wait_for(&[stream])).unwrap();
    assert_eq!(fill(), blocks);

    with(|driver| driver.begin_capture(stream));
    queue_reset();
    let graph = with(|driver| driver.end_capture(stream)).unwrap();
    assert_eq!(allocator.audit().unwrap().blocks(), blocks as u64);
    for _ in 0..10 {
        with(|driver| driver.replay(&graph, stream));
        assert_eq!((allocator.audit().unwrap().blocks(), fill()), (0, blocks));
    }
}
