//! One thread's access to a heap.

use core::cell::UnsafeCell;
use core::ptr::NonNull;

use super::constants::QUANTUM;
use super::layout::geometry::Geometry;
use super::layout::node::Page;
use super::layout::state::State;
use crate::platform::{Context, Order};

pub struct View<X> {
    pub cx: X,
    pub geometry: Geometry,
    /// Makes a function that borrows the view read it anew after each atomic. Otherwise it would keep
    /// all that follows from the geometry in registers, and every kernel would need as many.
    _in_memory: UnsafeCell<()>,
}

impl<X: Context> View<X> {
    #[inline(always)]
    pub fn new(cx: X, geometry: Geometry) -> Self {
        Self { cx, geometry, _in_memory: UnsafeCell::new(()) }
    }

    /// A copy for the end of the hot path, or to lend to a function that is not inlined. Lending the
    /// original would make the hot path keep it in memory.
    #[inline(always)]
    pub fn parked(&self) -> Self {
        Self::new(self.cx.reread(), self.geometry.afresh())
    }

    #[inline(always)]
    pub fn state(&self, page: Page, order: Order) -> State {
        State(self.cx.load(self.geometry.state_word(page), order))
    }

    /// Adds to a page's state, and returns what that was before.
    #[inline(always)]
    pub fn change(&self, page: Page, change: u64, order: Order) -> State {
        State(self.cx.fetch_add(self.geometry.state_word(page), change, order))
    }

    /// Reads a word with an update that changes nothing. If it misses a later update that acquires,
    /// that one gets to see all that this thread has released. A load would leave no such trace.
    #[inline(always)]
    pub fn peek(&self, word: u32, order: Order) -> u64 {
        self.cx.fetch_or(word, 0, order)
    }

    #[inline(always)]
    pub fn position_of(&self, block: NonNull<u8>) -> u64 {
        ((block.addr().get() - self.cx.data().addr()) / QUANTUM as usize) as u64
    }

    #[inline(always)]
    pub fn block_at(&self, position: u64) -> NonNull<u8> {
        let offset = position as usize * QUANTUM as usize;
        // SAFETY: the data area does not contain address zero.
        unsafe { NonNull::new_unchecked(self.cx.data().wrapping_add(offset)) }
    }
}
