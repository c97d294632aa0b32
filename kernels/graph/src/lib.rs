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
use warpheap::{Align, Checked, DriverMalloc, Scatter};
use warpheap_launch::entry_points;

warpheap::panic_handler!();

entry_points!("scatter", Scatter, Align<16>:
    Announce, Grow, Append, Tidy, Orient, CountTriangles, Delete);
entry_points!("driver_malloc", DriverMalloc, Align<16>:
    Announce, Grow, Append, Tidy, Orient, CountTriangles, Delete);
entry_points!("checked", Checked<Scatter>, Align<16>:
    Announce, Grow, Append, Tidy, Orient, CountTriangles, Delete);
