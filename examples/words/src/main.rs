//! Indexes the words of a text from inside a kernel, and times that.

mod index;

use std::fs;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use index::Text;
use warpheap::policy::Pool;
use warpheap::reserve::ElasticReserve;
use warpheap::{Allocator, Bump, HostPool, Scatter};
use warpheap_launch::{Cpu, Machine, Router};

/// Lists where each word of a text occurs, in a hash map that a kernel builds.
#[derive(Parser)]
#[command(name = "words")]
struct Options {
    /// A text in UTF-8.
    file: PathBuf,

    /// Run the kernels on CPU threads.
    #[arg(long)]
    cpu: bool,

    /// The creation policy.
    #[arg(long, default_value = "scatter")]
    allocator: Policy,

    /// Do it so many times on one heap, and give the times of the median round.
    #[arg(long, default_value = "1")]
    rounds: NonZero<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    Scatter,
    /// Never reuses memory, so it shows what reuse costs.
    Bump,
    /// CUDA's built-in heap; needs a GPU.
    DriverMalloc,
}

#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

fn main() -> Result<()> {
    let options = Options::parse();
    let text = fs::read_to_string(&options.file).map_err(Into::into).and_then(Text::new);
    let text = text.with_context(|| format!("cannot index {}", options.file.display()))?;
    #[cfg(feature = "cuda")]
    if !options.cpu {
        return on_gpu(&text, &options);
    }
    if !options.cpu {
        println!("No GPU: running the same kernels on CPU threads.");
    }
    // SAFETY: a host pool is within reach of CPU threads.
    unsafe { in_pool(&Cpu::default(), HostPool::default(), &text, &options) }
}

#[cfg(feature = "cuda")]
fn on_gpu(text: &Text, options: &Options) -> Result<()> {
    use warpheap::DriverMalloc;
    use warpheap_cuda::{CudaSetLimits, CudaVirtual};

    let gpu = warpheap_launch::Gpu::load(match options.allocator {
        Policy::Scatter => include_bytes!(concat!(env!("OUT_DIR"), "/scatter")).as_slice(),
        Policy::Bump => include_bytes!(concat!(env!("OUT_DIR"), "/bump")),
        Policy::DriverMalloc => include_bytes!(concat!(env!("OUT_DIR"), "/driver_malloc")),
    })?;
    // SAFETY: the heaps and the kernels are all on the first device.
    unsafe {
        let Policy::DriverMalloc = options.allocator else {
            return in_pool(&gpu, CudaVirtual::on_device(0), text, options);
        };
        let allocator =
            Allocator::<DriverMalloc, _>::new(CudaSetLimits::on_device(0), ample_bytes(text))?;
        report(&gpu, text, options, || text.index(&gpu, &allocator))
    }
}

/// For the heaps that cannot grow.
fn ample_bytes(text: &Text) -> usize {
    (32 << 20) + 512 * text.words.len()
}

/// # Safety
///
/// The machine's kernels can reach the reserve's memory.
unsafe fn in_pool(
    machine: &impl Machine,
    reserve: impl ElasticReserve<Memory = Pool>,
    text: &Text,
    options: &Options,
) -> Result<()> {
    match options.allocator {
        Policy::Scatter => {
            let allocator = Allocator::<Scatter, _>::elastic(reserve)?;
            // SAFETY: the caller's promise.
            report(machine, text, options, || unsafe { text.index(machine, &allocator) })
        }
        Policy::Bump => {
            let mut allocator = Allocator::<Bump, _>::new(reserve, ample_bytes(text))?;
            report(machine, text, options, || {
                allocator.reset()?;
                // SAFETY: the caller's promise.
                unsafe { text.index(machine, &allocator) }
            })
        }
        Policy::DriverMalloc => bail!("driver-malloc runs only on a GPU"),
    }
}

fn report(
    machine: &impl Machine,
    text: &Text,
    options: &Options,
    mut round: impl FnMut() -> Result<[Duration; 2]>,
) -> Result<()> {
    println!("device {}", machine.describe()?);
    let mut times = (0..options.rounds.get()).map(|_| round()).collect::<Result<Vec<_>>>()?;
    times.sort_by_key(|[build, delete]| *build + *delete);
    let [build, delete] = times[times.len() / 2];
    println!("words {}\ndistinct {}", text.words.len(), text.distinct);
    println!("times: build {build:.2?}, delete {delete:.2?}");
    println!("the index matches the host's");
    Ok(())
}
