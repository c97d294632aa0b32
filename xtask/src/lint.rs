//! Format and lints, for the host, the GPU and the scripts.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::workspace::shell;
use crate::{kernels, setup};

const OTHER_HOSTS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-unknown-linux-gnu"];

pub fn run() -> Result<()> {
    setup::program("shellcheck", &["shellcheck"], "ShellCheck")?;
    setup::program("ruff", &["--no-deps", "ruff"], "Ruff")?;
    setup::program("mypy", &["mypy"], "mypy")?;
    setup::program("clang-format", &["clang-format=22"], "clang-format 22")?;
    let sh = shell()?;
    cmd!(sh, "shellcheck .ci/run xtask/src/run.sh").run()?;
    cmd!(sh, "ruff check --no-cache examples/cupy bindings/python").run()?;
    cmd!(sh, "ruff format --no-cache --check bindings/python").run()?;
    let typed = ["examples/cupy", "bindings/python/warpheap"];
    cmd!(sh, "mypy --strict --ignore-missing-imports --cache-dir=target/mypy {typed...}").run()?;
    let sources =
        cmd!(sh, "git ls-files -co --exclude-standard bindings/cpp benches/cuda").read()?;
    let sources = sources.lines().filter(|file| {
        let is_cpp =
            [".h", ".hpp", ".c", ".cpp", ".cu", ".cuh"].iter().any(|end| file.ends_with(end));
        is_cpp && !file.contains("generated") && sh.path_exists(file)
    });
    cmd!(sh, "clang-format --dry-run --Werror {sources...}").run()?;

    cmd!(sh, "cargo fmt --all --check").run()?;
    let beyond_the_workspace = [
        "examples/starter/build.rs",
        "examples/starter/kernels/src/lib.rs",
        "examples/starter/kernels/tests/on_cpu.rs",
        "examples/starter/src/main.rs",
    ];
    cmd!(sh, "rustfmt --edition=2024 --check {beyond_the_workspace...}").run()?;
    cmd!(sh, "cargo check --locked --package warpheap --no-default-features").run()?;
    cmd!(sh, "cargo clippy --all-targets -- -D warnings").run()?;
    cmd!(sh, "cargo clippy --workspace --all-targets --all-features -- -D warnings").run()?;
    check_other_hosts(&sh)?;
    for folder in kernels::CRATES.map(|(folder, _)| folder).into_iter().chain([
        kernels::GROWTH,
        kernels::QUERIES,
        kernels::ORDINARY_CRATES,
    ]) {
        clippy_for_the_gpu(&sh, &format!("{folder}/Cargo.toml"))?;
    }
    cmd!(sh, "cargo doc --no-deps -p warpheap -p warpheap-cuda -p warpheap-build -p warpheap-launch --all-features")
        .env("RUSTDOCFLAGS", "-D warnings")
        .run()?;
    Ok(())
}

/// With no toolkit in sight, which the published crates must not need.
fn check_other_hosts(sh: &Shell) -> Result<()> {
    for target in OTHER_HOSTS {
        if cmd!(sh, "rustup target add {target}").run().is_err() {
            println!("The check for {target}: NOT RUN, since that target cannot be installed.");
            continue;
        }
        cmd!(sh, "cargo check --target {target} -p warpheap -p warpheap-cuda -p warpheap-build -p warpheap-launch")
            .env_remove("CUDA_LIBRARY_PATH")
            .run()?;
    }
    Ok(())
}

/// Code for the GPU alone is invisible to a run for the host.
pub fn clippy_for_the_gpu(sh: &Shell, manifest: &str) -> Result<()> {
    let target = ["--target=nvptx64-nvidia-cuda", "-Zbuild-std=core,alloc"];
    Ok(cmd!(
        sh,
        "cargo clippy --manifest-path {manifest} --all-features {target...} -- -D warnings"
    )
    .env("RUSTC_BOOTSTRAP", "1")
    .env("CARGO_TARGET_NVPTX64_NVIDIA_CUDA_RUSTFLAGS", "--cfg=warpheap_build")
    .env("CARGO_TARGET_DIR", crate::workspace::root().join("target/kernels/lint"))
    .run()?)
}
