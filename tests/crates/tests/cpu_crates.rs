//! What the comparison with a GPU rests on: a program's digest follows from its seed, and from nothing else.

use std::collections::BTreeSet;

use warpheap::{Allocator, Checked, HostPool, Scatter};
use warpheap_crate_kernels::{Trial, for_each_program, programs};
use warpheap_launch::{Buffer, Cpu, Grid, Machine, Router};

#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

const SEEDS: u64 = 64;

macro_rules! test {
    ($name:ident, $feature:literal, $seeds:expr) => {
        #[test]
        fn $name() {
            let mut heap =
                Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 64 << 20).unwrap();
            let cpu = Cpu::default();
            let mut digests = cpu.zeroed::<u64>(SEEDS as usize).unwrap();
            let kernel = warpheap_crate_kernels::$name(0, digests.atomics());
            // SAFETY: the heap and the buffer are the CPU's.
            unsafe { cpu.run(&heap, Grid::of(SEEDS as u32), kernel) }.unwrap();
            let expected =
                Vec::from_iter((0..SEEDS).map(|it| Trial::digest(it, programs::$name::run)));
            assert_eq!(digests.download().unwrap(), expected);
            assert!(BTreeSet::from_iter(expected).len() > 56, "the input hardly matters");
            let findings = heap.findings().unwrap();
            assert!(findings.is_clean(), "{findings}");
        }
    };
}
for_each_program!(test);
