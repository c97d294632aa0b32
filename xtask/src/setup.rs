//! Finds or fetches what a build needs, and names it in this process's environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use xshell::cmd;

use crate::gpu;
use crate::workspace::{root, shell};

const LIBRARY_SOURCES: &str = "lib/rustlib/src/rust/library";
/// Where Cargo takes those from if they are not part of the toolchain.
pub const SOURCES_VARIABLE: &str = "__CARGO_TESTS_ONLY_SRC_ROOT";
const TOOLKIT: &str = "the CUDA toolkit, version 12.8 or later";

/// For programs that hold kernels and link to the driver.
pub fn gpu_build() -> Result<()> {
    library_sources()?;
    link_stub()
}

/// Puts `nvcc` and `ptxas` on the path.
pub fn toolkit() -> Result<()> {
    append("PATH", Path::new("/usr/local/cuda/bin"))?;
    let packages = [
        "cuda-version=13.0",
        "cuda-nvcc-impl",
        "cuda-cccl",
        "cuda-cudart-dev",
        "cuda-cudart-static",
        "cuda-driver-dev",
        "cuda-nvrtc-dev",
        "libnvptxcompiler-dev",
    ];
    program("nvcc", &packages, TOOLKIT)
}

/// The folder of that toolkit which has `include` and `nvvm`.
pub fn toolkit_headers() -> Result<PathBuf> {
    let nvcc = which::which("nvcc")?.canonicalize()?;
    let toolkit = nvcc.ancestors().nth(2).context("nvcc is in no toolkit")?;
    let folders = [toolkit.to_owned(), toolkit.join("targets/x86_64-linux")];
    folders.into_iter().find(|it| it.join("include/cuda.h").exists()).context("no CUDA headers")
}

/// One that knows CUDA 13, which a system's seldom does.
pub fn clang() -> Result<PathBuf> {
    Ok(fetch("clang++", &["clangxx=22"], "micromamba")?.join("bin/clang++"))
}

/// Puts a program on the path.
pub fn program(name: &str, packages: &[&str], manual: &str) -> Result<()> {
    if which::which(name).is_err() {
        append("PATH", &fetch(name, packages, manual)?.join("bin"))?;
    }
    Ok(())
}

/// For compiling kernels.
pub fn library_sources() -> Result<()> {
    let sh = shell()?;
    let sysroot = PathBuf::from(cmd!(sh, "rustc --print=sysroot").read()?);
    if env::var_os(SOURCES_VARIABLE).is_some() || sysroot.join(LIBRARY_SOURCES).is_dir() {
        return Ok(());
    }
    let version = cmd!(sh, "rustc --version").read()?;
    let version = version.split(' ').nth(1).context("rustc has no version")?;
    let name = format!("rust-src-{version}");
    if !is_fetched(&name) && cmd!(sh, "rustup component add rust-src").run().is_ok() {
        return Ok(());
    }
    let manual = "Rust's library sources (`rustup component add rust-src`)";
    let prefix = fetch(&name, &["--no-deps", &format!("rust-src={version}")], manual)?;
    set(SOURCES_VARIABLE, prefix.join(LIBRARY_SOURCES));
    Ok(())
}

/// The folder with the programs of the newest Rust that could be had when it was fetched. It is not
/// rustup's, whose update would replace the user's own compiler.
pub fn newest_rust() -> Result<PathBuf> {
    Ok(fetch("newest-rust", &["rust", "rust-src"], "micromamba")?.join("bin"))
}

/// cust links to a toolkit's stub of the driver. Without a driver, programs start on that stub too.
fn link_stub() -> Result<()> {
    let named = env::var_os("CUDA_LIBRARY_PATH").unwrap_or_default();
    let mut toolkits =
        env::split_paths(&named).chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let stub = match toolkits.find_map(|toolkit| stub_in(&toolkit)) {
        Some(stub) => stub,
        None => {
            let packages =
                ["--no-deps", "cuda-driver-dev_linux-64=13.0", "cuda-cudart-dev_linux-64=13.0"];
            let manual = format!("{TOOLKIT} (and name its folder in CUDA_LIBRARY_PATH)");
            let prefix = fetch("cuda-stub", &packages, &manual)?;
            set("CUDA_LIBRARY_PATH", &prefix);
            stub_in(&prefix).context("the fetched packages have no libcuda.so")?
        }
    };
    if !gpu::has_driver() {
        let folder = tools().join("no-driver");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("libcuda.so.1"), fs::read(stub)?)?;
        append("LD_LIBRARY_PATH", &folder)?;
    }
    Ok(())
}

fn stub_in(toolkit: &Path) -> Option<PathBuf> {
    let stubs = ["lib64/stubs", "targets/x86_64-linux/lib/stubs"];
    stubs
        .map(|folder| toolkit.join(folder).join("libcuda.so"))
        .into_iter()
        .find(|stub| stub.is_file())
}

fn tools() -> PathBuf {
    root().join("target/tools")
}

fn is_fetched(name: &str) -> bool {
    tools().join(name).join("complete").exists()
}

/// Installs conda-forge packages into a folder of their own, once.
fn fetch(name: &str, packages: &[&str], manual: &str) -> Result<PathBuf> {
    let (sh, prefix) = (shell()?, tools().join(name));
    if !is_fetched(name) {
        let advice =
            || format!("install {manual}, or put micromamba on the path to have it fetched");
        let installers = ["micromamba", "mamba", "conda"];
        let conda =
            installers.iter().find_map(|name| which::which(name).ok()).with_context(advice)?;
        sh.remove_path(&prefix)?;
        cmd!(
            sh,
            "{conda} create -y -q -p {prefix} --override-channels -c conda-forge {packages...}"
        )
        .run()
        .with_context(|| format!("{name} could not be fetched; install {manual}"))?;
        sh.write_file(prefix.join("complete"), "")?;
    }
    Ok(prefix)
}

fn append(variable: &str, folder: &Path) -> Result<()> {
    let folders: Vec<_> = env::var_os(variable).iter().flat_map(env::split_paths).collect();
    set(variable, env::join_paths(folders.iter().map(PathBuf::as_path).chain([folder]))?);
    Ok(())
}

fn set(variable: &str, value: impl AsRef<OsStr>) {
    // SAFETY: no other thread of this program uses the environment.
    unsafe { env::set_var(variable, value) };
}
