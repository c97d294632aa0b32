//! Kernels on CPU threads, with their `Vec` and `Box` on the heap under test.

use std::hint::black_box;
use std::mem;
use std::sync::Mutex;

use warpheap::adaptors::{Failure, FaultKind};
use warpheap::device::{AtomicU32, Ordering, thread_index};
use warpheap::policy::Creation;
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, Checked, Failing, HostPool, Scatter};
use warpheap_launch::{Buffer, Cpu, Error, Grid, Kernel, Machine, Router, Slice, kernel, unrouted};

#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

static LOG: Mutex<Vec<String>> = Mutex::new(Vec::new());

kernel! {
    fn leak_in(culprit: usize) {
        let values = black_box(vec![7u32; 25]);
        if thread_index() == culprit {
            mem::forget(values);
        }
    }

    fn overrun_in(culprit: usize) {
        let mut bytes = black_box(Vec::<u8>::with_capacity(16));
        if thread_index() == culprit {
            // SAFETY: the byte is in the red zone that `Checked` has behind the block.
            unsafe { black_box(bytes.as_mut_ptr()).add(16).write_volatile(1) };
        }
    }

    fn count_refusals(refusals: Slice<AtomicU32>) {
        let is_refused = black_box(&mut Vec::<u8>::new()).try_reserve(100).is_err();
        refusals[0].fetch_add(is_refused.into(), Ordering::Relaxed);
    }

    fn panic_in(culprit: usize) {
        let name = format!("number {}", thread_index());
        assert!(thread_index() != culprit, "{name} gives up");
    }

    fn log_once() {
        if thread_index() == 3 {
            let own = black_box(String::from("the kernel's"));
            unrouted(move || LOG.lock().unwrap().push(format!("{own} text")));
        }
    }
}

fn heap<C: Creation>() -> Allocator<C, HostPool>
where
    HostPool: CompatibleWith<C>,
{
    Allocator::new(HostPool::default(), 16 << 20).unwrap()
}

fn run<C: Creation>(
    heap: &Allocator<C, impl CompatibleWith<C>>,
    grid: Grid,
    kernel: impl Kernel,
) -> Result<(), Error> {
    // SAFETY: the heaps and the buffers are the CPU's.
    unsafe { Cpu::default().run(heap, grid, kernel) }
}

#[test]
fn checked_finds_a_vector_that_a_kernel_leaks() {
    let heap = heap::<Checked<Scatter>>();
    run(&heap, Grid::of(2048), leak_in(usize::MAX)).unwrap();
    assert_eq!(heap.leaks().unwrap(), []);
    run(&heap, Grid::of(2048), leak_in(1500)).unwrap();
    assert_eq!(Vec::from_iter(heap.leaks().unwrap().iter().map(|block| block.len())), [100]);
}

#[test]
fn checked_names_a_fault_by_the_thread_of_the_kernel() {
    let mut heap = heap::<Checked<Scatter>>();
    run(&heap, Grid::of(2048), overrun_in(1500)).unwrap();
    let faults = heap.faults().unwrap();
    assert_eq!(
        Vec::from_iter(faults.iter().map(|fault| (fault.kind, fault.thread))),
        [(FaultKind::Overflow, Some(1500))]
    );
}

#[test]
fn failing_refuses_the_vectors_of_a_kernel() {
    let mut heap = heap::<Failing<Scatter>>();
    heap.inject(Failure::Every(4)).unwrap();
    let mut refusals = Cpu::default().zeroed::<u32>(1).unwrap();
    run(&heap, Grid::of(2048), count_refusals(refusals.atomics())).unwrap();
    assert_eq!(refusals.download().unwrap(), [512]);
}

#[test]
fn a_panic_names_its_thread_and_leaves_nothing_in_the_heap() {
    let heap = heap::<Checked<Scatter>>();
    let error = run(&heap, Grid::of(2048), panic_in(700)).unwrap_err();
    assert_eq!(heap.leaks().unwrap(), []);
    drop(heap);
    assert_eq!(error.to_string(), "thread 700 of a kernel panicked: number 700 gives up");
}

#[test]
fn what_host_code_allocates_in_a_kernel_outlives_the_heap() {
    let heap = heap::<Checked<Scatter>>();
    run(&heap, Grid::of(256), log_once()).unwrap();
    assert_eq!(heap.leaks().unwrap(), []);
    drop(heap);
    assert_eq!(mem::take(&mut *LOG.lock().unwrap()), ["the kernel's text"]);
}

#[test]
fn a_grid_or_a_buffer_that_no_gpu_could_have_is_an_error() {
    let grids = [
        Grid::in_blocks_of(0, 9),
        Grid::in_blocks_of(1025, 9),
        Grid::new(0, [1; 3]),
        Grid::new(1 << 31, [1; 3]),
        Grid::new(1, [1, 1, 65]),
        Grid::new(1, [u32::MAX; 3]),
    ];
    for grid in grids {
        assert!(
            matches!(run(&heap::<Scatter>(), grid, leak_in(0)), Err(Error::BadGrid(bad)) if bad == grid)
        );
    }
    assert!(matches!(Cpu::default().zeroed::<u64>(1 << 61), Err(Error::NoRoom { .. })));
}
