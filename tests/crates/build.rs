//! Compiles each program for the GPU, with default settings.

#[cfg(feature = "cuda")]
fn main() -> std::io::Result<()> {
    const FOLDER: &str = "../../kernels/crates";
    let kernels = warpheap_build::Kernels::new(FOLDER).machine_code(option_env!("WARPHEAP_GPU"));
    for file in std::fs::read_dir(format!("{FOLDER}/src/programs"))? {
        let name = file?.file_name().to_string_lossy().replace(".rs", "");
        if name != "mod" {
            kernels.clone().feature(&name).write_to_out_dir(name);
        }
    }
    kernels.feature("json").spare_stack(64 << 10).write_to_out_dir("deep_json");
    Ok(())
}

#[cfg(not(feature = "cuda"))]
fn main() {}
