//! The launches that make up each workload.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use warpheap_bench_kernels::applications::{
    Apart, AskOnce, Brief, Check, Churn, Clocked, Drain, Extend, Grow, Ledger, Lists, OpenGap,
    Program, Replace, Take, Thin,
};
use warpheap_launch::Grid;

use crate::application::{BLOCK_THREADS, MANY_THREADS};
use crate::{Application, Figure, Outcome, Sizes, Stage, Trial};

const CHURN_STEPS: u32 = 32;
const WARM_ROUNDS: usize = 5;
/// No round starts once the earlier ones have taken this long.
const ROUND_BUDGET_MICROSECONDS: f64 = 300_000.0;
const TEMPORARIES: Sizes = Sizes { low: 16, high: 512 };
const SOLO_STEPS: u32 = 1000;
const SLOWEST_LAUNCHES: u32 = 300;
/// No launch of `slowest` starts later than this.
const SLOWEST_BUDGET: Duration = Duration::from_secs(2);

/// Runs a workload.
///
/// # Safety
///
/// The stage is unused, and its ledger has as many entries as [`Application::entries`] asks for.
/// The application came from [`names::parse`](crate::names::parse).
pub unsafe fn measure(stage: &mut impl Stage, application: Application) -> Result<Outcome> {
    let mut run = Run { ledger: stage.ledger(), stage, kept_entries: 0, nulls_in_set_up: 0 };
    let figure = run.figure(application)?;
    launch(run.stage, run.kept_entries, Check { ledger: run.ledger, count: run.kept_entries })?;
    let totals = run.stage.totals()?;
    let (nulls, overlaps) = (totals.nulls - run.nulls_in_set_up, totals.overlaps);
    let is_valid = overlaps == 0 && (nulls == 0 || application.allows_refusals());
    Ok(Outcome { figure, nulls, overlaps, is_valid })
}

/// Fewer threads than a block are launched as they are.
fn launch(stage: &impl Stage, threads: u32, program: impl Program) -> Result<()> {
    let grid = Grid::in_blocks_of(threads.clamp(1, BLOCK_THREADS), threads);
    // SAFETY: the promise of `measure`'s caller. The workloads stay within the entries that they
    // ask for, and write a drained entry before they read it again.
    unsafe { stage.launch(grid, program) }
}

struct Run<'a, S> {
    stage: &'a mut S,
    ledger: Ledger,
    /// The entries, from the first on, whose blocks outlive a round.
    kept_entries: u32,
    nulls_in_set_up: u64,
}

