use std::path::PathBuf;

use crate::{architecture, registers};

/// A kernel crate, and how to compile it. By default the PTX runs on sm_75 and later.
#[derive(Clone, Debug)]
#[must_use = "nothing is compiled until `compile` or `write_to_out_dir` is called"]
pub struct Kernels {
    pub(crate) source: Source,
    pub(crate) features: Vec<String>,
    pub(crate) architecture: String,
    pub(crate) max_registers: u8,
    pub(crate) spare_stack: Option<usize>,
    pub(crate) gpus: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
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
    /// that the compiler does not know, or an older one, gives [`Error::UnknownArchitecture`](crate::Error::UnknownArchitecture).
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
}
