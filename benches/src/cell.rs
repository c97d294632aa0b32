//! One allocator on one workload: its heap, its launches and its clock.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::marker::PhantomData;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use cust::event::{Event, EventFlags, EventStatus};
use cust::memory::mem_get_info;
use warpheap_bench_kernels::applications::{Ledger, Totals};
use warpheap_bench_kernels::{Allocate, Faults, Free, Hold, Pattern, Stamp, Wave};
use warpheap_launch::{Buffer, Gpu, GpuBuffer, Grid, Kernel, Machine};

use crate::row::Row;
use crate::subject::{Source, Subject, TestedHeap};
use crate::workload::Workload;

const MIB: f64 = (1 << 20) as f64;

pub struct Cell {
    pub row: Row,
    pub gpu: Gpu,
    pub heap_bytes: usize,
    /// What is running, for the status of a row that is cut short.
    pub phase: &'static str,
    source: Source,
    heap: Box<dyn TestedHeap>,
    slots: GpuBuffer<u64>,
    faults: GpuBuffer<Faults>,
    totals: GpuBuffer<Totals>,
    free_bytes_when_ready: usize,
    deadline: Instant,
}

/// The cell ran out of time, and a kernel may still be running.
#[derive(Debug)]
pub struct Timeout;

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("timeout")
    }
}

impl std::error::Error for Timeout {}

