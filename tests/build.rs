//! Compiles the kernels for the GPU.

#[cfg(feature = "cuda")]
fn main() {
    let kernels = |folder| {
        warpheap_build::Kernels::new(format!("../kernels/{folder}"))
            .machine_code(option_env!("WARPHEAP_GPU"))
    };

    // A module for each variant, since the driver compiles all of a module to run any of it.
    for variant in [
        "scatter",
        "checked",
        "counted_failing",
        "tiny_pages",
        "pages_32k",
        "slot_counts",
        "bump",
        "driver_malloc",
    ] {
        kernels("tests").feature(variant).write_to_out_dir(variant);
    }
    kernels("collections").write_to_out_dir("collections");
    kernels("device").write_to_out_dir("device_without_allocator");
    kernels("device").feature("alloc").write_to_out_dir("device");
}

#[cfg(not(feature = "cuda"))]
fn main() {}
