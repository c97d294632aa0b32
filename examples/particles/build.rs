//! Compiles the kernels for the GPU.

fn main() {
    #[cfg(feature = "cuda")]
    warpheap_build::Kernels::new("../../kernels/particles")
        .machine_code(option_env!("WARPHEAP_GPU"))
        .write_to_out_dir("particles");
}