impl<S: Stage> Run<'_, S> {
    fn figure(&mut self, application: Application) -> Result<Figure> {
        let ledger = self.ledger;
        self.stage.prepare::<Take, Drain>()?;
        match application {
            Application::Wave { blocks, sizes, every } => {
                let take = Take { every, ..self.next_blocks(blocks, sizes) };
                self.time_and_empty(|stage| {
                    launch(stage, blocks * every, take)?;
                    launch(stage, blocks, Drain(ledger))
                })
            }
            Application::Churn { threads, sizes, every } => {
                self.time_churn(threads * every, Churn { every, ..self.churn(sizes) })
            }
            Application::Solo { sizes } => {
                let time = self.time_churn(1, Churn { steps: SOLO_STEPS, ..self.churn(sizes) })?;
                Ok(time.scaled(1.0 / f64::from(SOLO_STEPS)))
            }
            Application::Apart { threads, sizes } => {
                self.time_churn(threads, Apart(self.churn(sizes)))
            }
            Application::Tight { bytes, percent, threads } => {
                let count = Sizes::only(bytes).blocks_in(self.stage.heap_bytes(), percent) as u32;
                launch(self.stage, count, self.next_blocks(count, Sizes::only(bytes)))?;
                self.kept_entries = count;
                let churn = self.churn(Sizes { low: 16, high: 1024 });
                self.time_churn(
                    threads,
                    Brief(Churn { steps: (1u32 << 20).div_ceil(threads), ..churn }),
                )
            }
            Application::After { first, keep_percent, threads } => {
                self.leave_survivors(first, keep_percent)?;
                self.nulls_in_set_up = self.stage.totals()?.nulls;
                self.time_churn(threads, self.churn(TEMPORARIES))
            }
            Application::Lists { node_bytes, most_nodes } => {
                self.stage.prepare::<Lists, Lists>()?;
                let quadrupled_lengths = Sizes { low: 4, high: 4 * most_nodes }.spread();
                let lists = Lists { ledger, quadrupled_lengths, node_bytes };
                self.time_and_empty(|stage| launch(stage, MANY_THREADS, lists))
            }
            Application::Grow { most_bytes } => {
                self.stage.prepare::<Grow, Drain>()?;
                let needs = Sizes { low: 16, high: most_bytes }.spread();
                self.time_and_empty(|stage| {
                    launch(stage, MANY_THREADS, Grow { ledger, needs })?;
                    launch(stage, MANY_THREADS, Drain(ledger))
                })
            }
            Application::Gaps { bytes, asked } => self.gaps(bytes, asked),
            Application::Fill { sizes } => self.fill(sizes),
            Application::Shift { first, keep_percent, then } => {
                self.leave_survivors(first, keep_percent)?;
                self.fill(then)
            }
            Application::Aged { sizes, percent, launches, then } => {
                let next = self.age(sizes, percent, launches)?;
                self.try_aged(next, percent, then)
            }
            Application::Holes { first, keep_percent, requests, then } => {
                self.leave_survivors(first, keep_percent)?;
                self.first_wave(requests, then)
            }
            Application::Single { bytes } => self.single(bytes),
            Application::Extend { bytes, more } => self.extend(bytes, more),
        }
    }

    fn next_blocks(&self, count: u32, sizes: Sizes) -> Take {
        let (ledger, first) = (self.ledger, self.kept_entries);
        Take { ledger, sizes: sizes.spread(), first, count, every: 1, counts_live: false }
    }

    fn churn(&self, sizes: Sizes) -> Churn {
        Churn { ledger: self.ledger, sizes: sizes.spread(), steps: CHURN_STEPS, every: 1 }
    }

    fn time_churn<P: Program>(&mut self, threads: u32, churn: P) -> Result<Figure> {
        self.stage.prepare::<P, P>()?;
        self.time_and_empty(|stage| launch(stage, threads, churn))
    }

    /// Times rounds that free all they allocate.
    fn time_and_empty(&mut self, round: impl Fn(&S) -> Result<()>) -> Result<Figure> {
        warm_median(|_| {
            let time = self.stage.time(&round)?;
            if self.kept_entries == 0 {
                self.stage.end_round()?;
            }
            Ok(time)
        })
    }

    fn fill(&mut self, sizes: Sizes) -> Result<Figure> {
        let heap_bytes = self.stage.heap_bytes();
        let count = sizes.blocks_in(heap_bytes, 1) as u32;
        let end = self.kept_entries + sizes.most_in_a_fill(heap_bytes) as u32;
        let earlier_nulls = self.stage.totals()?.nulls;
        loop {
            ensure!(self.kept_entries + count <= end, "overrun");
            launch(
                self.stage,
                count,
                Take { counts_live: true, ..self.next_blocks(count, sizes) },
            )?;
            self.kept_entries += count;
            let totals = self.stage.totals()?;
            ensure!(totals.live_bytes <= heap_bytes as u64, "overrun");
            if totals.nulls > earlier_nulls {
                let share = totals.live_bytes as f64 / heap_bytes as f64;
                return Ok(Figure::PercentLive(100.0 * share));
            }
        }
    }

    fn leave_survivors(&mut self, sizes: Sizes, keep_percent: u32) -> Result<()> {
        self.fill(sizes)?;
        let count = self.kept_entries;
        launch(self.stage, count, Thin { ledger: self.ledger, count, keep_percent })
    }

    fn gaps(&mut self, bytes: u32, asked: u32) -> Result<Figure> {
        self.stage.prepare::<Take, OpenGap>()?;
        self.leave_survivors(Sizes::only(bytes), 0)?;
        let (ledger, count) = (self.ledger, self.kept_entries);
        let request = self.next_blocks(1, Sizes::only(asked));
        self.kept_entries += 1;
        warm_median(|round| {
            self.stage.time(|stage| {
                launch(stage, 1, request)?;
                launch(stage, 1, OpenGap { ledger, count, round })?;
                launch(stage, 1, request)
            })
        })
    }

    /// Not repeated, since a second wave would find the holes ready for it.
    fn first_wave(&mut self, requests: u32, sizes: Sizes) -> Result<Figure> {
        self.nulls_in_set_up = self.stage.totals()?.nulls;
        let take = self.next_blocks(requests, sizes);
        self.kept_entries += requests;
        self.stage.time(|stage| launch(stage, requests, take)).map(Figure::Microseconds)
    }

    /// Returns the launch that would come next.
    fn age(&mut self, sizes: Sizes, percent: u32, launches: u32) -> Result<Replace> {
        self.stage.prepare::<Replace, Replace>()?;
        let count = sizes.blocks_in(self.stage.heap_bytes(), percent) as u32;
        let all = Replace { ledger: self.ledger, sizes: sizes.spread(), count, round: 0 };
        self.kept_entries = count;
        (0..=launches).try_for_each(|round| launch(self.stage, count, Replace { round, ..all }))?;
        Ok(Replace { round: launches + 1, ..all })
    }

    fn try_aged(&mut self, next: Replace, percent: u32, trial: Trial) -> Result<Figure> {
        let (heap_bytes, count) = (self.stage.heap_bytes(), next.count);
        let later = |rounds: u32| Replace { round: next.round + rounds, ..next };
        match trial {
            Trial::Refusals => {
                let requests = f64::from(count) * (1.0 + f64::from(next.round - 1) / 4.0);
                Ok(Figure::PercentRefused(100.0 * self.stage.totals()?.nulls as f64 / requests))
            }
            Trial::Turnover => {
                let round = |round| self.stage.time(|stage| launch(stage, count, later(round)));
                Ok(warm_median(round)?.scaled(4e6 / f64::from(count)))
            }
            Trial::Temporaries { threads } => self.time_churn(threads, self.churn(TEMPORARIES)),
            Trial::Refuse => {
                let bytes = heap_bytes / 100 * (100 - percent as usize);
                for round in 0..3 {
                    launch(self.stage, 1, AskOnce { ledger: self.ledger, bytes })?;
                    launch(self.stage, count, later(round))?;
                }
                self.slowest()
            }
            Trial::Slowest { threads } => {
                let (threads, start) = (threads.min(count), Instant::now());
                for round in (0..SLOWEST_LAUNCHES).take_while(|_| start.elapsed() < SLOWEST_BUDGET)
                {
                    let once = Clocked { blocks: later(round), threads, nanoseconds: 0 };
                    launch(self.stage, threads, once)?;
                    self.stage.totals()?;
                }
                self.slowest()
            }
            Trial::Starve => {
                let (blocks, threads) = (Replace { round: 0, ..next }, count.min(1 << 16));
                launch(self.stage, threads, Clocked { blocks, threads, nanoseconds: 100_000_000 })?;
                self.slowest()
            }
            Trial::Room => self.fill(Sizes::very_large(heap_bytes)),
        }
    }

    fn slowest(&mut self) -> Result<Figure> {
        Ok(Figure::Microseconds(self.stage.totals()?.slowest_nanoseconds as f64 / 1e3))
    }

    fn single(&mut self, bytes: u32) -> Result<Figure> {
        let take = self.next_blocks(1, Sizes::only(bytes));
        warm_median(|_| {
            let time = self.stage.time(|stage| launch(stage, 1, take))?;
            self.free_the_only_block().map(|()| time)
        })
    }

    fn extend(&mut self, bytes: u32, more: u32) -> Result<Figure> {
        self.stage.prepare::<Extend, Drain>()?;
        let (ledger, take) = (self.ledger, self.next_blocks(1, Sizes::only(bytes)));
        warm_median(|_| {
            launch(self.stage, 1, take)?;
            let time = self.stage.time(|stage| launch(stage, 1, Extend { ledger, more }))?;
            self.free_the_only_block().map(|()| time)
        })
    }

    fn free_the_only_block(&mut self) -> Result<()> {
        launch(self.stage, 1, Drain(self.ledger))?;
        self.stage.end_round()
    }
}

/// The upper median of the rounds after the first, or the first if it used up the budget.
fn warm_median(mut round: impl FnMut(u32) -> Result<f64>) -> Result<Figure> {
    let mut times = Vec::new();
    while times.len() <= WARM_ROUNDS && times.iter().sum::<f64>() < ROUND_BUDGET_MICROSECONDS {
        times.push(round(times.len() as u32)?);
    }
    if times.len() > 1 {
        times.remove(0);
    }
    times.sort_by(f64::total_cmp);
    Ok(Figure::Microseconds(times[times.len() / 2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cold_round_counts_only_if_no_other_fits_the_budget() {
        let median = |times: &[f64]| warm_median(|round| Ok(times[round as usize])).unwrap();
        assert_eq!(median(&[90.0, 5.0, 1.0, 4.0, 2.0, 3.0]), Figure::Microseconds(3.0));
        assert_eq!(median(&[2e5, 4e4, 7e4]), Figure::Microseconds(7e4));
        assert_eq!(median(&[4e5]), Figure::Microseconds(4e5));
    }
}
