//! The kernels of the benchmark harness. `benches/cuda` has those that call the heap in C++ too.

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

/// Passes the name and the type of each kernel that calls the heap to a macro, after some tokens.
#[doc(hidden)]
#[macro_export]
macro_rules! with_heap_kernels {
    ($then:ident ! $($first:tt)*) => {{
        use $crate::applications::{self as app, OnHeap};
        use $crate::*;
        $then! { $($first)*
            AllocateFixed = Allocate<Fixed>, AllocateSmall = Allocate<Small>,
            AllocateMixed = Allocate<Mixed>, AllocateSparse = Allocate<Sparse>,
            AllocateLarge = Allocate<Large>, AllocateFrames = Allocate<Frames>,
            AllocateTenth = Allocate<Tenth>, FreeFixed = Free<Fixed>, FreeShuffled = Free<Shuffled>,
            FreeSparse = Free<Sparse>, FreeFrames = Free<Frames>, FreeTenth = Free<Tenth>,
            Churn = $crate::Churn<512>, ChurnToKibibyte = $crate::Churn<1024>,
            AppTake = OnHeap<app::Take>, AppDrain = OnHeap<app::Drain>,
            AppChurn = OnHeap<app::Churn>, AppApart = OnHeap<app::Apart>,
            AppBrief = OnHeap<app::Brief>, AppLists = OnHeap<app::Lists>,
            AppGrow = OnHeap<app::Grow>, AppThin = OnHeap<app::Thin>,
            AppOpenGap = OnHeap<app::OpenGap>, AppReplace = OnHeap<app::Replace>,
            AppClocked = OnHeap<app::Clocked>, AppAskOnce = OnHeap<app::AskOnce>,
            AppExtend = OnHeap<app::Extend>, AppCheck = OnHeap<app::Check>
        }
    }};
}

/// Compiles the listed kernels, and those that never call the heap.
#[doc(hidden)]
#[macro_export]
macro_rules! named_entry_points {
    ($variant:literal, $creation:ty; $($name:ident = $kernel:ty),*) => {
        use $crate::{Access, Hold, Stamp};
        $(type $name = $kernel;)*
        type FloorFixed = $crate::Floor<$crate::Fixed>;
        type FloorSparse = $crate::Floor<$crate::Sparse>;
        type FloorFrames = $crate::Floor<$crate::Frames>;
        $crate::entry_points!($variant, $creation, $crate::warpheap::Align<16>:
            $($name,)* FloorFixed, FloorSparse, FloorFrames, Access, Hold, Stamp);
    };
}

/// Compiles every benchmark kernel for a creation policy, under a name that the host then uses.
///
/// The calling crate needs `#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]`.
#[macro_export]
macro_rules! benchmark_kernels {
    ($variant:literal, $creation:ty) => {
const _: () = $crate::with_heap_kernels!(named_entry_points! $variant, $creation;);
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
// What a C++ allocator's library lacks.
#[cfg(feature = "library")]
const _: () = {
    named_entry_points!("library", warpheap::Bump;);
};
