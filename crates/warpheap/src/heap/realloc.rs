//! Calls that change a block's size.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::bulk::transfer;
use super::{AllocError, Heap};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes};
use crate::policy::{Alignment, Creation, UsableSize, aligned};

/// Where a block that moves gets its new place, and leaves its old one.
pub(super) trait Mover {
    #[track_caller]
    fn take(&self, layout: Layout) -> Option<NonNull<u8>>;

    /// # Safety
    ///
    /// As for [`Heap::free`].
    #[track_caller]
    unsafe fn give_back(&self, block: NonNull<u8>);
}

impl<C: Creation, A: Alignment> Mover for Heap<'_, C, A> {
    #[inline(always)]
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.request(layout).ok()
    }

    #[inline(always)]
    unsafe fn give_back(&self, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { self.free(block) }
    }
}

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Changes a block's size and keeps its contents and alignment. It stays where it is if it has
    /// room, or can grow there. After a refusal the old block is still live and unchanged.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free), and the block has the size and alignment of `layout`. After a
    /// success only the returned pointer may be used.
    #[inline]
    #[track_caller]
    pub unsafe fn reallocate(
        &self,
        block: NonNull<u8>,
        layout: Layout,
        new_size: usize,
    ) -> Result<NonNull<u8>, AllocError> {
        // SAFETY: the caller's promise.
        unsafe { self.reallocate_through(self, block, layout, new_size) }
    }

    /// # Safety
    ///
    /// As for [`reallocate`](Self::reallocate). `mover` is for this heap.
    #[inline]
    #[track_caller]
    pub(super) unsafe fn reallocate_through(
        &self,
        mover: &impl Mover,
        block: NonNull<u8>,
        layout: Layout,
        new_size: usize,
    ) -> Result<NonNull<u8>, AllocError> {
        let (cx, lanes) = (self.cx, self.cx.lanes());
        // SAFETY: the caller's promise.
        let stays =
            unsafe { C::resize_in_place(cx, &self.geometry(), block, layout.size(), new_size) };
        let new = Self::layout(new_size, layout.align());
        // SAFETY: the caller's promise.
        match unsafe {
            self.relocate(mover, lanes, block, layout.size(), new.ok().filter(|_| !stays))
        } {
            Some(moved) => Ok(moved),
            None if stays => Ok(block),
            None => self.tallied(new.and_then(|new| Err(Self::refusal(new)))),
        }
    }

    /// Makes a block smaller and gives back as much memory as it can, by moving the block if need
    /// be. It never fails: if the move is refused or promises to free nothing, the block stays.
    ///
    /// # Safety
    ///
    /// As for [`reallocate`](Self::reallocate), and `new_size` is at most the layout's size.
    #[inline]
    #[track_caller]
    pub unsafe fn shrink_to_fit(
        &self,
        block: NonNull<u8>,
        layout: Layout,
        new_size: usize,
    ) -> NonNull<u8> {
        // SAFETY: the caller's promise, by which the new layout is as valid as the old.
        unsafe {
            let new = Layout::from_size_align_unchecked(new_size, layout.align());
            self.refit(self, block, layout.size(), new).unwrap_or(block)
        }
    }

    /// Grows a block in place if it can, and shrinks it wherever that frees the most. Only growing
    /// and a stricter alignment can be refused.
    ///
    /// # Safety
    ///
    /// As for [`relocate`](Self::relocate).
    #[inline]
    #[track_caller]
    pub(super) unsafe fn refit(
        &self,
        mover: &impl Mover,
        block: NonNull<u8>,
        old_size: usize,
        layout: Layout,
    ) -> Result<NonNull<u8>, AllocError> {
        let (cx, geometry, size) = (self.cx, &self.geometry(), layout.size());
        let lanes = cx.lanes();
        let is_aligned = block.addr().get() & (layout.align() - 1) == 0;
        let can_stay = is_aligned && size <= old_size;
        // SAFETY: the caller's promise.
        unsafe {
            let had_better_move = !is_aligned
                || size < old_size
                    && aligned::<A>(layout)
                        .is_some_and(|layout| C::shrinks_by_moving(cx, geometry, block, layout));
            // Not a loop over the two ways, before which the compiler would fill twice the registers.
            let stays = !had_better_move && C::resize_in_place(cx, geometry, block, old_size, size);
            if let Some(moved) =
                self.relocate(mover, lanes, block, old_size, (!stays).then_some(layout))
            {
                return Ok(moved);
            }
            let stays = stays
                || had_better_move
                    && is_aligned
                    && C::resize_in_place(cx, geometry, block, old_size, size);
            if stays | can_stay { Ok(block) } else { self.tallied(Err(Self::refusal(layout))) }
        }
    }

    /// Moves a block, if it is given a layout and that is granted. Each of `lanes` makes this call,
    /// so that those whose blocks stay help with the others' copies.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free), and the block has `old_size` bytes. `mover` is for this heap.
    #[inline]
    #[track_caller]
    unsafe fn relocate(
        &self,
        mover: &impl Mover,
        lanes: Lanes,
        block: NonNull<u8>,
        old_size: usize,
        layout: Option<Layout>,
    ) -> Option<NonNull<u8>> {
        self.cx.rejoin(lanes.mask());
        let (mut moved, mut size) = (None, 0);
        if let Some(layout) = layout
            && let Some(new) = mover.take(layout)
        {
            (moved, size) = (Some(new), old_size.min(layout.size()));
        }
        // SAFETY: both blocks have `size` bytes, and the rest is the caller's promise.
        unsafe {
            let to = moved.unwrap_or(block).as_ptr();
            transfer(self.cx, lanes, block.as_ptr(), to, size, A::BYTES);
            if moved.is_some() {
                mover.give_back(block);
            }
        }
        self.cx.rejoin(lanes.mask());
        moved
    }
}

impl<C: UsableSize, A: Alignment> Heap<'_, C, A> {
    /// How many bytes of a block may be used: at least as many as were asked for.
    ///
    /// # Safety
    ///
    /// `block` came from this heap and is still live.
    #[inline]
    pub unsafe fn usable_size(&self, block: NonNull<u8>) -> usize {
        // SAFETY: the caller's promise.
        unsafe { C::usable_size(self.cx, &self.geometry(), block) }
    }

    /// [`reallocate`](Self::reallocate) without the old layout. A block that moves has the heap's
    /// alignment.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free). After a success only the returned pointer may be used.
    #[inline]
    #[track_caller]
    pub unsafe fn realloc(
        &self,
        block: NonNull<u8>,
        new_size: usize,
    ) -> Result<NonNull<u8>, AllocError> {
        // SAFETY: the caller's promise.
        unsafe {
            self.reallocate(block, Self::layout(self.usable_size(block), A::BYTES)?, new_size)
        }
    }
}
