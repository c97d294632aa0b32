//! The GPU as a stage for the workloads that are shaped like applications.

use anyhow::Result;
use warpheap_bench_applications::{Application, Figure, Stage};
use warpheap_bench_kernels::applications::{Block, Ledger, OnHeap, Program, Totals};
use warpheap_launch::Grid;

use crate::cell::Cell;

pub fn slots(application: Application, heap_bytes: usize) -> usize {
    application.entries(heap_bytes) * size_of::<Block>() / size_of::<u64>()
}

/// Takes a new cell with that many [`slots`].
pub fn measure(cell: &mut Cell, application: Application) -> Result<()> {
    cell.phase = "run";
    // SAFETY: the cell is new, and was opened for this workload, which was parsed from a name.
    let outcome = unsafe { warpheap_bench_applications::measure(cell, application) }?;
    // Reports kernels that were built for another policy, and so did nothing.
    cell.end_round()?;
    let row = &mut cell.row;
    (row.nulls, row.overlaps) = (Some(outcome.nulls as f64), Some(outcome.overlaps as f64));
    match outcome.figure {
        Figure::Microseconds(time) => row.figure_us = Some(time),
        Figure::PercentLive(percent) => row.utilisation = Some(percent / 100.0),
        Figure::PercentRefused(percent) => row.refused_percent = Some(percent),
    }
    if !outcome.is_valid {
        row.status = "invalid".into();
    }
    Ok(())
}

impl Stage for Cell {
    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }

    fn ledger(&self) -> Ledger {
        self.ledger()
    }

    fn prepare<Allocates: Program, Frees: Program>(&mut self) -> Result<()> {
        self.row.alloc_regs = Some(self.registers::<OnHeap<Allocates>>()?);
        self.row.free_regs = None;
        if Frees::NAME != Allocates::NAME {
            self.row.free_regs = Some(self.registers::<OnHeap<Frees>>()?);
        }
        Ok(())
    }

    unsafe fn launch(&self, grid: Grid, program: impl Program) -> Result<()> {
        self.launch(grid, OnHeap(program))
    }

    fn time(&mut self, launch: impl FnOnce(&Self) -> Result<()>) -> Result<f64> {
        self.time("run", launch)
    }

    fn totals(&mut self) -> Result<Totals> {
        self.totals()
    }

    fn end_round(&mut self) -> Result<()> {
        self.end_round()
    }
}
