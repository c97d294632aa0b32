//! Free blocks that a policy lends to one thread, for [`Scratch`](crate::Scratch).

use core::ptr::{self, NonNull};

/// How many blocks a thread asks for, of 16 bytes and of each doubling. They come to 8 KiB.
#[cfg(not(test))]
pub(crate) const LOAN_BLOCKS: [u32; 7] = [32, 16, 8, 4, 4, 2, 4];
#[cfg(test)]
pub(crate) const LOAN_BLOCKS: [u32; 1] = [2];

/// One loan for each of those sizes.
#[doc(hidden)]
pub type Loans = [Loan; LOAN_BLOCKS.len()];

/// Places for blocks of one size, side by side. Each has a bit, from the highest place down.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Loan {
    /// The address behind the first place; zero if nothing is lent.
    pub(crate) end: usize,
    /// The blocks that the thread may hand out. To the policy they are live.
    pub(crate) free: u32,
    /// Live blocks that the thread has freed, and that start where a place does.
    pub(crate) freed: u32,
}

impl Loan {
    pub(crate) const NONE: Self = Self { end: 0, free: 0, freed: 0 };

    /// The blocks of the loan with this index have two to the power of this many bytes.
    #[inline(always)]
    pub(crate) const fn shift(index: usize) -> u32 {
        4 + index as u32
    }

    #[inline(always)]
    pub(crate) fn block(&self, index: usize, place: u32) -> NonNull<u8> {
        let address = self.end - ((place as usize + 1) << Self::shift(index));
        // SAFETY: a place lies in a heap's data area.
        unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(address)) }
    }
}
