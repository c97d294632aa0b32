//! Moves particles between cells in a heap that starts small and grows, then reads them on the host.

mod simulation;

use anyhow::{Result, ensure};
use clap::Parser;
use warpheap::policy::Pool;
use warpheap::reserve::ElasticReserve;
use warpheap::{Checked, HostPool, Scatter};
use warpheap_launch::{Cpu, Machine, Router};

use crate::simulation::simulate;

/// Moves particles between cells in a heap that starts small and grows, then reads them on the host.
#[derive(Parser)]
#[command(name = "particles")]
struct Options {
    /// Each step moves every particle, and adds one to each of the 4,096 cells.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(..=10_000))]
    steps: u32,

    /// Run under the sanitizer.
    #[arg(long)]
    checked: bool,

    /// Run the kernels on CPU threads.
    #[arg(long)]
    cpu: bool,
}

#[global_allocator]
static ROUTER: Router = Router::SYSTEM;

fn main() -> Result<()> {
    let options = Options::parse();
    #[cfg(feature = "cuda")]
    if !options.cpu {
        let module = include_bytes!(concat!(env!("OUT_DIR"), "/particles"));
        let gpu = warpheap_launch::Gpu::load(module)?.variant(if options.checked {
            "checked"
        } else {
            "scatter"
        });
        // SAFETY: the heap and the kernels are on the first device.
        return unsafe { run(&gpu, warpheap_cuda::CudaVirtual::on_device(0), &options) };
    }
    // SAFETY: a host pool is within reach of CPU threads.
    unsafe { run(&Cpu::default(), HostPool::default(), &options) }
}

/// # Safety
///
/// The machine's kernels can reach the reserve's memory.
unsafe fn run(
    machine: &impl Machine,
    reserve: impl ElasticReserve<Memory = Pool>,
    options: &Options,
) -> Result<()> {
    println!("device {}", machine.describe()?);
    // SAFETY: the caller's promise.
    unsafe {
        if options.checked {
            let faults =
                simulate::<Checked<Scatter>, _>(machine, reserve, options.steps)?.faults()?;
            ensure!(faults.is_empty(), "the sanitizer found {}", faults[0]);
            println!("the sanitizer found nothing");
        } else {
            simulate::<Scatter, _>(machine, reserve, options.steps)?;
        }
    }
    Ok(())
}
