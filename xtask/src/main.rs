//! `cargo xtask`: the project's commands, each of which installs what it needs.

mod bindings;
mod bundle;
mod gpu;
mod kernels;
mod lint;
mod manual;
mod outside;
mod ptx;
mod setup;
mod snapshot;
mod test;
mod two_builds;
mod weaken;
mod workspace;

use std::ffi::OsString;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use xshell::{Shell, cmd};

use crate::workspace::root;

/// The project's commands. Each installs what it needs into `target/tools`, or says what is missing.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build a graph from inside kernels and count its triangles: [FILE] [--cpu] [--map HEAP.svg]
    #[command(disable_help_flag = true)]
    Demo {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Take one field out of each line of JSON, in a kernel: FILE KEY [--cpu]
    #[command(disable_help_flag = true)]
    Fields {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Move particles between cells in a heap that grows: [--steps N] [--cpu]
    #[command(disable_help_flag = true)]
    Particles {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Index the words of a text from inside a kernel: FILE [--allocator NAME] [--cpu]
    #[command(disable_help_flag = true)]
    Words {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Check a change quickly: format, lints, the generated header and the tests on CPU threads
    Check,
    /// Check format and lints, run the tests, and build and check the PTX
    Test,
    /// Measure allocators on a GPU: [WORKLOAD]... [--allocator NAME]
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Pack the GPU tests, examples and benchmarks for a machine without Rust
    Bundle {
        /// The folder to pack them into
        dir: PathBuf,
        /// The GPU to compile machine code for, which saves its driver minutes
        #[arg(long, value_name = "ARCHITECTURE", default_value = "sm_90")]
        gpu: String,
    },
    /// Generate the part of the C++ headers that comes from Rust
    Header,
    /// Build the starter and the graph example against an installed warpheap, and run them
    Outside {
        /// Build the GPU versions into this folder instead
        #[arg(long, value_name = "DIR")]
        keep: Option<PathBuf>,
    },
    /// Weaken each of Scatter's orderings and warp barriers in turn, and see a test fail
    Weaken {
        /// Only those whose file, function or kind contains one of these
        filters: Vec<String>,
    },
    /// Run a Cargo command with the kernels' and CUDA's needs set up
    Cargo {
        #[arg(allow_hyphen_values = true, required = true)]
        arguments: Vec<OsString>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo { arguments } => run_example("warpheap-graph", &arguments),
        Task::Fields { arguments } => run_example("warpheap-fields", &arguments),
        Task::Words { arguments } => run_example("warpheap-words", &arguments),
        Task::Particles { arguments } => run_example("warpheap-particles", &arguments),
        Task::Header => bindings::header::generate(),
        Task::Outside { keep } => {
            let has_gpu = gpu::is_present();
            setup::gpu_build()?;
            outside::check(has_gpu, keep.map(path::absolute).transpose()?.as_deref())
        }
        Task::Weaken { filters } => weaken::run(&filters),
        Task::Check => test::quick(),
        Task::Test => test::run(),
        Task::Bench { arguments } => {
            let needs_no_gpu = ["--no-run", "--help", "-h"].map(OsString::from);
            let can_run =
                gpu::is_present() || needs_no_gpu.iter().any(|flag| arguments.contains(flag));
            ensure!(
                can_run,
                "the benchmarks need an NVIDIA GPU; `cargo xtask bundle` packs them for one"
            );
            setup::gpu_build()?;
            run_program("warpheap-bench", "", &arguments)
        }
        Task::Bundle { dir, gpu } => bundle::pack(&path::absolute(dir)?, &gpu),
        Task::Cargo { arguments } => {
            setup::gpu_build()?;
            setup::toolkit()?;
            let sh = Shell::new()?;
            Ok(cmd!(sh, "cargo {arguments...}").quiet().run()?)
        }
    }
}

fn run_example(package: &str, arguments: &[OsString]) -> Result<()> {
    let on_gpu = !arguments.contains(&"--cpu".into()) && gpu::is_present();
    if on_gpu {
        setup::gpu_build()?;
    }
    run_program(package, if on_gpu { "cuda" } else { "" }, arguments)
}

/// Runs in the user's own folder, so that relative paths mean what they expect.
fn run_program(package: &str, features: &str, arguments: &[OsString]) -> Result<()> {
    let (sh, manifest) = (Shell::new()?, root().join("Cargo.toml"));
    let run = cmd!(
        sh,
        "cargo run --release --manifest-path {manifest} -p {package} --features={features}"
    );
    let status = std::process::Command::from(run).arg("--").args(arguments).status();
    // The program has given its own reason for a failure.
    std::process::exit(status.context("cannot start cargo")?.code().unwrap_or(1))
}
