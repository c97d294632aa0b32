//! `warpheap::device` and the panic handler on a GPU.

mod device_cases;

use cust::context::{CurrentContext, ResourceLimit};
use device_cases::{heap, run};
use warpheap::{Allocator, Error, HostPool, Scatter};
use warpheap_cuda::CudaMalloc as Reserve;
use warpheap_device_kernels::atomics::make_every_call;
use warpheap_device_kernels::boxes::{self, fail_after_a_refusal};
use warpheap_device_kernels::panics::{READ_LINE, panic_twice, read_own_item};
use warpheap_device_kernels::stack::{self, Aligned};
use warpheap_launch::{Buffer, Cpu, Gpu, Grid, Kernel, Machine};
use warpheap_tests::{MIB, OnGpu, in_a_child_process};

const THREADS: u32 = 1 << 19;

fn machine() -> Gpu {
    Gpu::load(OnGpu::DEVICE_MODULE).unwrap()
}

fn reserve() -> Reserve {
    Reserve::on_device(0)
}

/// The heap's account of a kernel that must fail.
fn failure(gpu: &Gpu, threads: u32, kernel: impl Kernel) -> Error {
    // SAFETY: the module and the heap are new.
    match unsafe { gpu.run(&heap(MIB), Grid::of(threads), kernel) } {
        Err(warpheap_launch::Error::Heap(error)) => error,
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_call_returns_what_that_of_core_does_on_a_cpu() {
    let (gpu, cpu, grid) = (machine(), Cpu::default(), Grid::of(2560));
    let (mut narrow, mut wide) =
        (gpu.zeroed::<u32>(2560).unwrap(), gpu.zeroed::<u64>(2560).unwrap());
    run(&gpu, &heap(MIB), grid, make_every_call(narrow.atomics(), wide.atomics()));

    let pool = Allocator::<Scatter, _>::new(HostPool::default(), 0).unwrap();
    let mut expected = (cpu.zeroed::<u32>(2560).unwrap(), cpu.zeroed::<u64>(2560).unwrap());
    let kernel = make_every_call(expected.0.atomics(), expected.1.atomics());
    // SAFETY: the buffers are the CPU's.
    unsafe { cpu.launch(pool.handle(), grid, kernel) }.unwrap();
    assert_eq!(narrow.download().unwrap(), [33; 2560]);
    assert_eq!(wide.download().unwrap(), expected.1.download().unwrap());
}

/// With the panic handler in a kernel, ptxas cannot tell the driver how much stack it needs.
#[test]
fn a_kernel_with_a_large_frame_has_the_stack_that_the_heap_needs() {
    in_a_child_process(|| {
        let gpu = machine();
        let mut intact = gpu.zeroed::<u32>(1).unwrap();
        run(
            &gpu,
            &heap(256 * MIB),
            Grid::of(1024),
            boxes::allocate_beside_a_large_frame(intact.atomics()),
        );
        assert_eq!(intact.download().unwrap(), [1024]);
    });
}

fn overflow(is_large: bool) {
    in_a_child_process(|| {
        let gpu = Gpu::load(OnGpu::DEVICE_MODULE_WITHOUT_ALLOCATOR).unwrap();
        let mut total = gpu.zeroed::<u32>(1).unwrap();
        let error =
            failure(&gpu, 1 << 20, stack::recurse(777_777, 1 << 20, is_large, total.atomics()));
        assert!(matches!(error, Error::StackOverflow { thread: 777_777, .. }), "{error}");
    });
}

#[test]
fn the_thread_that_runs_out_of_stack_is_named() {
    overflow(false);
}

#[test]
fn so_is_one_whose_frame_ends_far_beyond_the_stack() {
    overflow(true);
}

#[test]
fn a_limit_that_the_program_has_raised_is_used_and_an_overrun_of_it_is_told() {
    in_a_child_process(|| {
        let (gpu, heap) = (machine(), heap(MIB));
        let mut total = gpu.zeroed::<u32>(1).unwrap();
        CurrentContext::set_resource_limit(ResourceLimit::StackSize, 64 << 10).unwrap();
        run(&gpu, &heap, Grid::of(256), stack::recurse(0, 20, true, total.atomics()));
        assert_eq!(total.download().unwrap(), [20 + 255]);
        let error = failure(&gpu, 256, stack::recurse(5, 30, true, total.atomics()));
        assert!(matches!(error, Error::StackOverflow { thread: 5, .. }), "{error}");
    });
}

#[test]
fn a_bad_pointer_is_not_blamed_on_the_stack_or_on_the_call_that_hears_of_it() {
    in_a_child_process(|| {
        let error = failure(&machine(), 1 << 20, stack::stray(std::ptr::dangling_mut()));
        assert!(
            error.to_string().starts_with("a kernel failed with CUDA_ERROR_ILLEGAL_ADDRESS"),
            "{error}"
        );
    });
}

#[test]
fn a_highly_aligned_argument_arrives_whole_and_aligned() {
    let gpu = machine();
    let mut total = gpu.zeroed::<u32>(1).unwrap();
    run(
        &gpu,
        &heap(MIB),
        Grid::of(1),
        stack::add_aligned(1, Aligned([20, 300, 4000]), total.atomics()),
    );
    assert_eq!(total.download().unwrap(), [4321]);
}

#[test]
fn a_panic_says_where_and_why_also_without_a_global_allocator() {
    in_a_child_process(|| {
        let gpu = Gpu::load(OnGpu::DEVICE_MODULE_WITHOUT_ALLOCATOR).unwrap();
        let items = gpu.zeroed(1023).unwrap();
        let error = failure(&gpu, 1024, read_own_item(items.slice()));
        let Error::Panicked { file, line, thread, message, .. } = error else { panic!("{error}") };
        assert!(file.ends_with("device/src/panics.rs"), "{file}");
        assert_eq!((line, thread), (READ_LINE, 1023));
        assert_eq!(message, "index out of bounds: the len is 1023 but the index is 1023");
    });
}

#[test]
fn of_a_million_panics_one_is_told_whole() {
    in_a_child_process(|| {
        let gpu = machine();
        let error = failure(&gpu, 1 << 20, read_own_item(gpu.zeroed(0).unwrap().slice()));
        let Error::Panicked { thread, message, .. } = error else { panic!("{error}") };
        assert_eq!(message, format!("index out of bounds: the len is 0 but the index is {thread}"));
    });
}

#[test]
fn a_panic_inside_a_panic_ends_the_kernel_and_says_where_the_first_was() {
    in_a_child_process(|| {
        let error = failure(&machine(), 256, panic_twice());
        assert!(
            matches!(&error, Error::Panicked { file, .. } if file.ends_with("panics.rs")),
            "{error}"
        );
    });
}

#[test]
fn a_refused_vector_is_the_heap_running_out() {
    in_a_child_process(|| {
        let error = failure(&machine(), 256, boxes::reserve(3 * MIB));
        assert!(matches!(error, Error::Exhausted { size, .. } if size == 3 * MIB), "{error}");
    });
}

#[test]
fn a_panic_is_not_blamed_on_a_refusal_that_the_same_launch_handled() {
    in_a_child_process(|| {
        let error = failure(&machine(), 256, fail_after_a_refusal(3 * MIB));
        let is_told =
            matches!(&error, Error::Panicked { thread: 5, message, .. } if message == "no luck");
        assert!(is_told, "{error}");
    });
}

#[test]
fn a_module_that_was_never_bound_says_so() {
    let printed = in_a_child_process(|| {
        let (gpu, heap) = (machine(), heap(MIB));
        // SAFETY: the kernel has no pointers.
        unsafe { gpu.launch(heap.handle(), Grid::of(256), boxes::reserve(48)) }.unwrap();
        let error = heap.synchronize().unwrap_err().to_string();
        assert!(error.contains("never bound with `bind_global`"), "{error}");
    });
    let Some(printed) = printed else { return };
    assert!(printed.contains("a panic in a module that was never bound"), "{printed}");
    assert!(printed.contains("memory allocation of 48 bytes failed"), "{printed}");
}
