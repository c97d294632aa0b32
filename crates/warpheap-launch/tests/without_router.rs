//! A program that has forgotten its router must not be told that its kernels leak nothing.

use warpheap::{Allocator, Checked, HostPool, Scatter};
use warpheap_launch::{Cpu, Error, Grid, Machine, kernel};

kernel! {
    fn leak() {
        std::mem::forget(std::hint::black_box(Box::new(1)));
    }
}

#[test]
fn a_run_is_refused() {
    let heap = Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 1 << 20).unwrap();
    // SAFETY: the heap is the CPU's.
    let outcome = unsafe { Cpu::default().run(&heap, Grid::of(1), leak()) };
    assert!(matches!(outcome, Err(Error::NoRouter)));
}
