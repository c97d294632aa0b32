//! The command line.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use clap::builder::ArgPredicate;
use indicatif::{ProgressBar, ProgressStyle};

use crate::cell::Modules;
use crate::row::{self, Row};
use crate::subject::Subject;
use crate::worker::Worker;
use crate::workload::{self, Workload};
use crate::{charts, summary, supervisor, targets};

/// Measures device-side allocators, and writes a CSV table and SVG charts.
#[derive(Parser)]
struct Options {
    /// Workloads such as `churn` or `fill-8-4096@32` (on 32 MiB), families such as `fixed`, or
    /// groups such as `survivors`. Default: all.
    workloads: Vec<String>,

    /// Measure only these: scatter, bump, driver_malloc; not by default scatter_named, counted, checked, elastic, elastic_grown.
    #[arg(long, short, value_delimiter = ',', value_name = "NAME")]
    allocator: Vec<String>,

    /// Add an allocator in CUDA C++: a shared library that was built from benches/cuda/library.cu.
    #[arg(long, value_name = "FILE")]
    library: Vec<PathBuf>,

    /// Measure the rows of this CSV file in this process, and fail if any misses its target. The
    /// workloads above then name its groups or rows, and the default allocator is the first.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["merge", "worker"])]
    targets: Option<PathBuf>,

    /// Give up on a cell this long after its heap is ready.
    #[arg(long, default_value = "7", value_name = "SECONDS", value_parser = seconds)]
    #[arg(default_value_if("targets", ArgPredicate::IsPresent, "30"))]
    time_limit: Duration,

    /// Add the rows of a CSV file, from an earlier run.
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
    let subjects = select_subjects(&options, subjects)?;
    let (limit, is_brief) = (options.time_limit, !options.worker);
    let mut worker = Worker { limit, is_brief, modules: Modules::default() };
    if let Some(file) = &options.targets {
        let targets = targets::read(file, &options.workloads)?;
        let count = if options.allocator.is_empty() { 1 } else { usize::MAX };
        return check_targets(&mut worker, subjects.iter().take(count), &targets);
    }
    let cells = select_cells(&options, &subjects)?;
    if options.worker || options.brief {
        let _keeps_cuda_up = cust::quick_init();
        return cells.iter().try_for_each(|(subject, it)| worker.work(subject, it).map(drop));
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

/// The libraries come first.
fn select_subjects(options: &Options, own: &[Subject]) -> Result<Vec<Subject>> {
    let libraries = options.library.iter().map(|path| Subject::library(path));
    let mut subjects: Vec<_> =
        libraries.chain(own.iter().copied().map(Ok)).collect::<Result<_>>()?;
    let names: Vec<_> = subjects.iter().map(|subject| subject.name).collect();
    ensure!(
        summary::distinct(names.iter().copied()) == names,
        "two allocators share a name: {names:?}"
    );
    if let Some(unknown) = options.allocator.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("no allocator is named {unknown:?}; there are {}", names.join(", "));
    }
    subjects.retain(|subject| {
        (options.allocator.is_empty() && subject.runs_by_default)
            || options.allocator.iter().any(|name| name == subject.name)
    });
    Ok(subjects)
}

fn select_cells(options: &Options, subjects: &[Subject]) -> Result<Vec<(Subject, Workload)>> {
    let filters = if options.workloads.is_empty() {
        workload::standard_names()
    } else {
        options.workloads.clone()
    };
    let workloads =
        filters.iter().map(|filter| workload::select(filter)).collect::<Result<Vec<_>>>()?.concat();
    let cells_of = |&subject: &Subject| workloads.iter().map(move |it| (subject, it.clone()));
    Ok(subjects.iter().flat_map(cells_of).collect())
}

fn check_targets<'a>(
    worker: &mut Worker,
    subjects: impl Iterator<Item = &'a Subject>,
    targets: &[targets::Target],
) -> Result<()> {
    let _keeps_cuda_up = cust::quick_init().context("the benchmarks need an NVIDIA GPU")?;
    let (mut count, mut misses) = (0, Vec::new());
    for subject in subjects {
        for target in targets {
            let row = worker.work(subject, &target.workload)?;
            misses.extend(
                target.miss(&row).map(|how| format!("{} {}: {how}", row.allocator, row.workload)),
            );
            count += 1;
        }
    }
    ensure!(
        misses.is_empty(),
        "{} of {count} targets are missed:\n{}",
        misses.len(),
        misses.join("\n")
    );
    println!("All {count} targets are met.");
    Ok(())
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
        rows.extend(supervisor::run_isolated(
            subject,
            workload,
            options.time_limit,
            &options.library,
        )?);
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
