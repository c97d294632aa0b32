//! The reserve policies that put a [`warpheap`] heap on an NVIDIA GPU.
//!
//! ```no_run
//! use warpheap::{Allocator, Scatter};
//! use warpheap_cuda::CudaMalloc;
//!
//! let allocator = Allocator::<Scatter, CudaMalloc>::new(CudaMalloc::on_device(0), 1 << 30)?;
//! let kernel_argument = allocator.handle();
//! # Ok::<(), warpheap::Error>(())
//! ```
//!
//! A heap lives in its device's primary context, which cust, cudarc, the CUDA runtime, CuPy and
//! PyTorch all use. It keeps that context alive, and leaves the calling thread's current context as
//! it was. [`InContext`] puts it in another context, and [`InStreams`] makes it wait only for the
//! streams that you name.
//!
//! This crate builds without a CUDA toolkit, and loads the driver when the first heap is created.
//! [`Error::is_gpu_missing`](warpheap::Error::is_gpu_missing) tells when there is none.

mod context;
mod deferred;
mod driver;
mod holding;
mod landing;
mod mapping;
mod pinned;
mod place;
mod policies;
mod region;
mod site;
#[cfg(test)]
mod tests;
mod tools;
mod transfer;

pub use deferred::release_deferred;
pub use policies::{
    CudaMalloc, CudaPool, CudaSetLimits, CudaVirtual, InContext, InStreams, Workspace,
};
#[doc(hidden)]
pub use {
    landing::Landing,
    transfer::{download, upload},
};
