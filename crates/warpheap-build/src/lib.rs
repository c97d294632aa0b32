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
mod generated;
mod host;
mod inputs;
mod library;
mod link;
mod llvm;
mod machine_code;
mod pipeline;
mod registers;
mod root;
mod stack;
mod symbols;
mod tools;
mod traps;

use std::path::{Path, PathBuf};
use std::{env, fs, process};

pub use error::Error;

const SHARED_FOLDER: &str = "WARPHEAP_TARGET_DIR";

/// A kernel crate, and how to compile it. By default the PTX runs on sm_75 and later.
#[derive(Clone, Debug)]
#[must_use = "nothing is compiled until `compile` or `write_to_out_dir` is called"]
pub struct Kernels {
    source: Source,
    features: Vec<String>,
    architecture: String,
    max_registers: u8,
    spare_stack: Option<usize>,
    gpus: Vec<String>,
}

#[derive(Clone, Debug)]
enum Source {
    Folder(PathBuf),
    Dependency(String),
}

impl Kernels {
    /// The library crate whose `Cargo.toml` is in `crate_dir`.
    ///
    /// In a build script, `"."` is the package's own library.
    pub fn new(crate_dir: impl Into<PathBuf>) -> Self {
        Self::of(Source::Folder(crate_dir.into()))
    }

    /// For build scripts: the dependency whose package is called `name`, wherever Cargo has put it.
    ///
    /// Unlike a folder, it is still there once the package has been published.
    pub fn dependency(name: impl Into<String>) -> Self {
        Self::of(Source::Dependency(name.into()))
    }

    fn of(source: Source) -> Self {
        Self {
            source,
            features: Vec::new(),
            architecture: architecture::DEFAULT.into(),
            max_registers: registers::DEFAULT_LIMIT,
            spare_stack: None,
            gpus: Vec::new(),
        }
    }

    /// Sets the oldest GPU that the PTX runs on, and so the instructions that it may have.
    ///
    /// `"sm_70"` adds the V100, and `"sm_80"` allows `redux.sync`. The default is `"sm_75"`. A name
    /// that the compiler does not know, or an older one, gives [`Error::UnknownArchitecture`].
    pub fn architecture(mut self, name: impl Into<String>) -> Self {
        self.architecture = name.into();
        self
    }

    /// Sets how many registers each thread of a kernel may take; at least 24.
    ///
    /// With the default of 64, every kernel can launch 1,024 threads a block. A kernel that has many
    /// values of its own may be faster with more, and then needs smaller blocks.
    pub fn max_registers(mut self, registers: u8) -> Self {
        self.max_registers = registers;
        self
    }

    /// Sets how much stack each thread has for recursion, beyond what the build works out.
    ///
    /// The default is 8 KiB for a kernel that can recurse. The driver sets the stack aside for every
    /// thread that the GPU can run at once, so each KiB takes 264 MiB of an H100.
    pub fn spare_stack(mut self, bytes: usize) -> Self {
        self.spare_stack = Some(bytes);
        self
    }

    /// Also compiles machine code for these architectures, such as `["sm_90"]`, so that the driver
    /// has nothing to compile on those GPUs. This needs the CUDA toolkit.
    ///
    /// The output is then a fat binary, for `include_bytes!`. It has the PTX too, for other GPUs.
    pub fn machine_code(mut self, architectures: impl IntoIterator<Item: Into<String>>) -> Self {
        self.gpus.extend(architectures.into_iter().map(Into::into));
        self
    }

    /// Turns on one of the crate's features.
    pub fn feature(mut self, name: impl Into<String>) -> Self {
        self.features.push(name.into());
        self
    }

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

/// A compiled kernel crate.
#[derive(Clone, Debug, Default)]
pub struct Ptx {
    text: String,
    fatbin: Option<Vec<u8>>,
    stack_bytes: Option<usize>,
    inputs: inputs::Inputs,
    warnings: String,
}

impl Ptx {
    /// The module as PTX, which the driver can load.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The module as a fat binary if [machine code](Kernels::machine_code) was asked for, and
    /// otherwise as PTX.
    pub fn module(&self) -> &[u8] {
        self.fatbin.as_deref().unwrap_or(self.text.as_bytes())
    }

    /// The stack limit that the module needs, if the driver cannot work it out.
    pub fn stack_bytes(&self) -> Option<usize> {
        self.stack_bytes
    }

    /// What the compiler said about the local crates, and what the module lacks.
    pub fn warnings(&self) -> &str {
        &self.warnings
    }

    /// The local manifests, source folders and other files that it was compiled from.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.inputs.paths.iter().map(PathBuf::as_path)
    }
}
