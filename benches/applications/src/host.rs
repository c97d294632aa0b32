//! The stages that need no GPU.

use std::cell::Cell;
use std::time::Instant;

use anyhow::{Context, Result};
use warpheap::policy::{Creation, Pool};
use warpheap::{Allocator, HostPool};
use warpheap_bench_kernels::applications::{Block, Ledger, Malloc, OnHeap, Program, Totals};
use warpheap_launch::{Cpu, Grid, Machine};

use crate::best_fit::BestFit;
use crate::{Application, Outcome, Stage, measure, names};

/// Runs the workload of this name on CPU threads, with a policy in a [`HostPool`].
pub fn on_cpu_threads<C: Creation<Memory = Pool>>(name: &str) -> Result<Outcome> {
    run(name, |bytes| {
        Ok(Threads(Cpu::default(), Allocator::<C, _>::new(HostPool::default(), bytes)?))
    })
}

/// Runs the workload of this name on one thread, with a best fit that merges neighbouring holes,
/// rounds sizes to 16 bytes and keeps no metadata in the heap.
pub fn on_best_fit(name: &str) -> Result<Outcome> {
    run(name, |bytes| BestFit::new(bytes).map(Serial))
}

fn run<R: Runner>(name: &str, create: impl FnOnce(usize) -> Result<R>) -> Result<Outcome> {
    let (application, heap_bytes) = parse(name)?;
    let blocks = vec![Cell::default(); application.entries(heap_bytes)];
    let stage =
        &mut Host { runner: create(heap_bytes)?, heap_bytes, blocks, totals: Cell::default() };
    // SAFETY: the stage is new, and made for this parsed workload.
    unsafe { measure(stage, application) }
}

/// `fill-S`, which the GPU's harness defines, is `fill-S-S` here, on the same heap of 2 GiB.
fn parse(name: &str) -> Result<(Application, usize)> {
    let (bare, heap_bytes) = names::split_heap(name)?;
    let parsed = match bare.strip_prefix("fill-").filter(|size| !size.contains('-')) {
        Some(size) => {
            let mib = heap_bytes.map_or(2048, |bytes| bytes >> 20);
            names::parse(&format!("fill-{size}-{size}@{mib}"))?
        }
        None => names::parse(name)?,
    };
    parsed.with_context(|| format!("no workload for a CPU is named {name:?}; {}", names::help()))
}

/// An allocator, and the threads that use it.
trait Runner {
    /// # Safety
    ///
    /// As for [`Stage::launch`].
    unsafe fn run(&self, grid: Grid, program: impl Program) -> Result<()>;
}

struct Threads<C: Creation<Memory = Pool>>(Cpu, Allocator<C, HostPool>);

impl<C: Creation<Memory = Pool>> Runner for Threads<C> {
    unsafe fn run(&self, grid: Grid, program: impl Program) -> Result<()> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.0.launch(self.1.handle(), grid, OnHeap(program)) }?)
    }
}

struct Serial<M>(M);

impl<M: Malloc> Runner for Serial<M> {
    unsafe fn run(&self, grid: Grid, program: impl Program) -> Result<()> {
        for thread in (0..grid.threads() as u32).filter(|&thread| program.includes(thread)) {
            // SAFETY: the caller's promise.
            unsafe { program.run(&self.0, thread) };
        }
        Ok(())
    }
}

struct Host<R> {
    runner: R,
    heap_bytes: usize,
    blocks: Vec<Cell<Block>>,
    totals: Cell<Totals>,
}

impl<R: Runner> Stage for Host<R> {
    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn ledger(&self) -> Ledger {
        Ledger { blocks: self.blocks.as_ptr().cast_mut().cast(), totals: self.totals.as_ptr() }
    }

    unsafe fn launch(&self, grid: Grid, program: impl Program) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.runner.run(grid, program) }
    }

    fn time(&mut self, launch: impl FnOnce(&Self) -> Result<()>) -> Result<f64> {
        let start = Instant::now();
        launch(self).map(|()| start.elapsed().as_secs_f64() * 1e6)
    }

    fn totals(&mut self) -> Result<Totals> {
        Ok(self.totals.get())
    }
}

#[cfg(test)]
mod tests {
    use std::ptr::NonNull;

    use super::*;

    /// Hands every hundredth block out twice, and forgets the contents of one that it resizes.
    struct Careless {
        inner: BestFit,
        requests: Cell<u32>,
        last: Cell<Option<NonNull<u8>>>,
    }

    impl Malloc for Careless {
        fn malloc(&self, bytes: usize) -> Option<NonNull<u8>> {
            if self.requests.replace(self.requests.get() + 1) % 100 != 99 {
                self.last.set(self.inner.malloc(bytes));
            }
            self.last.get()
        }

        unsafe fn free(&self, _: NonNull<u8>) {}

        unsafe fn realloc(&self, _: NonNull<u8>, _: u32, wanted: u32) -> Option<NonNull<u8>> {
            // SAFETY: the block is new, and has that many bytes.
            self.malloc(wanted as usize)
                .inspect(|block| unsafe { block.write_bytes(0xff, wanted as usize) })
        }
    }

    #[test]
    fn blocks_that_lose_their_contents_make_a_workload_invalid() {
        for name in [
            "wave-1024-64-64-2@1",
            "churn-128-64-64-1@1",
            "gaps-64-64@1",
            "fill-64@1",
            "shift-64-64-50-64-64@1",
            "steady-64-64-10@1",
            "slowest-100-64-64-10@1",
            "holes-64-64-50-100-64-64@1",
            "extend-64-64@1",
            "solo-64-64@1",
            "apart-128-64-64@1",
            "tight-64-10-1024@1",
            "after-64-64-50-128@1",
            "turnover-64-64-1@1",
            "temps-64-64-1-128@1",
            "refuse-64-64-1@1",
            "starve-64-64-10@1",
            "newroom-64-64-10@1",
        ] {
            let outcome = run(name, |bytes| {
                // Half, so that the blocks that count twice do not overrun the heap.
                let inner = BestFit::new(bytes / 2)?;
                Ok(Serial(Careless { inner, requests: Cell::new(0), last: Cell::new(None) }))
            });
            let outcome = outcome.unwrap();
            assert!(outcome.overlaps > 0 && !outcome.is_valid, "{name}: {outcome:?}");
        }
    }

    #[test]
    fn more_bytes_than_the_heap_has_are_an_overrun() {
        let outcome = run("fill-64@1", |bytes| BestFit::new(2 * bytes).map(Serial));
        assert_eq!(outcome.unwrap_err().to_string(), "overrun");
    }
}
