use warpheap::{Allocator, Checked, Scatter};
use warpheap_cuda::CudaSetLimits;

fn main() {
    _ = Allocator::<Checked<Scatter>, CudaSetLimits>::new(CudaSetLimits::on_device(0), 1 << 20);
}
