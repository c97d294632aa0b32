use core::num::NonZero;
use core::ptr::NonNull;

use super::Heap;
use crate::platform::Context;
use crate::policy::{Alignment, Creation, Pool};

/// A pointer into a heap, in 32 bits. `Option<Offset>` is no larger, and all zeros is `None`.
///
/// It counts in units of the heap's alignment, so with `Align<16>` it reaches 64 GiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Offset(NonZero<u32>);

impl Offset {
    /// The offset as an integer, which is never zero.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0.get()
    }

    /// The inverse of [`to_bits`](Self::to_bits); `None` for zero.
    #[inline]
    pub fn from_bits(bits: u32) -> Option<Self> {
        NonZero::new(bits).map(Self)
    }
}

// SAFETY: a transparent `NonZero<u32>`.
unsafe impl bytemuck::ZeroableInOption for Offset {}
// SAFETY: as above.
unsafe impl bytemuck::PodInOption for Offset {}

impl<C: Creation<Memory = Pool>, A: Alignment> Heap<'_, C, A> {
    /// The offset of a pointer, unless it lies outside the heap, lacks the heap's alignment or is
    /// beyond an offset's reach.
    #[inline]
    pub fn offset_of(&self, pointer: NonNull<u8>) -> Option<Offset> {
        let bytes = pointer.addr().get().wrapping_sub(self.cx.data().addr());
        if !self.contains(pointer.as_ptr()) || !bytes.is_multiple_of(A::BYTES) {
            return None;
        }
        Offset::from_bits(u32::try_from(bytes / A::BYTES + 1).ok()?)
    }

    /// The inverse of [`offset_of`](Self::offset_of). For another heap's offset it means nothing.
    #[inline]
    pub fn pointer_at(&self, offset: Offset) -> NonNull<u8> {
        let pointer = self.cx.data().wrapping_add((offset.to_bits() - 1) as usize * A::BYTES);
        NonNull::new(pointer).unwrap_or(NonNull::dangling())
    }
}
