//! Kernels that build an undirected graph on the heap, count its triangles and delete it.
//!
//! Each batch of edges takes [`Announce`], [`Grow`] and [`Append`]. Then come [`Tidy`], [`Orient`],
//! [`CountTriangles`] and [`Delete`], once each.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

mod build;
mod graph;
mod triangles;

pub use build::{Announce, Append, Batch, Delete, Grow};
pub use graph::{Graph, Totals, Vertex};
pub use triangles::{CountTriangles, Orient, Tidy};

warpheap::panic_handler!();

#[cfg(feature = "scatter")]
warpheap_launch::entry_points!("scatter", warpheap::Scatter, warpheap::Align<16>:
    Announce, Grow, Append, Tidy, Orient, CountTriangles, Delete);
#[cfg(feature = "driver_malloc")]
warpheap_launch::entry_points!("driver_malloc", warpheap::DriverMalloc, warpheap::Align<16>:
    Announce, Grow, Append, Tidy, Orient, CountTriangles, Delete);
#[cfg(feature = "checked")]
warpheap_launch::entry_points!("checked", warpheap::Checked<warpheap::Scatter>, warpheap::Align<16>:
    Announce, Grow, Append, Tidy, Orient, CountTriangles, Delete);
#[cfg(feature = "bump")]
warpheap_launch::entry_points!("bump", warpheap::Bump, warpheap::Align<16>:
    Announce, Grow, Append, Tidy, Orient, CountTriangles, Delete);