/// The kernels of each allocator, which the cells of one process share.
#[derive(Default)]
pub struct Modules(HashMap<&'static str, Gpu>);

impl Modules {
    fn stream_for(&mut self, subject: &Subject) -> Result<Gpu> {
        let loaded = match self.0.entry(subject.variant) {
            Entry::Occupied(loaded) => loaded.into_mut(),
            Entry::Vacant(place) => {
                place.insert(Gpu::load(subject.module)?.variant(subject.variant))
            }
        };
        Ok(loaded.fork()?)
    }
}

impl Cell {
    pub fn open(
        subject: &Subject,
        workload: &Workload,
        slots: usize,
        limit: Duration,
        modules: &mut Modules,
    ) -> Result<Self> {
        let _context = cust::quick_init().context("no GPU could be opened")?;
        let mut row = Row::new(subject.name, &workload.name, "ok");
        let (free_before, start) = (mem_get_info()?.0, Instant::now());
        let heap = subject.create(workload.heap_bytes)?;
        row.init_ms = Some(start.elapsed().as_secs_f64() * 1e3);
        row.heap_mib = Some(workload.heap_bytes as f64 / MIB);
        let taken = free_before as f64 - mem_get_info()?.0 as f64;
        // The driver's own heap is not taken until a kernel needs it.
        row.extra_mib = Some(((taken - workload.heap_bytes as f64) / MIB).max(0.0));
        (row.nulls, row.overlaps) = (Some(0.0), Some(0.0));

        let gpu = modules.stream_for(subject)?;
        let (slots, faults, totals) = (gpu.zeroed(slots)?, gpu.zeroed(1)?, gpu.zeroed(1)?);
        let (heap_bytes, deadline) = (workload.heap_bytes, Instant::now() + limit);
        let mut cell = Self {
            row,
            gpu,
            heap_bytes,
            phase: "setup",
            source: subject.source,
            heap,
            slots,
            faults,
            totals,
            free_bytes_when_ready: 0,
            deadline,
        };
        cell.load::<warpheap_bench_kernels::Fixed>()?;
        cell.free_bytes_when_ready = mem_get_info()?.0;
        Ok(cell)
    }

    /// Runs both kernels with nothing to do, so that the cold round times a cold heap and not the
    /// loading of code.
    pub fn load<P: Pattern>(&mut self) -> Result<()> {
        let nothing = self.wave(0, 0, 0);
        self.time("setup", |cell| cell.allocate::<P>(nothing).and(cell.free::<P>(nothing)))?;
        self.row.alloc_regs = Some(self.registers::<Allocate<P>>()?);
        self.row.free_regs = Some(self.registers::<Free<P>>()?);
        Ok(())
    }

    /// `count` slots from slot `first` on.
    pub fn wave(&self, first: u32, count: u32, bytes: u32) -> Wave {
        assert!(
            first as usize + count as usize <= self.slots.length(),
            "the workload has too few slots"
        );
        Wave {
            slots: self.slots.pointer().wrapping_add(first as usize),
            count,
            bytes,
            first,
            round: 0,
        }
    }

    pub fn faults(&self) -> *mut Faults {
        self.faults.pointer()
    }

    /// The slots as a ledger's entries.
    pub fn ledger(&self) -> Ledger {
        Ledger { blocks: self.slots.pointer().cast(), totals: self.totals.pointer() }
    }

    pub fn totals(&mut self) -> Result<Totals> {
        self.wait_for(&Event::new(EventFlags::DISABLE_TIMING)?)?;
        Ok(self.totals.download()?[0])
    }

    pub fn launch<K: Kernel>(&self, grid: Grid, kernel: K) -> Result<()> {
        let heap = self.heap.handle_bits();
        // SAFETY: the workloads pass only this cell's buffers, and free each block once.
        unsafe {
            match self.source {
                Source::Library(it) if it.has::<K>() => {
                    it.launch(heap, grid, self.gpu.stream(), kernel)
                }
                _ => Ok(self.gpu.launch_with_bits(heap, grid, kernel)?),
            }
        }
    }

    /// It loads the kernel too.
    pub fn registers<K: Kernel>(&self) -> Result<f64> {
        Ok(f64::from(match self.source {
            Source::Library(library) => library.registers::<K>()?,
            Source::Policy(_) => self.gpu.registers::<K>()?,
        }))
    }

    pub fn allocate<P: Pattern>(&self, wave: Wave) -> Result<()> {
        self.launch(grid::<P>(wave), Allocate::<P>(wave, PhantomData))
    }

    pub fn free<P: Pattern>(&self, wave: Wave) -> Result<()> {
        self.launch(grid::<P>(wave), Free::<P>(wave, PhantomData))
    }

    /// The microseconds that the device spends on what `launch` queues.
    pub fn time(
        &mut self,
        phase: &'static str,
        launch: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<f64> {
        self.phase = phase;
        let (begin, end) = (Event::new(EventFlags::DEFAULT)?, Event::new(EventFlags::DEFAULT)?);
        self.launch(Grid::in_blocks_of(1, 1), Hold { cycles: 200_000 })?;
        begin.record(self.gpu.stream())?;
        launch(self)?;
        self.wait_for(&end)?;
        Ok(f64::from(end.elapsed_time_f32(&begin)?) * 1e3)
    }

    /// Fills each block with its number, then checks them all.
    pub fn stamp<P: Pattern>(&mut self, wave: Wave) -> Result<Faults> {
        let faults = std::ptr::null_mut();
        self.launch(Grid::of(Stamp::THREADS), Stamp { wave, faults, sizes: P::SIZES })?;
        self.check::<P>(wave)
    }

    /// Checks blocks that were stamped earlier.
    pub fn check<P: Pattern>(&mut self, wave: Wave) -> Result<Faults> {
        self.phase = "verify";
        self.launch(
            Grid::of(Stamp::THREADS),
            Stamp { wave, faults: self.faults(), sizes: P::SIZES },
        )?;
        self.take_faults()
    }

    /// What kernels have found since the last call. Overlaps also go into the row.
    pub fn take_faults(&mut self) -> Result<Faults> {
        self.wait_for(&Event::new(EventFlags::DISABLE_TIMING)?)?;
        let found = self.faults.download()?[0];
        self.faults.clear()?;
        add(&mut self.row.overlaps, found.overlaps);
        Ok(found)
    }

    pub fn count_nulls(&mut self, found: Faults) {
        add(&mut self.row.nulls, found.nulls);
    }

    pub fn end_round(&mut self) -> Result<()> {
        self.wait_for(&Event::new(EventFlags::DISABLE_TIMING)?)?;
        self.heap.end_round()
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Replaces the heap, which holds no block, with a fresh one, and starts the clock again.
    pub fn renew(&mut self, subject: &Subject, limit: Duration) -> Result<()> {
        self.end_round()?;
        self.heap = subject.create(self.heap_bytes)?;
        self.deadline = Instant::now() + limit;
        Ok(())
    }

    /// The row, with a status that says how the measurement ended.
    pub fn conclude(&self, outcome: &Result<()>) -> Row {
        let mut row = self.row.clone();
        match outcome {
            Err(error) => row.status = format!("{}:{}", error.root_cause(), self.phase),
            Ok(()) if row.overlaps != Some(0.0) => row.status = "invalid".into(),
            Ok(()) => {
                let grown = |(free, _)| (self.free_bytes_when_ready as f64 - free as f64) / MIB;
                row.grown_mib = mem_get_info().ok().map(grown);
            }
        }
        row
    }

    /// Records `event`, and polls it until the deadline.
    fn wait_for(&mut self, event: &Event) -> Result<()> {
        event.record(self.gpu.stream())?;
        let start = Instant::now();
        while event.query()? == EventStatus::NotReady {
            if self.time_left().is_zero() {
                self.row.stuck_s = Some(start.elapsed().as_secs_f64());
                return Err(Timeout.into());
            }
        }
        Ok(())
    }
}

pub fn grid<P: Pattern>(wave: Wave) -> Grid {
    Grid::in_blocks_of(P::BLOCK_THREADS, wave.count * P::THREADS_PER_SLOT)
}

fn add(column: &mut Option<f64>, amount: u64) {
    *column.get_or_insert(0.0) += amount as f64;
}
