//! Compiles the kernel for the GPU.

fn main() {
    #[cfg(feature = "cuda")]
    warpheap_build::Kernels::new("../../kernels/fields")
        .machine_code(option_env!("WARPHEAP_GPU"))
        .write_to_out_dir("kernels");
}
