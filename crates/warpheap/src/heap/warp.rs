//! One block for many lanes.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use super::{AllocError, Heap};
use crate::platform::{Context, Lanes};
use crate::policy::{Alignment, Creation};

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Allocates one block, and gives it to each of `lanes`. A CPU thread is a warp of its own.
    ///
    /// # Safety
    ///
    /// The caller is one of `lanes`, and all of them make this call with the same arguments.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn allocate_for_warp(
        &self,
        lanes: Lanes,
        layout: Layout,
    ) -> Result<NonNull<u8>, AllocError> {
        let lanes = lanes.seen_by(self.cx.lane());
        let block = if lanes.is_led_by(self.cx.lane()) { self.allocate(layout).ok() } else { None };
        let address = block.map_or(0, |block| block.expose_provenance().get() as u64);
        // Passes the leader's acquire on.
        self.cx.sync(lanes);
        let address = self.cx.shuffle_word(lanes, address, lanes.leader());
        NonNull::new(ptr::with_exposed_provenance_mut(address as usize))
            .ok_or(Self::refusal(layout))
    }

    /// Frees a block once each of `lanes` has finished with it.
    ///
    /// # Safety
    ///
    /// As for [`allocate_for_warp`](Self::allocate_for_warp) and [`free`](Self::free), except that
    /// the accesses of these lanes need no other ordering.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn free_for_warp(&self, lanes: Lanes, block: NonNull<u8>) {
        let lanes = lanes.seen_by(self.cx.lane());
        self.cx.sync(lanes);
        if lanes.is_led_by(self.cx.lane()) {
            // SAFETY: the caller's promise.
            unsafe { self.free(block) };
        }
    }
}
