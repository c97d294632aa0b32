use std::io;
use std::path::{Path, PathBuf};

/// Why a kernel crate could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Rust's library sources, from which `core` is compiled for the GPU, are not installed.
    #[error("kernels need Rust's library sources: run `rustup component add rust-src`")]
    MissingRustSource,

    /// The compiler rejected the crate.
    #[error("{} did not compile to PTX:\n{output}", manifest.display())]
    #[non_exhaustive]
    Compile {
        /// The crate's manifest.
        manifest: PathBuf,
        /// What the compiler printed.
        output: String,
    },

    /// A file could not be read or written, or a program could not be started.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or program.
        path: PathBuf,
        /// The reason.
        source: io::Error,
    },

    /// A method meant for `build.rs` was called elsewhere.
    #[error("OUT_DIR is not set: outside a build script, call `Kernels::compile`")]
    NotABuildScript,

    /// The compiler does not know the architecture, or it is older than sm_70.
    #[error("`{name}` is not a supported GPU architecture; choose from {}", supported.join(", "))]
    #[non_exhaustive]
    UnknownArchitecture {
        /// What was asked for.
        name: String,
        /// What this compiler offers.
        supported: Vec<String>,
    },

    /// The kernels and the program that launches them have different copies of warpheap.
    #[error(
        "the host has warpheap {host}, but its kernels have {kernels}\n{}",
        remedy(manifest, command.as_deref())
    )]
    #[non_exhaustive]
    DifferentWarpheap {
        /// The kernel crate's manifest.
        manifest: PathBuf,
        /// The host's version and folder.
        host: String,
        /// The kernels' version and folder.
        kernels: String,
        /// What moves the kernels to the host's version, if both have it from the same source.
        command: Option<String>,
    },

    /// Cargo could not get a crate that the kernels depend on.
    #[error(
        "the dependencies of {path} are not available:\n{output}\n\
         To build offline, first run `cargo fetch --manifest-path \"{path}\"` with a network.\n\
         To build from vendored sources, run `cargo vendor --sync \"{path}\"` in the host's workspace.",
        path = manifest.display()
    )]
    #[non_exhaustive]
    MissingDependency {
        /// The kernel crate's manifest.
        manifest: PathBuf,
        /// What Cargo printed.
        output: String,
    },

    /// The kernel crate is not among the host's dependencies, or was left out of the host's package.
    #[error("cannot find the kernel crate `{name}`: {reason}")]
    #[non_exhaustive]
    UnknownPackage {
        /// What was asked for.
        name: String,
        /// Why it was not found.
        reason: String,
    },

    /// The compiler's own LLVM, which writes the PTX, is not a shared library that can be loaded.
    #[error(
        "kernels need a Rust toolchain for Linux that has a shared LLVM, as rustup's do: {reason}"
    )]
    #[non_exhaustive]
    MissingLlvm {
        /// Why it could not be loaded.
        reason: String,
    },

    /// A function has something in it that LLVM cannot compile for the GPU.
    #[error("`{function}` of the crate `{crate_name}` cannot be compiled for a GPU: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The first crate in the function's path.
        crate_name: String,
        /// The function's path.
        function: String,
        /// What LLVM said.
        reason: String,
    },

    /// LLVM failed on something that is in no function, such as a static.
    #[error("the crate `{crate_name}` cannot be compiled for a GPU: {reason}")]
    #[non_exhaustive]
    Backend {
        /// The kernel crate.
        crate_name: String,
        /// What LLVM said.
        reason: String,
    },

    /// Machine code was asked for, and the CUDA toolkit was not found.
    #[error(
        "machine code needs the CUDA toolkit: put `{program}` on PATH, or name the toolkit's folder in CUDA_PATH"
    )]
    #[non_exhaustive]
    MissingToolkit {
        /// The program that was looked for.
        program: &'static str,
    },

    /// The toolkit rejected the PTX, or an architecture.
    #[error("the PTX did not compile to machine code:\n{output}")]
    #[non_exhaustive]
    MachineCode {
        /// What the toolkit printed.
        output: String,
    },
}

fn remedy(manifest: &Path, command: Option<&str>) -> String {
    let edit = format!("{} ask for the same warpheap as the host", manifest.display());
    match command {
        Some(command) => format!("Run `{command}`.\nIf Cargo refuses, make {edit}."),
        None => format!("Make {edit}."),
    }
}

impl Error {
    pub(crate) fn at(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.as_ref().to_owned(), source }
    }
}
