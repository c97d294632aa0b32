//! Compiles each program for the GPU, with default settings.
//!
//! `WARPHEAP_POLICY` gives them another global allocator: `scratch`, `bump` or `driver_malloc`.

#[cfg(feature = "cuda")]
fn main() -> std::io::Result<()> {
    const FOLDER: &str = "../../kernels/crates";
    let plain = warpheap_build::Kernels::new(FOLDER).machine_code(option_env!("WARPHEAP_GPU"));
    let kernels =
        option_env!("WARPHEAP_POLICY").into_iter().fold(plain.clone(), |it, name| it.feature(name));
    for file in std::fs::read_dir(format!("{FOLDER}/src/programs"))? {
        let name = file?.file_name().to_string_lossy().replace(".rs", "");
        if name != "mod" {
            kernels.clone().feature(&name).write_to_out_dir(name);
        }
    }
    plain.clone().feature("json").spare_stack(64 << 10).write_to_out_dir("deep_json");
    plain.clone().feature("sharing").feature("scratch").write_to_out_dir("sharing_scratch");
    let lines = plain.feature("lines");
    for policy in ["scratch", "bump", "driver_malloc"] {
        lines.clone().feature(policy).write_to_out_dir(format!("lines_{policy}"));
    }
    lines.write_to_out_dir("lines_scatter");
    Ok(())
}

#[cfg(not(feature = "cuda"))]
fn main() {}
