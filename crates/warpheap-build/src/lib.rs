//! Compiles a `no_std` kernel crate to PTX with the stable compiler.
//!
//! In `build.rs`:
//!
//! ```no_run
//! warpheap_build::Kernels::new("kernels").write_to_out_dir("kernels.ptx");
//! ```
//!
//! The program then loads `include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"))`.
//!
//! This needs Rust's library sources (`rustup component add rust-src`) and no CUDA toolkit.

mod agreement;
mod architecture;
mod arithmetic;
mod atomics;
mod backend;
mod cargo;
mod diagnostics;
mod error;
mod facts;
mod generated;
mod host;
mod inputs;
mod kernels;
mod library;
mod link;
mod llvm;
mod machine_code;
mod pipeline;
mod ptx;
mod registers;
mod root;
mod stack;
mod symbols;
mod thread_local;
mod tools;
mod traps;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

pub use error::Error;
pub use kernels::Kernels;
pub use ptx::Ptx;

const SHARED_FOLDER: &str = "WARPHEAP_TARGET_DIR";

impl Kernels {
    /// Compiles the crate, keeping intermediate files in `target_dir`.
    ///
    /// In a build script, it fails if the kernels and the host have different copies of warpheap.
    /// The module is empty if the script's own package is being compiled for the GPU.
    pub fn compile(&self, target_dir: impl AsRef<Path>) -> Result<Ptx, Error> {
        pipeline::compile(self, target_dir.as_ref())
    }

    /// For build scripts: compiles the crate to `file_name` in `OUT_DIR`, and again whenever a
    /// file or variable that it reads changes. It shows the compiler's warnings. On failure it prints the
    /// reason and ends the process.
    ///
    /// Intermediate files go to `OUT_DIR` too, unless `WARPHEAP_TARGET_DIR` names another folder.
    /// Kernel crates that share one compile `core` only once.
    pub fn write_to_out_dir(&self, file_name: impl AsRef<Path>) {
        if let Err(error) = self.try_write_to_out_dir(file_name.as_ref()) {
            eprintln!("error: {error}");
            process::exit(1);
        }
    }

    fn try_write_to_out_dir(&self, file_name: &Path) -> Result<(), Error> {
        let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NotABuildScript)?);
        let shared = env::var_os(SHARED_FOLDER).map(PathBuf::from);
        let ptx = self.compile(shared.unwrap_or_else(|| out_dir.join("kernels")))?;
        println!("cargo::rerun-if-env-changed={SHARED_FOLDER}");
        for source in ptx.sources() {
            println!("cargo::rerun-if-changed={}", source.display());
        }
        for variable in &ptx.inputs.variables {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        for line in ptx.warnings().lines() {
            println!("cargo::warning={line}");
        }
        let path = out_dir.join(file_name);
        fs::write(&path, ptx.module()).map_err(Error::at(&path))
    }
}
