//! Workloads that are timed: one cold round, then the median of several warm ones.

use std::marker::PhantomData;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use warpheap_bench_kernels::{
    Access, Churn, Fixed, Floor, Frames, Large, Mixed, Pattern, Shuffled, Sparse,
};
use warpheap_launch::{Buffer, Grid, Machine};

use crate::capacity::{FRAME_BYTES, fill, fill_slots};
use crate::cell::{Cell, Modules, grid};
use crate::subject::Subject;
use crate::workload::{Kind, Shape, THREADS, Timed, Workload};

const WARM_ROUNDS: usize = 11;
/// No warm round but the first is started that would end later than this.
const ROUND_BUDGET: Duration = Duration::from_secs(2);

/// The microseconds of a round's allocating kernel, and of its freeing one if it has one.
type Times = (f64, Option<f64>);
type Round = Box<dyn FnMut(&mut Cell) -> Result<Times>>;

pub fn slots(timed: Timed, heap_bytes: usize) -> usize {
    match timed {
        Timed::Waves { count, .. } | Timed::Floor { count, .. } => count as usize,
        Timed::Churn => 1,
        Timed::Crowded { .. } => fill_slots(heap_bytes, FRAME_BYTES),
        Timed::Access { .. } => THREADS as usize,
    }
}

pub fn measure(cell: &mut Cell, timed: Timed) -> Result<()> {
    let mut round = prepare(cell, timed)?;
    let (mut allocations, mut frees) = (Vec::new(), Vec::new());
    let start = Instant::now();
    let (cold_alloc, cold_free) = round(cell)?;
    (cell.row.cold_alloc_us, cell.row.cold_free_us) = (Some(cold_alloc), cold_free);

    let mut last_round = start.elapsed();
    while allocations.len() < WARM_ROUNDS {
        let first = allocations.is_empty();
        if last_round
            > if first { cell.time_left() } else { ROUND_BUDGET.saturating_sub(start.elapsed()) }
        {
            break;
        }
        let began = Instant::now();
        let (allocation, free) = round(cell)?;
        last_round = began.elapsed();
        allocations.push(allocation);
        frees.extend(free);
        let row = &mut cell.row;
        (row.alloc_us, row.free_us) = (median(&mut allocations), median(&mut frees));
        (row.alloc_min_us, row.alloc_max_us) =
            (allocations.first().copied(), allocations.last().copied());
        row.warm_rounds = Some(allocations.len() as f64);
    }
    // Only a crowded heap may refuse.
    if cell.row.nulls != Some(0.0) && !matches!(timed, Timed::Crowded { .. }) {
        cell.row.status = "invalid".into();
    }
    Ok(())
}

/// Sorts the values too.
fn median(values: &mut [f64]) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

fn prepare(cell: &mut Cell, timed: Timed) -> Result<Round> {
    macro_rules! with_pattern {
        ($shape:expr, $prepare:ident $arguments:tt) => {
            match $shape {
                Shape::Fixed => $prepare::<Fixed> $arguments,
                Shape::Mixed => $prepare::<Mixed> $arguments,
                Shape::Shuffled => $prepare::<Shuffled> $arguments,
                Shape::Sparse => $prepare::<Sparse> $arguments,
                Shape::Large => $prepare::<Large> $arguments,
                Shape::Frames => $prepare::<Frames> $arguments,
            }
        };
    }
    match timed {
        Timed::Waves { shape, count, bytes } => with_pattern!(shape, waves(cell, count, bytes)),
        Timed::Floor { shape, count } => with_pattern!(shape, floor(cell, count)),
        Timed::Churn => churn(cell),
        Timed::Crowded { percent } => crowded(cell, percent),
        Timed::Access { plain_array } => access(cell, plain_array),
    }
}

fn waves<P: Pattern>(cell: &mut Cell, count: u32, bytes: u32) -> Result<Round> {
    cell.load::<P>()?;
    let wave = cell.wave(0, count, bytes);
    Ok(Box::new(move |cell| {
        let allocation = cell.time("alloc", |cell| cell.allocate::<P>(wave))?;
        let found = cell.stamp::<P>(wave)?;
        cell.count_nulls(found);
        let free = cell.time("free", |cell| cell.free::<P>(wave))?;
        cell.end_round()?;
        Ok((allocation, Some(free)))
    }))
}

