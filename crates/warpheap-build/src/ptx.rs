use std::path::{Path, PathBuf};

use crate::inputs::Inputs;

/// A compiled kernel crate.
#[derive(Clone, Debug, Default)]
pub struct Ptx {
    pub(crate) text: String,
    pub(crate) fatbin: Option<Vec<u8>>,
    pub(crate) stack_bytes: Option<usize>,
    pub(crate) inputs: Inputs,
    pub(crate) warnings: String,
}

impl Ptx {
    /// The module as PTX, which the driver can load.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The module as a fat binary if [machine code](crate::Kernels::machine_code) was asked for, and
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
