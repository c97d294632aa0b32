//! What a `Gpu` shares with its forks and its buffers.

use std::sync::atomic::AtomicU64;

use cust::context::{Context, CurrentContext};
use cust::device::Device;
use cust::error::CudaError;
use cust::module::Module;

use crate::Error;

#[derive(Debug)]
pub struct Loaded {
    pub module: Module,
    pub ordinal: u32,
    pub device: Device,
    pub has_global: bool,
    /// The handle that the module was last bound to, or zero.
    pub bound: AtomicU64,
    // Last, so that it outlives the module.
    pub context: Context,
}

impl Loaded {
    /// Makes the context this thread's, which another `Gpu` may have changed.
    pub fn enter(&self) -> Result<(), CudaError> {
        CurrentContext::set_current(&self.context)
    }
}

pub fn failed<E: std::error::Error + Send + Sync + 'static>(
    what: impl Into<String>,
) -> impl FnOnce(E) -> Error {
    |reason| Error::Driver { what: what.into(), reason: reason.into() }
}
