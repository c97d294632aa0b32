//! Builds an undirected graph from inside kernels, counts its triangles, and deletes it.

mod edge_file;
mod edge_list;
mod job;

use std::fs;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum};
use warpheap::policy::{Audit, Creation, Pool, Survey};
use warpheap::reserve::{CompatibleWith, ElasticReserve};
use warpheap::{Allocator, Bump, Checked, HostPool, Scatter};
use warpheap_launch::{Cpu, Machine, Router};

use crate::edge_list::EdgeList;
use crate::job::Job;

/// Builds an undirected graph from inside kernels, counts its triangles, and deletes it.
#[derive(Parser)]
#[command(name = "graph")]
struct Options {
    /// An edge list: two vertex ids a line. Default: a generated graph.
    file: Option<PathBuf>,

    /// Run the kernels on CPU threads.
    #[arg(long)]
    cpu: bool,

    /// The creation policy.
    #[arg(long, default_value = "scatter")]
    allocator: Policy,

    /// Draw the heap as SVG once the graph is built.
    #[arg(long, value_name = "HEAP.svg")]
    map: Option<PathBuf>,

    /// Do it so many times on one heap, and give the times of the median round.
    #[arg(long, default_value = "1")]
    rounds: NonZero<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    Scatter,
    /// Scatter under the sanitizer.
    Checked,
    /// CUDA's built-in heap; needs a GPU.
    DriverMalloc,
    /// Never reuses memory, so it shows what reuse costs.
    Bump,
}

#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(map) = options.map.as_ref().filter(|map| map.is_file()) {
        let is_svg = map.extension().is_some_and(|extension| extension == "svg");
        ensure!(is_svg, "--map would overwrite {}, which is not an .svg file", map.display());
    }
    let list = match &options.file {
        Some(path) => {
            let cannot_read = || format!("cannot read {}", path.display());
            let bytes = fs::read(path).with_context(cannot_read)?;
            edge_file::parse(&bytes).with_context(cannot_read)?
        }
        None => EdgeList::skewed(200_000, 1_000_000),
    };
    #[cfg(feature = "cuda")]
    if !options.cpu {
        return on_gpu(&list, &options);
    }
    if !options.cpu {
        println!("No GPU: running the same kernels on CPU threads.");
    }
    // SAFETY: a host pool is within reach of CPU threads.
    unsafe { in_pool(&Cpu::default(), HostPool::default(), &list, &options) }
}

#[cfg(feature = "cuda")]
fn on_gpu(list: &EdgeList, options: &Options) -> Result<()> {
    use warpheap::DriverMalloc;
    use warpheap_cuda::{CudaSetLimits, CudaVirtual};
    use warpheap_launch::Gpu;

    macro_rules! load {
        ($variant:literal) => {
            Gpu::load(include_bytes!(concat!(env!("OUT_DIR"), "/", $variant)))?.variant($variant)
        };
    }
    // SAFETY: the heaps and the kernels are all on the first device.
    unsafe {
        match options.allocator {
            Policy::Scatter => in_pool(&load!("scatter"), CudaVirtual::on_device(0), list, options),
            Policy::Checked => in_pool(&load!("checked"), CudaVirtual::on_device(0), list, options),
            Policy::Bump => in_pool(&load!("bump"), CudaVirtual::on_device(0), list, options),
            Policy::DriverMalloc => {
                ensure!(options.map.is_none(), "the driver's heap cannot be drawn");
                let reserve = CudaSetLimits::on_device(0);
                let allocator = Allocator::<DriverMalloc, _>::new(reserve, ample_bytes(list))?;
                run(&load!("driver_malloc"), &allocator, list, options, || Ok(()), || Ok(()))
            }
        }
    }
}

/// For the heaps that cannot grow: room for half-empty arrays and the driver's bookkeeping.
fn ample_bytes(list: &EdgeList) -> usize {
    (32 << 20) + 192 * list.edges.len() + 256 * list.vertex_count() as usize
}

/// # Safety
///
/// The machine's kernels can reach the reserve's memory.
unsafe fn in_pool(
    machine: &impl Machine,
    reserve: impl ElasticReserve<Memory = Pool>,
    list: &EdgeList,
    options: &Options,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match options.allocator {
            Policy::Scatter => {
                inspected(machine, &Allocator::<Scatter, _>::elastic(reserve)?, list, options)
            }
            Policy::Checked => {
                let mut allocator = Allocator::<Checked<Scatter>, _>::elastic(reserve)?;
                inspected(machine, &allocator, list, options)?;
                let faults = allocator.faults()?;
                ensure!(faults.is_empty(), "the sanitizer found {}", faults[0]);
                println!("the sanitizer found nothing");
                Ok(())
            }
            Policy::Bump => {
                let bytes = ample_bytes(list).saturating_mul(options.rounds.get());
                let allocator = Allocator::<Bump, _>::new(reserve, bytes)?;
                run(machine, &allocator, list, options, || draw(&allocator, options), || Ok(()))
            }
            Policy::DriverMalloc => bail!("driver-malloc runs only on a GPU"),
        }
    }
}

/// [`run`] on a heap that the host can look into.
unsafe fn inspected<C: Audit + Survey>(
    machine: &impl Machine,
    allocator: &Allocator<C, impl CompatibleWith<C>>,
    list: &EdgeList,
    options: &Options,
) -> Result<()> {
    let audit = || {
        let blocks = allocator.audit()?.blocks();
        ensure!(blocks == 0, "the heap still holds {blocks} blocks");
        Ok(())
    };
    // SAFETY: the caller's promise.
    unsafe { run(machine, allocator, list, options, || draw(allocator, options), audit) }
}

fn draw<C: Survey>(
    allocator: &Allocator<C, impl CompatibleWith<C>>,
    options: &Options,
) -> Result<()> {
    let Some(path) = &options.map else { return Ok(()) };
    fs::write(path, allocator.map()?.to_string())
        .with_context(|| format!("cannot write {}", path.display()))
}

/// # Safety
///
/// The machine's kernels can reach the allocator's memory.
unsafe fn run<C: Creation>(
    machine: &impl Machine,
    allocator: &Allocator<C, impl CompatibleWith<C>>,
    list: &EdgeList,
    options: &Options,
    when_built: impl Fn() -> Result<()>,
    check_empty: impl FnOnce() -> Result<()>,
) -> Result<()> {
    println!("device {}", machine.describe()?);
    println!("{}", allocator.configuration());
    let round = |_| {
        // SAFETY: the caller's promise.
        let job = unsafe { Job::new(machine, allocator, list) }?;
        let build = job.build()?;
        when_built()?;
        Ok(([build, job.count_triangles()?, job.delete()?], job.totals()?))
    };
    let mut rounds = (0..options.rounds.get()).map(round).collect::<Result<Vec<_>>>()?;
    rounds.sort_by_key(|([build, count, delete], _)| *build + *count + *delete);
    let ([build, count, delete], totals) = rounds[rounds.len() / 2];
    println!("vertices {}", list.vertex_count());
    println!("edges {}", totals.edges);
    println!("triangles {}", totals.triangles);
    println!("times: build {build:.2?}, count {count:.2?}, delete {delete:.2?}");

    let (allocations, frees) = (totals.allocations, totals.frees);
    ensure!(allocations == frees, "{allocations} arrays were allocated, but {frees} freed");
    check_empty()?;
    println!("the heap ended empty: {allocations} arrays allocated and freed");
    Ok(())
}
