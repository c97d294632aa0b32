//! The kernels of the benchmark harness. They match those of `benches/cuda/harness.cu`.

#![no_std]
#![cfg_attr(all(target_arch = "nvptx64", feature = "entry-points"), feature(abi_ptx))]

mod access;
pub mod applications;
mod churn;
mod pattern;
mod stamp;
mod waves;

pub use access::{Access, Hold};
pub use churn::Churn;
pub use pattern::{Fixed, Frames, Large, Mixed, Pattern, Shuffled, Sizes, Small, Sparse, Tenth};
pub use stamp::{Faults, Stamp};
#[doc(hidden)]
pub use warpheap_launch::{entry_points, warpheap};
pub use waves::{Allocate, Floor, Free, Wave};

/// Compiles every benchmark kernel for a creation policy, under a name that the host then uses.
///
/// The calling crate needs `#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]`.
#[macro_export]
macro_rules! benchmark_kernels {
    ($variant:literal, $creation:ty) => {
        const _: () = {
            use $crate::*;
            type AllocateFixed = Allocate<Fixed>;
            type AllocateSmall = Allocate<Small>;
            type AllocateMixed = Allocate<Mixed>;
            type AllocateSparse = Allocate<Sparse>;
            type AllocateLarge = Allocate<Large>;
            type AllocateFrames = Allocate<Frames>;
            type AllocateTenth = Allocate<Tenth>;
            type FreeFixed = Free<Fixed>;
            type FreeShuffled = Free<Shuffled>;
            type FreeSparse = Free<Sparse>;
            type FreeFrames = Free<Frames>;
            type FreeTenth = Free<Tenth>;
            type FloorFixed = Floor<Fixed>;
            type ChurnToKibibyte = Churn<1024>;
            type FloorSparse = Floor<Sparse>;
            type FloorFrames = Floor<Frames>;
            type AppTake = applications::OnHeap<applications::Take>;
            type AppDrain = applications::OnHeap<applications::Drain>;
            type AppChurn = applications::OnHeap<applications::Churn>;
            type AppLists = applications::OnHeap<applications::Lists>;
            type AppGrow = applications::OnHeap<applications::Grow>;
            type AppThin = applications::OnHeap<applications::Thin>;
            type AppOpenGap = applications::OnHeap<applications::OpenGap>;
            type AppReplace = applications::OnHeap<applications::Replace>;
            type AppExtend = applications::OnHeap<applications::Extend>;
            type AppCheck = applications::OnHeap<applications::Check>;
            $crate::entry_points!($variant, $creation, $crate::warpheap::Align<16>:
                AllocateFixed, AllocateMixed, AllocateSparse, AllocateLarge, AllocateFrames,
                AllocateSmall, AllocateTenth,
                FreeFixed, FreeShuffled, FreeSparse, FreeFrames, FreeTenth,
                FloorFixed, FloorSparse, FloorFrames, Access, Churn, ChurnToKibibyte, Hold, Stamp,
                AppTake, AppDrain, AppChurn, AppLists, AppGrow, AppThin, AppOpenGap, AppReplace,
                AppExtend, AppCheck,
            );
        };
    };
}

/// A configuration that names the sizes of a particle simulation.
#[derive(Debug)]
pub enum NamedSizes {}

impl warpheap::ScatterConfig for NamedSizes {
    const EXACT_SIZES: &'static [usize] = &[1040, 7952];
}

#[cfg(feature = "scatter")]
benchmark_kernels!("scatter", warpheap::Scatter);
#[cfg(feature = "scatter_named")]
benchmark_kernels!("scatter_named", warpheap::Scatter<NamedSizes>);
#[cfg(feature = "counted")]
benchmark_kernels!("counted", warpheap::Counted<warpheap::Scatter>);
#[cfg(feature = "checked")]
benchmark_kernels!("checked", warpheap::Checked<warpheap::Scatter>);
#[cfg(feature = "bump")]
benchmark_kernels!("bump", warpheap::Bump);
#[cfg(feature = "driver_malloc")]
benchmark_kernels!("driver_malloc", warpheap::DriverMalloc);
