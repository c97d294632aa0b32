//! Each test has a process of its own, so that it has only the stack that its own module asks for.
//!
//! `WARPHEAP_FIRST_SEED` gives the programs other inputs.

use std::env;
use std::time::Instant;

use warpheap::{Allocator, Bump, DriverMalloc, Error, HostPool, Scatter};
use warpheap_crate_kernels::programs::json::parse_nested;
use warpheap_crate_kernels::{Trial, for_each_program, lines, owners};
use warpheap_cuda::{CudaMalloc, CudaSetLimits};
use warpheap_launch::{Buffer, Cpu, Gpu, Grid, Kernel, Machine};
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

/// A heap for the global allocator that a module was built with.
enum AnyHeap {
    Scatter(Allocator<Scatter, CudaMalloc>),
    Bump(Allocator<Bump, CudaMalloc>),
    Driver(Allocator<DriverMalloc, CudaSetLimits>),
}

impl AnyHeap {
    fn new(policy: &str) -> Self {
        match policy {
            "bump" => Self::Bump(Allocator::new(CudaMalloc::default(), 48 << 30).unwrap()),
            "driver_malloc" => {
                Self::Driver(Allocator::new(CudaSetLimits::default(), 8 << 30).unwrap())
            }
            _ => Self::Scatter(heap()),
        }
    }

    /// # Safety
    ///
    /// The kernel's buffers are the GPU's.
    unsafe fn run(&mut self, what: &str, gpu: &Gpu, grid: Grid, kernel: impl Kernel) {
        // SAFETY: the caller's promise.
        timed(what, || unsafe {
            match self {
                Self::Scatter(heap) => gpu.run(heap, grid, kernel),
                Self::Bump(heap) => gpu.run(heap, grid, kernel),
                Self::Driver(heap) => gpu.run(heap, grid, kernel),
            }
        })
        .unwrap();
        match self {
            Self::Scatter(heap) => assert_eq!(heap.audit().unwrap().blocks(), 0),
            Self::Bump(heap) => heap.reset().unwrap(),
            Self::Driver(_) => {}
        }
    }
}

/// Runs a kernel on CPU threads and twice on the GPU, and compares their digests. `$kernel` makes it for
/// the buffer `$digests`, and the machine's own `$input`.
macro_rules! compare {
    ($heap:ident, $gpu:ident, $count:expr, $inputs:expr, |$input:pat_param, $digests:ident| $kernel:expr) => {{
        let (cpu, grid, (on_cpu, on_gpu)) = (Cpu::default(), Grid::of($count as u32), $inputs);
        let unused = Allocator::<Scatter, _>::new(HostPool::default(), 0).unwrap();
        let ($input, mut $digests) = (on_cpu, cpu.zeroed::<u64>($count).unwrap());
        let kernel = $kernel;
        // SAFETY: the buffers are the CPU's. Its blocks come from the system.
        timed("CPU", || unsafe { cpu.launch(unused.handle(), grid, kernel) }.unwrap());
        let expected = $digests.download().unwrap();
        for what in ["first launch", "second"] {
            let ($input, mut $digests) = (on_gpu, $gpu.zeroed::<u64>($count).unwrap());
            let kernel = $kernel;
            // SAFETY: the buffers are the GPU's.
            unsafe { $heap.run(what, &$gpu, grid, kernel) };
            assert_equal(&$digests.download().unwrap(), &expected);
        }
    }};
}

macro_rules! test {
    ($name:ident, $feature:literal, $seeds:expr) => {
        #[test]
        fn $name() {
            let times = in_a_child_process(|| {
                let first = env::var("WARPHEAP_FIRST_SEED").map_or(0, |it| it.parse().unwrap());
                let mut heap = AnyHeap::new(option_env!("WARPHEAP_POLICY").unwrap_or_default());
                let gpu = timed("load", || Gpu::load(module!($feature)).unwrap());
                compare!(heap, gpu, $seeds, ((), ()), |(), digests| {
                    warpheap_crate_kernels::$name(first, digests.atomics())
                });
            });
            times.inspect(|times| println!("{} for {} seeds:{times}", $feature, $seeds));
        }
    };
}
for_each_program!(test);

