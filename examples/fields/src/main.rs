//! Takes one field out of each line of JSON in a kernel, and times that beside all CPU cores.

mod lines;

use std::io::{self, BufWriter, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use lines::Lines;
use rayon::prelude::*;
use warpheap::policy::Pool;
use warpheap::reserve::{CompatibleWith, ElasticReserve};
use warpheap::{Allocator, HostPool, Scatter};
use warpheap_fields_kernels::{field, take_fields};
use warpheap_launch::{Buffer, Cpu, Grid, Lists, Machine, Router, Rows};

/// Prints one field of each line of JSON, or null if the line has none.
#[derive(Parser)]
#[command(name = "fields")]
struct Options {
    /// A file with one JSON value a line.
    file: PathBuf,

    /// The field's name.
    key: String,

    /// Run the kernel on CPU threads.
    #[arg(long)]
    cpu: bool,

    /// Do it so many times, and give the times of the first round and of the median one.
    #[arg(long, default_value = "1")]
    rounds: NonZero<usize>,
}

#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

fn main() -> Result<()> {
    let options = Options::parse();
    let lines = Lines::read(&options.file)
        .with_context(|| format!("cannot read {}", options.file.display()))?;
    #[cfg(feature = "cuda")]
    if !options.cpu {
        let gpu = warpheap_launch::Gpu::load(include_bytes!(concat!(env!("OUT_DIR"), "/kernels")))?;
        // SAFETY: the heap and the kernel are on the first device.
        return unsafe { run(&gpu, warpheap_cuda::CudaVirtual::on_device(0), &lines, &options) };
    }
    if !options.cpu {
        eprintln!("No GPU: running the same kernel on CPU threads.");
    }
    // SAFETY: CPU threads can reach a host pool.
    unsafe { run(&Cpu::default(), HostPool::default(), &lines, &options) }
}

/// The whole job, from the host's memory and back. It gives the fields, and a mark for each bad line.
///
/// # Safety
///
/// The heap is in the machine's memory.
unsafe fn in_a_kernel(
    machine: &impl Machine,
    allocator: &Allocator<Scatter, impl CompatibleWith<Scatter>>,
    lines: &Lines,
    key: &[u8],
) -> Result<(Lists<u8>, Vec<u8>)> {
    let (text, spans) = (machine.upload(&lines.text)?, machine.upload(&lines.spans)?);
    let (key, count) = (machine.upload(key)?, spans.length());
    let mut fields = Rows::new(machine, allocator, count)?;
    let mut bad_lines = machine.zeroed(count)?;
    let kernel = take_fields(
        text.slice(),
        spans.slice(),
        key.slice(),
        fields.writer(),
        bad_lines.per_thread(),
    );
    // SAFETY: the caller's promise.
    unsafe { machine.run(allocator, Grid::of(count.try_into()?), kernel) }?;
    Ok((fields.collect()?, bad_lines.download()?))
}

/// # Safety
///
/// The machine's kernels can reach the reserve's memory.
unsafe fn run(
    machine: &impl Machine,
    reserve: impl ElasticReserve<Memory = Pool>,
    lines: &Lines,
    options: &Options,
) -> Result<()> {
    let (allocator, key) = (Allocator::<Scatter, _>::elastic(reserve)?, options.key.as_bytes());
    // SAFETY: the caller's promise.
    let job = || unsafe { in_a_kernel(machine, &allocator, lines, key) };
    let (fields, bad_lines) = timed(&machine.describe()?, options.rounds, job)?;
    let cores = format!("{} CPU cores, without warpheap", rayon::current_num_threads());
    let expected: Vec<_> = timed(&cores, options.rounds, || {
        let take = |index| field(lines.get(index), key).map(|value| value.map(Vec::from));
        Ok((0..lines.spans.len()).into_par_iter().map(take).collect())
    })?;

    let mut output = BufWriter::new(io::stdout().lock());
    for (index, expected) in expected.iter().enumerate() {
        let (value, number) = (fields.row(index), lines.numbers[index]);
        match (expected, bad_lines[index]) {
            (Ok(expected), 0) if expected.as_deref() == value => {
                output.write_all(value.unwrap_or(b"null"))?;
                output.write_all(b"\n")?;
            }
            (Err(error), 1) => {
                // serde_json counts lines within the one that it was given.
                let cause = error.to_string().replace(" at line 1 column ", " at column ");
                eprintln!("line {number} is not JSON: {cause}");
            }
            _ => anyhow::bail!("the kernel and the CPU disagree on line {number}"),
        }
    }
    output.flush()?;
    let bad = bad_lines.iter().filter(|&&is_bad| is_bad != 0).count();
    ensure!(bad == 0, "{bad} of {} lines were left out", bad_lines.len());
    Ok(())
}

/// The result of the last round.
fn timed<T>(name: &str, rounds: NonZero<usize>, job: impl Fn() -> Result<T>) -> Result<T> {
    let mut times = Vec::new();
    loop {
        let start = Instant::now();
        let result = job()?;
        times.push(start.elapsed());
        if times.len() == rounds.get() {
            let first = times[0];
            times.sort();
            eprintln!(
                "{name}: {first:.1?} at first, and a median of {:.1?}",
                times[times.len() / 2]
            );
            return Ok(result);
        }
    }
}
