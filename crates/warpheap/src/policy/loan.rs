//! Free blocks that a policy lends to one thread, for [`Scratch`](crate::Scratch).

use core::ptr::{self, NonNull};

use crate::platform::highest_bit;

/// How many blocks a thread asks for, of 16 bytes and of each doubling. They come to 8 KiB.
#[cfg(not(test))]
const LOAN_BLOCKS: [u32; 7] = [32, 16, 8, 4, 4, 2, 4];
#[cfg(test)]
const LOAN_BLOCKS: [u32; 1] = [2];

/// One loan for each of those sizes. Their places lie in this order from the top down, and those at the
/// end may have none.
#[doc(hidden)]
pub type Loans = [Loan; LOAN_BLOCKS.len()];

/// Places for blocks of one size, side by side. Each has a bit, from the highest place down.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Loan {
    /// The address behind the first place; zero if it has none.
    pub(crate) end: usize,
    /// The blocks that the thread may hand out. To the policy they are live.
    pub(crate) free: u32,
    /// Live blocks that the thread has freed, and that start where a place does.
    pub(crate) freed: u32,
}

impl Loan {
    /// The blocks of the loan with this index have two to the power of this many bytes.
    #[inline(always)]
    pub(crate) const fn shift(index: usize) -> u32 {
        4 + index as u32
    }

    /// How many places it has. A GPU looks that up faster in a number than in memory.
    #[inline(always)]
    pub(crate) fn places(index: usize) -> u32 {
        let packed = LOAN_BLOCKS.iter().rfold(0, |packed, count| packed << 4 | count.ilog2());
        1 << (packed >> (4 * index) & 15)
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, index: usize) -> Option<NonNull<u8>> {
        let place = (self.free != 0).then(|| highest_bit(self.free))?;
        self.free ^= 1 << place;
        Some(self.block(index, place))
    }

    #[inline(always)]
    pub(crate) fn block(&self, index: usize, place: u32) -> NonNull<u8> {
        let address = self.end - ((place as usize + 1) << Self::shift(index));
        // SAFETY: a place lies in a heap's data area.
        unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(address)) }
    }
}
