//! Each test has a process of its own, so that it has only the stack that its own module asks for.
//!
//! `WARPHEAP_FIRST_SEED` gives the programs other inputs.

use std::env;
use std::time::Instant;

use warpheap::{Allocator, Error, HostPool, Scatter};
use warpheap_crate_kernels::programs::json::parse_nested;
use warpheap_crate_kernels::{for_each_program, owners};
use warpheap_cuda::CudaMalloc;
use warpheap_launch::{Buffer, Cpu, Gpu, Grid, Machine};
use warpheap_tests::in_a_child_process;

macro_rules! module {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

fn heap() -> Allocator<Scatter, CudaMalloc> {
    Allocator::new(CudaMalloc::on_device(0), 8 << 30).unwrap()
}

fn timed<R>(what: &str, work: impl FnOnce() -> R) -> R {
    let (start, result) = (Instant::now(), work());
    // Past the test harness, to the parent process.
    let line = format!(" {what} {:.1} ms;", start.elapsed().as_secs_f64() * 1e3);
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
    result
}

macro_rules! test {
    ($name:ident, $feature:literal, $seeds:expr) => {
        #[test]
        fn $name() {
            let times = in_a_child_process(|| {
                let first = env::var("WARPHEAP_FIRST_SEED").map_or(0, |it| it.parse().unwrap());
                let (heap, cpu, grid) = (heap(), Cpu::default(), Grid::of($seeds));
                let gpu = timed("load", || Gpu::load(module!($feature)).unwrap());
                let (mut found, mut expected) =
                    (gpu.zeroed::<u64>($seeds).unwrap(), cpu.zeroed::<u64>($seeds).unwrap());
                let unused = Allocator::<Scatter, _>::new(HostPool::default(), 0).unwrap();
                // SAFETY: each machine has its own buffer. The CPU's blocks come from the system.
                unsafe {
                    let kernel = warpheap_crate_kernels::$name(first, expected.atomics());
                    timed("CPU", || cpu.launch(unused.handle(), grid, kernel).unwrap());
                    for what in ["first launch", "second"] {
                        found.clear().unwrap();
                        let kernel = warpheap_crate_kernels::$name(first, found.atomics());
                        timed(what, || gpu.run(&heap, grid, kernel).unwrap());
                        assert_equal(
                            first,
                            found.download().unwrap(),
                            expected.download().unwrap(),
                        );
                    }
                }
                assert_eq!(heap.audit().unwrap().blocks(), 0);
            });
            times.inspect(|times| println!("{} for {} seeds:{times}", $feature, $seeds));
        }
    };
}
for_each_program!(test);

fn assert_equal(first_seed: u64, found: Vec<u64>, expected: Vec<u64>) {
    let pairs = (first_seed..).zip(found.into_iter().zip(expected));
    let wrong = Vec::from_iter(pairs.filter(|(_, (gpu, cpu))| gpu != cpu).map(|(seed, _)| seed));
    assert!(
        wrong.is_empty(),
        "{} seeds differ, such as {:?}",
        wrong.len(),
        &wrong[..wrong.len().min(20)]
    );
}

fn parse(gpu: &Gpu, depth: usize) -> Result<(), warpheap_launch::Error> {
    let mut depths = gpu.zeroed::<u32>(4096)?;
    // SAFETY: the heap and the buffer are the GPU's.
    unsafe { gpu.run(&heap(), Grid::of(4096), parse_nested(depth, depths.atomics())) }?;
    assert_eq!(depths.download()?, [depth as u32; 4096]);
    Ok(())
}

#[test]
fn a_recursion_that_is_too_deep_is_an_error_that_names_the_setting() {
    let told = in_a_child_process(|| {
        let gpu = Gpu::load(module!("json")).unwrap();
        let (depth, error) = (1..=120).find_map(|it| Some((it, parse(&gpu, it).err()?))).unwrap();
        assert!(depth > 12, "the default stack ends at a depth of {depth}");
        assert!(
            matches!(error, warpheap_launch::Error::Heap(Error::StackOverflow { .. })),
            "{error}"
        );
        assert!(error.to_string().contains("`Kernels::spare_stack`"), "{error}");
        timed(&format!("at a depth of {depth}: {error};"), || ());
    });
    told.inspect(|told| println!("{told}"));
}

#[test]
fn the_setting_makes_room_for_it() {
    in_a_child_process(|| parse(&Gpu::load(module!("deep_json")).unwrap(), 48).unwrap());
}

#[test]
fn the_last_owner_of_an_arc_sees_what_all_the_others_wrote() {
    const ARCS: u32 = 1 << 15;
    const OWNERS: u32 = 8;
    in_a_child_process(|| {
        let (gpu, heap) = (Gpu::load(module!("sharing")).unwrap(), heap());
        let (places, complete) = (gpu.zeroed(ARCS as usize).unwrap(), gpu.zeroed(1).unwrap());
        for round in 1..=100 {
            // SAFETY: the heap and the buffers are the GPU's, and each owner has a thread.
            unsafe {
                let share = owners::share(places.slice(), OWNERS as usize, complete.pointer());
                gpu.run(&heap, Grid::of(ARCS), share).unwrap();
                gpu.run(&heap, Grid::of(ARCS * OWNERS), owners::let_go(places.slice())).unwrap();
            }
            assert_eq!(complete.download().unwrap(), [round * ARCS]);
        }
        assert_eq!(heap.audit().unwrap().blocks(), 0);
    });
}
