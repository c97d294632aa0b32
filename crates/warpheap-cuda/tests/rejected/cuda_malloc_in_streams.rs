use warpheap_cuda::{CudaMalloc, InStreams};

fn main() {
    let _ = unsafe { InStreams::new(CudaMalloc::on_device(0), std::ptr::null_mut::<()>()) };
}
