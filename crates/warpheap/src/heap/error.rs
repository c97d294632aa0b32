use core::fmt;

/// The heap refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AllocError {
    size: usize,
    align: usize,
}

impl AllocError {
    #[inline]
    pub(crate) fn new(size: usize, align: usize) -> Self {
        Self { size, align }
    }

    /// The size that was asked for.
    pub fn size(self) -> usize {
        self.size
    }

    /// The alignment that the block needed.
    pub fn align(self) -> usize {
        self.align
    }
}

impl fmt::Display for AllocError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the heap has no room for {} bytes aligned to {}", self.size, self.align)
    }
}

impl core::error::Error for AllocError {}

/// A handle was opened with other policies than its allocator has, or names no heap.
///
/// The memory is untouched. If it is a heap, the host learns of the attempt from
/// `Allocator::synchronize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyMismatch;

impl fmt::Display for PolicyMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the heap was never set up, or with other policies or another version of warpheap",
        )
    }
}

impl core::error::Error for PolicyMismatch {}
