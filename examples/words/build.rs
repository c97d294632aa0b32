//! Compiles the kernels for the GPU.

fn main() {
    // A module has one global allocator.
    #[cfg(feature = "cuda")]
    {
        let kernels = || {
            warpheap_build::Kernels::new("../../kernels/words")
                .machine_code(option_env!("WARPHEAP_GPU"))
        };
        kernels().write_to_out_dir("scatter");
        for policy in ["bump", "driver_malloc"] {
            kernels().feature(policy).write_to_out_dir(policy);
        }
    }
}
