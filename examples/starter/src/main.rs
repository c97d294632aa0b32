use starter_kernels::sum_divisors;
use warpheap::{Allocator, Scatter};
use warpheap_cuda::CudaMalloc;
use warpheap_launch::{Buffer, Gpu, Grid, Machine};

fn main() -> anyhow::Result<()> {
    let gpu = Gpu::load(include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")))?;
    let allocator = Allocator::<Scatter, _>::new(CudaMalloc::on_device(0), 64 << 20)?;
    let mut sums = gpu.zeroed::<u32>(4096)?;
    // SAFETY: the heap and the buffer are this GPU's.
    unsafe { gpu.run(&allocator, Grid::of(4096), sum_divisors(sums.atomics())) }?;

    let sums = (0..).zip(sums.download()?).skip(1);
    let perfect: Vec<u32> = sums.filter(|(n, sum)| *sum == 2 * n).map(|(n, _)| n).collect();
    println!("perfect numbers: {perfect:?}");
    Ok(())
}
