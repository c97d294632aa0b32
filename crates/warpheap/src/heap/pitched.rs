//! 2D and 3D blocks whose rows are all aligned.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::{AllocError, Heap};
use crate::platform::counts;
use crate::policy::{Alignment, Creation};

/// The shape of `depth` slices of `height` rows, which start `pitch` bytes apart.
///
/// ```
/// let shape = warpheap::PitchedLayout::new([200, 100, 100], 256).unwrap();
/// assert_eq!((shape.pitch(), shape.bytes()), (256, 256 * 100 * 100));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PitchedLayout {
    width: usize,
    height: usize,
    depth: usize,
    pitch: usize,
    whole: Layout,
}

impl PitchedLayout {
    /// Rows of `width` bytes, each aligned to `row_align`. `None` if that is not a power of two,
    /// or the whole is too large for a `Layout`.
    #[inline]
    pub fn new([width, height, depth]: [usize; 3], row_align: usize) -> Option<Self> {
        Self::build(width, height, depth, width.checked_next_multiple_of(row_align)?, row_align)
    }

    /// Rows with a pitch that someone else chose, such as `cuMemAllocPitch`. `None` if the pitch is
    /// less than the width, or the whole is too large for a `Layout`.
    #[inline]
    pub fn with_pitch([width, height, depth]: [usize; 3], pitch: usize) -> Option<Self> {
        Self::build(width, height, depth, pitch, 1).filter(|_| pitch >= width)
    }

    #[inline]
    fn build(
        width: usize,
        height: usize,
        depth: usize,
        pitch: usize,
        align: usize,
    ) -> Option<Self> {
        let whole = counts::layout(pitch.checked_mul(height)?.checked_mul(depth)?, align);
        Some(Self { width, height, depth, pitch, whole: whole? })
    }

    /// The bytes in use in each row.
    pub fn width(self) -> usize {
        self.width
    }

    /// The rows in each slice.
    pub fn height(self) -> usize {
        self.height
    }

    /// The number of slices.
    pub fn depth(self) -> usize {
        self.depth
    }

    /// The bytes from the start of one row to the start of the next.
    pub fn pitch(self) -> usize {
        self.pitch
    }

    /// The extent: pitch × height × depth.
    pub fn bytes(self) -> usize {
        self.whole.size()
    }

    /// The extent, with the rows' alignment.
    pub fn layout(self) -> Layout {
        self.whole
    }

    /// Where row `y` of slice `z` starts, in bytes, if there is such a row.
    #[inline]
    pub fn row_offset(self, y: usize, z: usize) -> Option<usize> {
        (y < self.height && z < self.depth).then(|| z * (self.height * self.pitch) + y * self.pitch)
    }
}

/// A block with its shape. Free it by its [`start`](Self::start).
#[derive(Clone, Copy, Debug)]
pub struct PitchedBlock {
    start: NonNull<u8>,
    layout: PitchedLayout,
}

impl PitchedBlock {
    /// The first byte of the first row.
    pub fn start(self) -> NonNull<u8> {
        self.start
    }

    /// The shape, which has the pitch.
    pub fn layout(self) -> PitchedLayout {
        self.layout
    }

    /// The start of row `y` of slice `z`, if there is such a row.
    #[inline]
    pub fn row(self, y: usize, z: usize) -> Option<NonNull<u8>> {
        NonNull::new(self.start.as_ptr().wrapping_add(self.layout.row_offset(y, z)?))
    }
}

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Allocates an uninitialised 2D or 3D block.
    #[inline]
    #[track_caller]
    pub fn allocate_pitched(&self, layout: PitchedLayout) -> Result<PitchedBlock, AllocError> {
        self.allocate(layout.whole).map(|start| PitchedBlock { start, layout })
    }
}
