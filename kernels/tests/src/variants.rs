//! The policies that the kernels are compiled for.

use warpheap::policy::Creation;
use warpheap::{Bump, Checked, Counted, DriverMalloc, Failing, Scatter, ScatterConfig};

/// A creation policy that has entry points.
pub trait Variant: Creation {
    /// The start of their names, and the feature that compiles them.
    const VARIANT: &'static str;
}

/// Pages of a fixed size.
#[derive(Debug)]
pub enum Pages<const BYTES: usize> {}

impl<const BYTES: usize> ScatterConfig for Pages<BYTES> {
    const PAGE_BYTES: Option<usize> = Some(BYTES);
}

/// Pages of 1 MiB, whose slabs can have 1,040, 65, 63, 33 or 31 slots.
#[derive(Debug)]
pub enum SlotCounts {}

impl ScatterConfig for SlotCounts {
    const PAGE_BYTES: Option<usize> = Some(1 << 20);
    const EXACT_SIZES: &'static [usize] = &[1008, 16_128, 16_640, 31_760, 33_824];
}

macro_rules! variant {
    ($name:literal, $creation:ty: $($kernel:ident),*) => {
        impl Variant for $creation {
            const VARIANT: &'static str = $name;
        }
        #[cfg(feature = $name)]
        const _: () = {
            use crate::{Drain, Fill, $($kernel),*};
            warpheap_launch::entry_points!(
                $name, $creation, warpheap::Align<16>: Fill, Drain, $($kernel),*
            );
        };
    };
}

variant!("scatter", Scatter: Churn, Divergent, Uneven, BesideBarrier, Calls, Reallocate, Regrow, Scratching, Shrink);
variant!("checked", Checked<Scatter>: Churn, Calls, Plant);
variant!("counted_failing", Counted<Failing<Scatter>>:);
variant!("tiny_pages", Scatter<Pages<256>>:);
variant!("pages_32k", Scatter<Pages<32768>>: Churn);
variant!("slot_counts", Scatter<SlotCounts>:);
variant!("bump", Bump: Divergent, Calls);
variant!("driver_malloc", DriverMalloc: Calls);
