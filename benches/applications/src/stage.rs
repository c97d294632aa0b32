//! What a workload needs of the place where it runs.

use anyhow::Result;
use warpheap_bench_kernels::applications::{Ledger, Program, Totals};
use warpheap_launch::Grid;

/// A new heap, a new ledger, and a way to run programs on them.
pub trait Stage {
    /// The size of the heap.
    fn heap_bytes(&self) -> usize;

    /// The ledger, for programs' arguments.
    fn ledger(&self) -> Ledger;

    /// Loads the workload's main programs before they are timed, and notes their registers.
    fn prepare<Allocates: Program, Frees: Program>(&mut self) -> Result<()> {
        Ok(())
    }

    /// Starts a program after those started before.
    ///
    /// # Safety
    ///
    /// The contract of [`Program::run`] holds on this stage until the program has finished.
    unsafe fn launch(&self, grid: Grid, program: impl Program) -> Result<()>;

    /// Waits for the programs that `launch` starts, and returns the microseconds that they took.
    fn time(&mut self, launch: impl FnOnce(&Self) -> Result<()>) -> Result<f64>;

    /// Waits for the programs that were started, and reads the counters.
    fn totals(&mut self) -> Result<Totals>;

    /// Called when no block is live, which is when an arena can be reset.
    fn end_round(&mut self) -> Result<()> {
        Ok(())
    }
}