fn floor<P: Pattern>(cell: &mut Cell, count: u32) -> Result<Round> {
    let wave = cell.wave(0, count, 0);
    let launch = move |cell: &Cell| cell.launch(grid::<P>(wave), Floor::<P>(wave, PhantomData));
    launch(cell)?;
    (cell.row.alloc_regs, cell.row.free_regs) = (None, None);
    Ok(Box::new(move |cell| Ok((cell.time("floor", launch)?, None))))
}

fn churn(cell: &mut Cell) -> Result<Round> {
    let mut round = churn_round::<512>(cell, 1 << 18, 64)?;
    Ok(Box::new(move |cell| {
        let times = round(cell)?;
        cell.end_round().map(|()| times)
    }))
}

fn churn_round<const MOST_BYTES: u32>(cell: &mut Cell, threads: u32, steps: u32) -> Result<Round> {
    let launch = move |cell: &Cell, steps| {
        cell.launch(Grid::of(threads), Churn::<MOST_BYTES> { faults: cell.faults(), steps })
    };
    launch(cell, 0)?;
    cell.row.alloc_regs = Some(cell.registers::<Churn<MOST_BYTES>>()?);
    cell.row.free_regs = None;
    Ok(Box::new(move |cell| {
        let time = cell.time("churn", |cell| launch(cell, steps))?;
        let found = cell.take_faults()?;
        cell.count_nulls(found);
        Ok((time, None))
    }))
}

/// Short-lived blocks in a heap that holds `percent` of the frames that it could.
fn crowded(cell: &mut Cell, percent: u32) -> Result<Round> {
    let row = cell.row.clone();
    let all = fill::<Fixed>(cell, 0, FRAME_BYTES, "fill")?;
    let capacity = all.count - cell.row.nulls.unwrap_or(0.0) as u32;
    cell.free::<Fixed>(all)?;
    cell.end_round()?;
    cell.row = crate::row::Row { overlaps: cell.row.overlaps, ..row };
    cell.allocate::<Fixed>(cell.wave(0, capacity * percent / 100, FRAME_BYTES))?;
    churn_round::<1024>(cell, THREADS, 1)
}

fn access(cell: &mut Cell, plain_array: bool) -> Result<Round> {
    let wave = cell.wave(0, THREADS, 64);
    let array = cell.gpu.zeroed::<u64>(8 * THREADS as usize)?;
    let addresses: Vec<_> =
        (0..u64::from(THREADS)).map(|block| array.pointer().addr() as u64 + 64 * block).collect();
    let addresses = cell.gpu.upload(&addresses)?;
    cell.allocate::<Fixed>(wave)?;
    let found = cell.stamp::<Fixed>(wave)?;
    ensure!(found.nulls == 0, "invalid");
    let mut round: Round = Box::new(move |cell| {
        let _keep_alive = &array;
        let slots = if plain_array { addresses.pointer() } else { wave.slots };
        let access = Access { slots, faults: cell.faults() };
        let time = cell.time("access", |cell| cell.launch(Grid::of(THREADS), access))?;
        cell.take_faults().map(|_| (time, None))
    });
    round(cell)?;
    Ok(round)
}

/// The rounds of a timed workload, one at a time, for a harness with statistics of its own.
pub struct Rounds {
    round: Round,
    cell: Cell,
}

impl Rounds {
    /// Sets up the heap for the workload of this name.
    pub fn open(subject: &Subject, workload: &str) -> Result<Self> {
        let workload: Workload = workload.parse()?;
        let Kind::Timed(timed) = workload.kind else {
            bail!("{} has no rounds that can run one at a time", workload.name)
        };
        let an_hour = Duration::from_secs(3600);
        let slots = slots(timed, workload.heap_bytes);
        let mut cell = Cell::open(subject, &workload, slots, an_hour, &mut Modules::default())?;
        Ok(Self { round: prepare(&mut cell, timed)?, cell })
    }

    /// Runs and verifies one round, and returns the time that the device spent in the allocator.
    pub fn run(&mut self) -> Result<Duration> {
        let (allocation, free) = (self.round)(&mut self.cell)?;
        let row = &self.cell.row;
        ensure!(
            [row.nulls, row.overlaps] == [Some(0.0); 2],
            "a request was refused or a block overwritten"
        );
        Ok(Duration::from_secs_f64((allocation + free.unwrap_or(0.0)) / 1e6))
    }
}
