//! Packs programs for a GPU machine that has the driver and nothing else.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use xshell::cmd;

use crate::workspace::{artifacts, shell};
use crate::{manual, setup};

const PACKAGES: [&str; 8] =
    ["bench", "crate-tests", "fields", "graph", "own-policy", "particles", "tests", "words"];
/// What the GPU machine compiles itself, if it has nvcc or CuPy.
const SOURCES: [&str; 3] =
    ["examples/cuda-cpp/collatz.cu", "examples/cuda-cpp/lists.cu", "examples/cupy/ragged.py"];

/// The programs have machine code for the architecture `gpu`, and PTX for others.
pub fn pack(folder: &Path, gpu: &str) -> Result<()> {
    setup::gpu_build()?;
    setup::toolkit()?;
    let sh = shell()?;
    sh.set_var("WARPHEAP_GPU", gpu);
    sh.create_dir(folder)?;
    let packages = PACKAGES.map(|name| format!("--package=warpheap-{name}"));
    let build = cmd!(
        sh,
        "cargo build --release {packages...} --features cuda --bins --test gpu* --bench device"
    );
    let messages = build.arg("--message-format=json-render-diagnostics");
    let output =
        std::process::Command::from(messages).stderr(std::process::Stdio::inherit()).output()?;
    anyhow::ensure!(output.status.success(), "the programs did not build");
    for artifact in artifacts(&output.stdout) {
        if let Some(program) = artifact.executable {
            sh.copy_file(program, folder.join(artifact.target.name))?;
        }
    }
    let sources = folder.join("c");
    sh.create_dir(&sources)?;
    SOURCES.iter().try_for_each(|source| sh.copy_file(source, &sources))?;
    cmd!(sh, "cp -r bindings benches/cuda {folder}").run()?;
    manual::extract("cpp", "cu", &folder.join("manual"))?;
    manual::extract("python", "py", &folder.join("manual"))?;
    // As the wheel has them.
    cmd!(sh, "cp -r bindings/cpp/include {folder}/bindings/python/warpheap").run()?;
    let script = folder.join("run");
    sh.write_file(&script, include_str!("run.sh"))?;
    fs::set_permissions(&script, Permissions::from_mode(0o755))?;
    println!("Packed. On the GPU machine, start with: {} test", script.display());
    Ok(())
}
