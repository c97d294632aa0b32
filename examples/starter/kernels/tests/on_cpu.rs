//! `cargo test -p starter-kernels` runs the kernel on CPU threads, and needs no GPU and no CUDA.

use starter_kernels::list_divisors;
use warpheap::{Allocator, Checked, HostPool, Scatter};
use warpheap_launch::{Cpu, Error, Grid, Machine, Router, Rows};

// Sends the kernel's `Vec` to the heap under test.
#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

#[test]
fn the_divisors_are_right_and_the_heap_is_used_rightly() -> Result<(), Error> {
    let mut allocator = Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 8 << 20)?;
    let cpu = Cpu::default();
    let mut rows = Rows::new(&cpu, &allocator, 1000)?;
    // SAFETY: the heap and the rows are the CPU's.
    unsafe { cpu.run(&allocator, Grid::of(1000), list_divisors(rows.writer())) }?;

    assert_eq!(rows.collect()?.row(6), Some(&[1, 2, 3, 6][..]));
    drop(rows);
    assert_eq!(allocator.leaks()?, []);
    assert_eq!(allocator.faults()?, []);
    Ok(())
}
