//! Compiles the kernels for the GPU.

fn main() {
    // A module has one global allocator.
    #[cfg(feature = "cuda")]
    {
        let kernels = || warpheap_build::Kernels::new("../../kernels/words");
        kernels().write_to_out_dir("scatter.ptx");
        for policy in ["bump", "driver_malloc"] {
            kernels().feature(policy).write_to_out_dir(format!("{policy}.ptx"));
        }
    }
}
