//! Compiles the kernels for the GPU.

#[cfg(feature = "cuda")]
fn main() {
    let kernels = |folder| {
        warpheap_build::Kernels::new(format!("../kernels/{folder}"))
            .machine_code(option_env!("WARPHEAP_GPU"))
    };

    // A module for each variant, since the driver compiles all of a module to run any of it.
    let manifest = cargo_metadata::MetadataCommand::new().no_deps().exec().unwrap();
    let package = manifest.packages.iter().find(|it| it.name == "warpheap-test-kernels").unwrap();
    let mut modules = String::new();
    for variant in &package.features["every_variant"] {
        kernels("tests").feature(variant).write_to_out_dir(variant);
        modules += &format!("({variant:?}, include_bytes!({variant:?})),");
    }
    let list = std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap()).join("variants.rs");
    std::fs::write(list, format!("[{modules}]")).unwrap();
    kernels("collections").write_to_out_dir("collections");
    kernels("device").write_to_out_dir("device_without_allocator");
    kernels("device").feature("alloc").write_to_out_dir("device");
}

#[cfg(not(feature = "cuda"))]
fn main() {}
