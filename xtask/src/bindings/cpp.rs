//! Compiles the C++ tests, and the examples by each route that the manual gives.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::module::Constant;
use super::wrappers::declaration;
use crate::workspace::shell;
use crate::{manual, setup};

const EXAMPLES: &str = "examples/cuda-cpp";

pub fn check(scratch: &Path, url: &str) -> Result<()> {
    setup::program("cmake", &["cmake", "make"], "CMake")?;
    let sh = shell()?;

    let tests = &scratch.join("tests");
    build(&sh, "bindings/cpp/tests", tests, &["-DCMAKE_CUDA_ARCHITECTURES=90-real"])?;
    cmd!(sh, "ctest --test-dir {tests} --output-on-failure --no-tests=error -L without_gpu")
        .run()?;

    check_clang(&sh, scratch)?;

    for (name, project) in manual::blocks("cmake")? {
        let folder = &scratch.join(name);
        sh.write_file(folder.join("CMakeLists.txt"), project.replace("<warpheap's URL>", url))?;
        sh.copy_file(format!("{EXAMPLES}/lists.cu"), folder.join("program.cu"))?;
        build(&sh, folder, &folder.join("build"), &["-DCMAKE_CUDA_ARCHITECTURES=90-real"])?;
    }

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
    )
}

/// clang puts constants where the generated code's loads cannot reach them.
fn check_clang(sh: &Shell, scratch: &Path) -> Result<()> {
    let (clang, toolkit) = (setup::clang()?, setup::toolkit_headers()?);
    // clang includes this of its own accord, and a toolkit need not have it.
    sh.write_file(scratch.join("curand_mtgp32_kernel.h"), "")?;
    let flags =
        ["-xcuda", "--cuda-gpu-arch=sm_90", "-Wno-unknown-cuda-version", "-Wall", "-Werror"];
    // The headers may have none of their own.
    let constant = Constant { alignment: "8".into(), bytes: "[2] = {1, 2};".into() };
    let program = scratch.join("constants.cu");
    let user = "__global__ void read(const void** at) { *at = warpheap_constant; }";
    let text = [
        sh.read_file(format!("{EXAMPLES}/collatz.cu"))?,
        declaration("warpheap_constant", &constant),
        user.into(),
    ];
    sh.write_file(&program, text.concat())?;
    let compile = |side: &str| {
        cmd!(sh, "{clang} {flags...} {side} --cuda-path={toolkit} -I{scratch} -S -o-")
            .arg("-Ibindings/cpp/include")
            .arg(&program)
            .read()
    };
    compile("--cuda-host-only")?;
    let ptx = compile("--cuda-device-only")?;
    let is_constant = |line: &&str| line.contains(".b8 _Z") && line.contains("warpheap_constant");
    let constants: Vec<_> = ptx.lines().filter(is_constant).collect();
    ensure!(
        !constants.is_empty() && constants.iter().all(|line| line.starts_with(".global")),
        "the headers' constants are not in global memory under clang: {constants:?}"
    );
    Ok(())
}

fn build(sh: &Shell, source: impl AsRef<Path>, folder: &Path, settings: &[&str]) -> Result<()> {
    let source = source.as_ref();
    cmd!(sh, "cmake -S {source} -B {folder} {settings...}").run()?;
    let jobs = std::thread::available_parallelism()?.to_string();
    Ok(cmd!(sh, "cmake --build {folder} --parallel {jobs}").run()?)
}
