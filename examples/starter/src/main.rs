use starter_kernels::list_divisors;
use warpheap::{Allocator, Scatter};
use warpheap_cuda::CudaVirtual;
use warpheap_launch::{Gpu, Grid, Machine, Rows};

fn main() -> anyhow::Result<()> {
    let gpu = Gpu::load(include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx")))?;
    let allocator = Allocator::<Scatter, _>::elastic(CudaVirtual::on_device(0))?;
    let mut rows = Rows::new(&gpu, &allocator, 4096)?;
    // SAFETY: the heap and the rows are this GPU's.
    unsafe { gpu.run(&allocator, Grid::of(4096), list_divisors(rows.writer())) }?;

    let divisors = rows.collect()?;
    println!("28 has the divisors {:?}", divisors.row(28).unwrap_or_default());
    Ok(())
}
