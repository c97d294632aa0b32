//! Compiles the kernels for the GPU.

fn main() {
    // A module for each policy, since the driver compiles all of a module to run any of it.
    #[cfg(feature = "cuda")]
    for variant in ["scatter", "checked", "bump", "driver_malloc"] {
        let kernels = warpheap_build::Kernels::new("../../kernels/graph").feature(variant);
        kernels.machine_code(option_env!("WARPHEAP_GPU")).write_to_out_dir(variant);
    }
}
