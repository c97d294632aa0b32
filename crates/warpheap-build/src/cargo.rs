//! The Cargo command that turns a library crate into PTX.

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;

use crate::inputs::Inputs;
use crate::{Error, Kernels, Ptx, builtins, traps};

/// The oldest GPU that CUDA 13 supports, and a PTX version with `activemask` and scoped atomics.
const TARGET_FLAGS: &str = "-Ctarget-cpu=sm_75\x1f-Ctarget-feature=+ptx70";

pub fn compile(kernels: &Kernels, target_dir: &Path) -> Result<Ptx, Error> {
    require_rust_source()?;
    let manifest = kernels.crate_dir.join("Cargo.toml");
    let manifest = manifest.canonicalize().map_err(Error::at(&manifest))?;
    let target_dir = path::absolute(target_dir).map_err(Error::at(target_dir))?;

    // Cargo skips a crate that has not changed, so each variant keeps a file of its own.
    let mut variant = DefaultHasher::new();
    (&manifest, &kernels.features).hash(&mut variant);
    let assembly = target_dir.join(format!("{:016x}.ptx", variant.finish()));
    let mut emit = OsString::from("--emit=asm=");
    emit.push(&assembly);

    let output = run(tool("CARGO", "cargo")
        .args(["rustc", "--lib", "--release", "--target=nvptx64-nvidia-cuda"])
        // With fat LTO a static library is one module, so its assembly needs no linker.
        .args(["--crate-type=staticlib", "-Zbuild-std=core,alloc"])
        .args(["--quiet", "--message-format=json"])
        .args(["--features", &kernels.features.join(",")])
        .args([Path::new("--manifest-path"), &manifest, Path::new("--target-dir"), &target_dir])
        .args([OsString::from("--"), emit])
        .env("CARGO_PROFILE_RELEASE_LTO", "fat")
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
        .env("CARGO_ENCODED_RUSTFLAGS", TARGET_FLAGS)
        .env("RUSTC_BOOTSTRAP", "1")
        // The outer build holds a lock on its own folder, and may be running under Clippy.
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER"))?;
    let messages: Vec<Value> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
    let diagnostics = diagnostics(&messages);
    if !output.status.success() {
        let mut output = diagnostics + &String::from_utf8_lossy(&output.stderr);
        if output.contains("can't find crate for `std`") {
            output += "A GPU has no `std`: use `#![no_std]`, and `default-features = false` for warpheap.";
        }
        return Err(Error::Compile { manifest, output });
    }
    let text = fs::read_to_string(&assembly).map_err(Error::at(&assembly))?;
    Ok(Ptx {
        text: traps::defer_blame(&builtins::define(&text)),
        inputs: Inputs::of(&manifest, &messages)?,
        warnings: diagnostics,
    })
}

/// Errors, and warnings about source code. The rest are about this crate's choice of flags.
fn diagnostics(messages: &[Value]) -> String {
    let diagnostics = messages.iter().map(|message| &message["message"]);
    diagnostics
        .filter(|diagnostic| diagnostic["level"] != "warning" || diagnostic["spans"][0].is_object())
        .filter_map(|diagnostic| diagnostic["rendered"].as_str())
        .collect()
}

fn require_rust_source() -> Result<(), Error> {
    // Cargo's only way to take the sources from somewhere other than the toolchain.
    if env::var_os("__CARGO_TESTS_ONLY_SRC_ROOT").is_some() {
        return Ok(());
    }
    let sysroot = run(tool("RUSTC", "rustc").arg("--print=sysroot"))?.stdout;
    let sysroot = PathBuf::from(String::from_utf8_lossy(&sysroot).trim_end());
    let installed = sysroot.join("lib/rustlib/src/rust/library").is_dir();
    installed.then_some(()).ok_or(Error::MissingRustSource)
}

fn tool(variable: &str, default: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| default.into()))
}

fn run(command: &mut Command) -> Result<Output, Error> {
    command.output().map_err(Error::at(command.get_program()))
}
