use core::ops::Range;

use crate::heap::TALLY_WORDS;
use crate::policy::REGION_ALIGN;

/// Where in a region kernels tally their refusals.
pub(super) const TALLY: Range<usize> = REGION_ALIGN - 8 * TALLY_WORDS as usize..REGION_ALIGN;

/// Requests that a heap refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Refusals {
    /// How many there were.
    pub count: u64,
    /// The largest size that one of them asked for, up to `isize::MAX`. Zero if there were none.
    pub largest: usize,
}
