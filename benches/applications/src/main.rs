//! Measures `Scatter` on CPU threads, beside the best-fit yardstick.

use anyhow::{Result, ensure};
use clap::Parser;
use warpheap::Scatter;
use warpheap_bench_applications::{Outcome, names, on_best_fit, on_cpu_threads};

/// Runs workloads on Scatter with CPU threads, and on a serial best fit. Needs no GPU.
#[derive(Parser)]
struct Options {
    /// Workloads such as `fill-1040`, `fill-8-4096@32` (on 32 MiB), or groups such as `steady`.
    #[arg(default_values = ["survivors", "mixed-fills"])]
    workloads: Vec<String>,

    /// Leave out the best fit, which is the slower of the two.
    #[arg(long)]
    no_yardstick: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let filters = options.workloads.iter();
    let mut has_overlaps = false;
    for name in filters.flat_map(|filter| names::group(filter).unwrap_or_else(|| vec![filter])) {
        let scatter = on_cpu_threads::<Scatter>(name)?;
        has_overlaps |= scatter.overlaps > 0;
        let mut line = format!("{name:38} scatter {}", describe(scatter));
        if !options.no_yardstick {
            line += &format!(" | best fit {}", describe(on_best_fit(name)?));
        }
        println!("{line}");
    }
    ensure!(!has_overlaps, "Scatter handed out overlapping blocks");
    Ok(())
}

fn describe(Outcome { figure, nulls, overlaps, is_valid }: Outcome) -> String {
    let verdict = if is_valid { "" } else { " invalid" };
    format!("{figure:>17}  nulls {nulls:<7} overlaps {overlaps}{verdict}")
}
