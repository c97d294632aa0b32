//! Compiles the C++ tests, and the examples by each route that the manual gives.

use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{ptx, setup, shell};

const EXAMPLES: &str = "examples/cuda-cpp";

pub fn check(scratch: &Path, url: &str) -> Result<()> {
    setup::program("cmake", &["cmake", "make"], "CMake")?;
    let sh = shell()?;

    let tests = &scratch.join("tests");
    build(&sh, "bindings/cpp/tests", tests, &["-DCMAKE_CUDA_ARCHITECTURES=90-real"])?;
    cmd!(sh, "ctest --test-dir {tests} --output-on-failure --no-tests=error -L without_gpu")
        .run()?;

    // The oldest and the newest architectures have different compilers.
    let from_git = format!("-DWARPHEAP_GIT={url}");
    build(
        &sh,
        EXAMPLES,
        &scratch.join("fetched"),
        &[&from_git, "-DCMAKE_CUDA_ARCHITECTURES=75-real"],
    )?;

    let (package, prefix) = (&scratch.join("package"), &scratch.join("prefix"));
    build(&sh, "bindings/cpp", package, &[])?;
    cmd!(sh, "cmake --install {package} --prefix {prefix}").run()?;
    let installed = format!("-DCMAKE_PREFIX_PATH={}", prefix.display());
    build(
        &sh,
        EXAMPLES,
        &scratch.join("found"),
        &[&installed, "-DCMAKE_CUDA_ARCHITECTURES=120-real"],
    )?;

    let linked = &scratch.join("linked");
    ptx::write_c_interface(linked)?;
    cmd!(sh, "nvcc -arch=sm_90 -dc {linked}/warpheap.ptx -o {linked}/warpheap.o").run()?;
    let program = cmd!(sh, "nvcc -arch=sm_90 -rdc=true -I {linked} {EXAMPLES}/collatz.cu");
    Ok(program.arg(linked.join("warpheap.o")).arg("-o").arg(linked.join("collatz")).run()?)
}

fn build(sh: &Shell, source: &str, folder: &Path, settings: &[&str]) -> Result<()> {
    cmd!(sh, "cmake -S {source} -B {folder} {settings...}").run()?;
    let jobs = std::thread::available_parallelism()?.to_string();
    Ok(cmd!(sh, "cmake --build {folder} --parallel {jobs}").run()?)
}
