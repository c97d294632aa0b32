//! Runs one kernel body on a GPU or on CPU threads.
//!
//! A kernel crate defines its kernels with [`kernel!`], and depends on this crate with
//! `default-features = false`. The host depends on the kernel crate too, and runs them on a
//! `Machine`: a `Gpu`, which needs the feature `cuda`, or a `Cpu`.
//!
//! ```
//! use warpheap::device::thread_index;
//! use warpheap::{Allocator, Checked, HostPool, Scatter};
//! use warpheap_launch::{Buffer, Cpu, Grid, Machine, PerThread, Router, kernel};
//!
//! kernel! {
//!     /// Counts the digits of each thread's index.
//!     fn count_digits(counts: PerThread<usize>) {
//!         let Some(count) = counts.own() else { return };
//!         count.set(thread_index().to_string().len());
//!     }
//! }
//!
//! // Sends the kernel's `String` to the heap under test.
//! #[global_allocator]
//! static ROUTER: Router = Router::SYSTEM;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let allocator = Allocator::<Checked<Scatter>, _>::new(HostPool::default(), 8 << 20)?;
//! let cpu = Cpu::default();
//! let mut counts = cpu.zeroed(11)?;
//! // SAFETY: the heap and the buffer are the CPU's.
//! unsafe { cpu.run(&allocator, Grid::of(11), count_digits(counts.per_thread())) }?;
//! assert_eq!(counts.download()?, [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2]);
//! assert_eq!(allocator.leaks()?, []);
//! # Ok(())
//! # }
//! ```
//!
//! Nothing in warpheap depends on this crate: any launcher will do.

#![cfg_attr(not(feature = "std"), no_std)]
#![cfg_attr(target_arch = "nvptx64", feature(stdarch_nvptx))]
#![cfg_attr(all(target_arch = "nvptx64", feature = "rows"), feature(abi_ptx))]

#[cfg(feature = "rows")]
extern crate alloc;

mod kernel;
mod per_thread;
#[cfg(feature = "rows")]
mod rows;
mod slice;

#[cfg(feature = "std")]
mod cpu;
#[cfg(feature = "std")]
mod error;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(feature = "std")]
mod grid;
#[cfg(feature = "std")]
mod machine;
#[cfg(feature = "std")]
mod pinned;
#[cfg(feature = "std")]
mod router;

#[cfg(feature = "cuda")]
pub use gpu::{Gpu, GpuBuffer};
pub use kernel::Kernel;
#[cfg(target_arch = "nvptx64")]
pub use kernel::{Passed, thread_along_x};
pub use per_thread::PerThread;
#[cfg(feature = "rows")]
pub use rows::RowWriter;
pub use slice::Slice;
#[doc(hidden)]
pub use warpheap;
#[cfg(feature = "std")]
pub use {
    cpu::{Cpu, CpuBuffer},
    error::Error,
    grid::Grid,
    machine::{Buffer, Integer, Machine},
    pinned::Pinned,
    router::{Router, unrouted},
    rows::{DeviceLists, Lists, ListsIn, PinnedLists, Rows},
};
