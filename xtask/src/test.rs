//! Everything that CI checks, and the GPU tests where there is a GPU.

use anyhow::Result;
use xshell::cmd;

use crate::workspace::{root, shell};
use crate::{bindings, bundle, gpu, lint, outside, ptx, setup, weaken};

/// The part that needs no CUDA, and finds most mistakes.
pub fn quick() -> Result<()> {
    let sh = shell()?;
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "cargo clippy --all-targets -- -D warnings").run()?;
    bindings::header::check()?;
    Ok(cmd!(sh, "cargo test").run()?)
}

pub fn run() -> Result<()> {
    // Before the set-up, which may put a stub in the driver's place.
    let gpu = gpu::architecture();
    setup::gpu_build()?;
    setup::toolkit()?;
    bindings::header::check()?;
    lint::run()?;
    let sh = shell()?;
    cmd!(sh, "cargo test --workspace").run()?;
    weaken::run(&[])?;
    ptx::build_and_check()?;
    bindings::check()?;
    outside::check(gpu.is_some(), None)?;

    if let Some(gpu) = gpu {
        let folder = root().join("target/bundle");
        bundle::pack(&folder, &gpu)?;
        cmd!(sh, "{folder}/run test").run()?;
        println!("All checks passed, the GPU tests among them.");
    } else {
        println!("The checks that need no GPU passed. GPU tests: NOT RUN, since there is no GPU.");
    }
    Ok(())
}
