//! Compiles the kernels for the GPU.

use warpheap_build::Kernels;

fn main() {
    let kernels = |folder| Kernels::new(folder).machine_code(option_env!("WARPHEAP_GPU"));
    // A module for each policy, since the driver compiles all of a module to run any of it.
    for policy in
        ["scatter", "scatter_named", "counted", "checked", "bump", "driver_malloc", "library"]
    {
        kernels("../kernels/bench").feature(policy).write_to_out_dir(policy);
    }
    let collections = kernels("../kernels/collections");
    collections.write_to_out_dir("collections");
    collections.feature("driver-malloc").write_to_out_dir("collections-driver");
}
