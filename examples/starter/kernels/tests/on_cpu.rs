//! `cargo test -p starter-kernels` runs the kernel on CPU threads, and needs no GPU and no CUDA.

use starter_kernels::sum_divisors;
use warpheap::{Allocator, Checked, HostPool, Scatter};
use warpheap_launch::{Buffer, Cpu, Error, Grid, Machine, Router};

// Sends the kernel's `Vec` to the heap under test.
#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

#[test]
fn the_sums_are_right_and_the_heap_is_used_rightly() -> Result<(), Error> {
    let mut allocator = Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 8 << 20)?;
    let cpu = Cpu::default();
    let mut sums = cpu.zeroed::<u32>(1000)?;
    // SAFETY: the heap and the buffer are the CPU's.
    unsafe { cpu.run(&allocator, Grid::of(1000), sum_divisors(sums.atomics())) }?;

    assert_eq!(sums.download()?[..7], [0, 1, 3, 4, 7, 6, 12]);
    assert_eq!(allocator.leaks()?, []);
    assert_eq!(allocator.faults()?, []);
    Ok(())
}
