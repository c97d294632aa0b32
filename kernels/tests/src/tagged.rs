//! The oracle: a block holds its request's number from its allocation until it is freed.

use core::ptr::NonNull;

use bytemuck::{Pod, Zeroable};
use warpheap::Heap;
use warpheap::policy::{Alignment, Creation};
use warpheap_common_kernels::{count, hash};

use crate::Requests;

/// What kernels did and found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Tally {
    /// Requests granted.
    pub granted: u64,
    /// Requests refused.
    pub refused: u64,
    /// Blocks freed.
    pub freed: u64,
    /// Blocks that held a foreign value.
    pub damaged: u64,
}

/// Written with one 128-bit store, which faults on a GPU if the block is misaligned.
#[derive(Clone, Copy, PartialEq)]
#[repr(C, align(16))]
struct Unit([u32; 4]);

const UNIT: usize = size_of::<Unit>();
const POISON: Unit = Unit([u32::MAX; 4]);

impl Unit {
    #[inline(always)]
    fn tag(number: u32) -> Self {
        Self([number, hash(number), !number, 0])
    }
}

/// Visits every unit of a block of up to 8 KiB, and the first of each sixteenth of a larger one.
/// A block that ends within a unit owns the rest, since all blocks here are aligned to one.
#[inline(always)]
fn for_each_unit(block: NonNull<u8>, size: usize, mut visit: impl FnMut(*mut Unit)) {
    let units = size.div_ceil(UNIT);
    let (mut index, step) = (0, if size <= 8192 { 1 } else { units / 16 });
    while index < units {
        visit(block.as_ptr().cast::<Unit>().wrapping_add(index));
        index = if index + 1 == units { units } else { (index + step).min(units - 1) };
    }
}

impl Tally {
    /// Allocates and tags the block of a request.
    #[inline(always)]
    pub(crate) fn take<C: Creation, A: Alignment>(
        &mut self,
        heap: Heap<'_, C, A>,
        requests: &Requests,
        number: u32,
    ) -> Option<NonNull<u8>> {
        let layout = requests.layout(number);
        let block = layout.and_then(|layout| heap.allocate(layout).ok());
        // SAFETY: the block is new.
        unsafe { self.admit(block, requests.size(number), number) };
        block
    }

    /// Counts the answer to a request, and tags its block.
    ///
    /// # Safety
    ///
    /// The block has `size` bytes, and is the caller's.
    #[inline(always)]
    pub(crate) unsafe fn admit(&mut self, block: Option<NonNull<u8>>, size: usize, number: u32) {
        match block {
            Some(block) => {
                self.granted += 1;
                // SAFETY: the units lie in the block.
                let tag = |unit: *mut Unit| unsafe { unit.write(Unit::tag(number)) };
                for_each_unit(block, size, tag);
            }
            None => self.refused += 1,
        }
    }

    /// Checks a block's tag, poisons it with plain stores and frees it.
    ///
    /// # Safety
    ///
    /// The block came from `take` with these arguments, and is the caller's.
    #[inline(always)]
    pub(crate) unsafe fn give_back<C: Creation, A: Alignment>(
        &mut self,
        heap: Heap<'_, C, A>,
        requests: &Requests,
        number: u32,
        block: NonNull<u8>,
    ) {
        let mut intact = true;
        // SAFETY: the caller's promise. Volatile, so that the tag is read back from memory.
        unsafe {
            for_each_unit(block, requests.size(number), |unit| {
                intact &= unit.read_volatile() == Unit::tag(number);
                unit.write(POISON);
            });
            heap.free(block);
        }
        self.freed += 1;
        self.damaged += u64::from(!intact);
    }

    /// # Safety
    ///
    /// `total` is valid, and only used atomically during this kernel.
    #[inline(always)]
    pub(crate) unsafe fn add_to(self, total: *mut Self) {
        let amounts: [u64; 4] = bytemuck::cast(self);
        for (index, amount) in amounts.into_iter().enumerate().filter(|(_, amount)| *amount > 0) {
            // SAFETY: the caller's promise.
            unsafe { count(total.cast::<u64>().add(index), amount) };
        }
    }
}
