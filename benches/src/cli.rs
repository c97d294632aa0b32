//! The command line.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};

use crate::cell::Modules;
use crate::row::{self, Row};
use crate::subject::Subject;
use crate::worker::Worker;
use crate::workload::{self, Workload};
use crate::{charts, summary, supervisor};

/// Measures device-side allocators, and writes a CSV table and SVG charts.
#[derive(Parser)]
struct Options {
    /// Workloads such as `churn` or `fill-8-4096@32` (on 32 MiB), families such as `fixed`, or
    /// groups such as `survivors`. Default: all.
    workloads: Vec<String>,

    /// Measure only these: scatter, bump, driver_malloc; not by default scatter_named, counted, checked, elastic, elastic_grown.
    #[arg(long, short, value_delimiter = ',', value_name = "NAME")]
    allocator: Vec<String>,

    /// Give up on a cell this long after its heap is ready.
    #[arg(long, default_value = "7", value_name = "SECONDS", value_parser = seconds)]
    time_limit: Duration,

    /// Add the rows of a CSV file, from the CUDA C++ harness or an earlier run.
    #[arg(long, value_name = "FILE")]
    merge: Vec<PathBuf>,

    /// Measure nothing: only merge and draw. Needs no GPU.
    #[arg(long, requires = "merge")]
    no_run: bool,

    /// The folder for the results.
    #[arg(long, default_value = "target/bench", value_name = "DIR")]
    out: PathBuf,

    /// Measure in this process and print bare CSV rows, as a profiler needs.
    #[arg(long)]
    worker: bool,

    /// Measure in this process, which is quicker, and print a short line for each row. No files.
    #[arg(long, conflicts_with = "merge")]
    brief: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!(seconds > 0.0 && seconds <= 86_400.0, "must be above 0 and at most a day");
    Ok(Duration::from_secs_f64(seconds))
}

/// Runs the harness on `subjects`, as the command line says.
///
/// The program is started again for each cell, and must then make this same call.
pub fn main(subjects: &[Subject]) -> Result<()> {
    let options = Options::parse();
    let cells = select_cells(&options, subjects)?;
    if options.worker || options.brief {
        let _keeps_cuda_up = cust::quick_init();
        let (limit, is_brief) = (options.time_limit, options.brief);
        let mut worker = Worker { limit, is_brief, modules: Modules::default() };
        return cells.iter().try_for_each(|(subject, workload)| worker.work(subject, workload));
    }

    let merged: Vec<_> = options.merge.iter().map(|path| row::read(path)).collect::<Result<_>>()?;
    let out = &options.out;
    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let measured = if options.no_run { Vec::new() } else { measure(&cells, &options)? };
    let invalid = measured.iter().any(|row| row.overlaps.is_some_and(|overlaps| overlaps > 0.0));
    let rows = [measured, merged.concat()].concat();
    save(&rows, out)?;
    charts::draw_all(&rows, out)?;
    print!("{}", summary::table(&rows));
    println!("\nWrote results.csv and the charts to {}", out.display());
    ensure!(!invalid, "an allocator handed out overlapping blocks");
    Ok(())
}

fn select_cells(options: &Options, subjects: &[Subject]) -> Result<Vec<(Subject, Workload)>> {
    let names: Vec<_> = subjects.iter().map(|subject| subject.name).collect();
    if let Some(unknown) = options.allocator.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("no allocator is named {unknown:?}; there are {}", names.join(", "));
    }
    let filters = if options.workloads.is_empty() {
        workload::standard_names()
    } else {
        options.workloads.clone()
    };
    let workloads =
        filters.iter().map(|filter| workload::select(filter)).collect::<Result<Vec<_>>>()?.concat();
    let wanted = |subject: &&Subject| {
        (options.allocator.is_empty() && subject.runs_by_default)
            || options.allocator.iter().any(|name| name == subject.name)
    };
    let cells_of = |subject: &Subject| {
        workloads.iter().map(|workload| (*subject, workload.clone())).collect::<Vec<_>>()
    };
    Ok(subjects.iter().filter(wanted).flat_map(cells_of).collect())
}

fn measure(cells: &[(Subject, Workload)], options: &Options) -> Result<Vec<Row>> {
    let machine = describe_machine().context("the benchmarks need an NVIDIA GPU")?;
    println!("{machine}");
    fs::write(options.out.join("machine.txt"), machine + "\n")?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {msg}")?;
    let progress = ProgressBar::new(cells.len() as u64).with_style(style);
    let mut rows = Vec::new();
    for (subject, workload) in cells {
        progress.set_message(format!("{} {}", subject.name, workload.name));
        rows.extend(supervisor::run_isolated(subject, workload, options.time_limit)?);
        // An interrupted run keeps what it has measured.
        save(&rows, &options.out)?;
        progress.inc(1);
    }
    progress.finish_and_clear();
    Ok(rows)
}

fn save(rows: &[Row], folder: &Path) -> Result<()> {
    let path = folder.join("results.csv");
    row::write(
        rows,
        File::create(&path).with_context(|| format!("cannot write {}", path.display()))?,
    )
}

fn describe_machine() -> Result<String> {
    cust::init(cust::CudaFlags::empty())?;
    let (card, cuda) = (cust::device::Device::get_device(0)?.name()?, cust::CudaApiVersion::get()?);
    // The CUDA API does not tell the driver's own version.
    let query = Command::new("nvidia-smi")
        .args(["--query-gpu=driver_version", "--format=csv,noheader"])
        .output();
    let versions = query
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let driver = versions.lines().next().unwrap_or("unknown");
    Ok(format!("{card}, driver {driver}, CUDA {}.{}", cuda.major(), cuda.minor()))
}
