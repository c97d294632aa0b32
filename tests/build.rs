//! Compiles the kernels for the GPU.

fn main() {
    #[cfg(feature = "cuda")]
    {
        use warpheap_build::Kernels;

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
            Kernels::new("../kernels/tests")
                .feature(variant)
                .write_to_out_dir(format!("{variant}.ptx"));
        }
        Kernels::new("../kernels/collections").write_to_out_dir("collections.ptx");
        let device = Kernels::new("../kernels/device");
        device.write_to_out_dir("device_without_allocator.ptx");
        device.feature("alloc").write_to_out_dir("device.ptx");
    }
}
