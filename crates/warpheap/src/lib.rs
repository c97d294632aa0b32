//! `malloc` and `free` for GPU kernels, composed from policies.
//!
//! An [`Allocator`] joins three of them: a [creation policy](policy::Creation) that finds blocks,
//! a [reserve policy](reserve::Reserve) that obtains the memory, and an
//! [alignment](policy::Alignment). Kernels receive its [`Handle`] and turn that into a [`Heap`].
//! The same code runs on CPU threads:
//!
//! ```
//! use warpheap::{Allocator, HostPool, Scatter};
//!
//! let allocator = Allocator::<Scatter, HostPool>::new(HostPool::default(), 8 << 20)?;
//! let heap = allocator.heap();
//! let block = heap.malloc(48)?;
//! // SAFETY: the block is live, 48 bytes long, and freed once.
//! unsafe {
//!     block.write_bytes(7, 48);
//!     heap.free(block);
//! }
//! assert_eq!(allocator.audit()?.blocks(), 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The reserve policies for GPUs are in the `warpheap-cuda` crate. Kernel crates depend on this
//! one with `default-features = false`.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch, link_llvm_intrinsics))]
// For `cuda_std_allocator!`, so that its users need turn on no feature.
#![cfg_attr(target_arch = "nvptx64", feature(allow_internal_unstable), expect(internal_features))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

// Layers: each module uses only those above it.
pub mod platform;

pub mod policy;

mod creation;

pub mod adaptors;

mod heap;

pub mod device;

#[cfg(feature = "std")]
mod host;

#[cfg(feature = "conformance")]
pub mod conformance;

pub use adaptors::{Checked, Counted, Failing, Scratch};
pub use creation::{Bump, DefaultConfig, DriverMalloc, Elastic, Scatter, ScatterConfig};
pub use heap::{
    AllocError, GlobalHeap, Handle, Heap, Offset, PitchedBlock, PitchedLayout, PolicyMismatch,
};
#[doc(hidden)]
pub use heap::{Outlined, ScratchGuard, growing, set_global_scratch};
#[cfg(feature = "std")]
pub use host::{
    Allocator, Carver, ClassUsage, Configuration, Error, Explanation, GrowthFailure, HeapMap,
    HostPool, Location, Mirror, Refusals, Report, Share, reserve,
};
pub use platform::Lanes;
pub use policy::Align;

static_assertions::const_assert_eq!(usize::BITS, 64);
