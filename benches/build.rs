//! Compiles the kernels for the GPU.

use warpheap_build::Kernels;

fn main() {
    // A module for each policy, since the driver compiles all of a module to run any of it.
    for policy in ["scatter", "scatter_named", "counted", "checked", "bump", "driver_malloc"] {
        Kernels::new("../kernels/bench").feature(policy).write_to_out_dir(format!("{policy}.ptx"));
    }
    let collections = Kernels::new("../kernels/collections");
    collections.write_to_out_dir("collections.ptx");
    collections.feature("driver-malloc").write_to_out_dir("collections-driver.ptx");
}