/// Records of about 130 bytes. Nested ones have an array of up to four words, and an inner object.
fn json_lines(count: usize, is_nested: bool) -> (Vec<u8>, Vec<lines::Span>) {
    let (mut text, mut spans) = (String::new(), Vec::new());
    Trial::digest(0, |random| {
        for id in 0..count {
            let (tags, score, zip) = (random.usize(..5), random.u32(..1000), random.u32(..100_000));
            let mut word =
                |most| String::from_iter((0..random.usize(2..=most)).map(|_| random.lowercase()));
            let tags = Vec::from_iter((0..tags).map(|_| word(8)));
            let (start, name, city) = (text.len(), [word(9), word(12)].join(" "), word(12));
            let place = format!(r#""city":"{city}","zip":"{zip:05}""#);
            text += &format!(r#"{{"id":{id},"name":"{name}","score":{score}.5,"active":true,"#);
            text += &match is_nested {
                true => format!(r#""tags":{tags:?},"address":{{{place}}}}}"#),
                false => format!(r#""tags":"{}",{place}}}"#, tags.join(" ")),
            };
            spans.push([start, text.len()]);
        }
    });
    (text.into(), spans)
}

/// Prints the times of `json` on flat lines, and of `json`, `tree` and `table` on nested ones.
fn on_lines(policy: &str, module: &[u8], count: usize) {
    let times = in_a_child_process(|| {
        let (mut heap, gpu, cpu) =
            (AnyHeap::new(policy), Gpu::load(module).unwrap(), Cpu::default());
        for is_nested in [false, true] {
            let (text, spans) = json_lines(count, is_nested);
            let on_cpu = (cpu.upload(&text).unwrap(), cpu.upload(&spans).unwrap());
            let on_gpu = (gpu.upload(&text).unwrap(), gpu.upload(&spans).unwrap());
            let inputs =
                ((on_cpu.0.slice(), on_cpu.1.slice()), (on_gpu.0.slice(), on_gpu.1.slice()));
            compare!(heap, gpu, count, inputs, |it, digests| lines::json(
                it.0,
                it.1,
                digests.per_thread()
            ));
            if is_nested {
                compare!(heap, gpu, count, inputs, |it, digests| lines::tree(
                    it.0,
                    it.1,
                    digests.per_thread()
                ));
                compare!(heap, gpu, count, inputs, |it, digests| lines::table(
                    it.0,
                    it.1,
                    digests.per_thread()
                ));
            }
        }
    });
    times.inspect(|times| println!("{count} lines with {policy}:{times}"));
}

#[test]
fn lines_with_scatter() {
    on_lines("scatter", module!("lines_scatter"), 1 << 20);
}

#[test]
fn lines_with_scratch() {
    on_lines("scratch", module!("lines_scratch"), 1 << 20);
}

#[test]
fn lines_with_bump() {
    on_lines("bump", module!("lines_bump"), 1 << 20);
}

#[test]
fn lines_with_the_drivers_heap() {
    on_lines("driver_malloc", module!("lines_driver_malloc"), 1 << 16);
}

fn assert_equal(found: &[u64], expected: &[u64]) {
    let wrong =
        Vec::from_iter((0..expected.len()).filter(|thread| found[*thread] != expected[*thread]));
    assert!(
        wrong.is_empty(),
        "{} threads differ, such as {:?}",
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
    share_arcs(module!("sharing"));
}

#[test]
fn an_arc_from_scratch_outlives_its_thread_and_its_kernel() {
    share_arcs(module!("sharing_scratch"));
}

fn share_arcs(module: &[u8]) {
    const ARCS: u32 = 1 << 15;
    const OWNERS: u32 = 8;
    in_a_child_process(|| {
        let (gpu, heap) = (Gpu::load(module).unwrap(), heap());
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
