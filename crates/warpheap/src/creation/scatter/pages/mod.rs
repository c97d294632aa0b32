//! A thread's access to a heap, and what it can read from or write to one page.

pub mod gaps;
pub mod marks;

use core::ptr::NonNull;

use super::ScatterConfig;
use super::layout::class::QUANTUM;
use super::layout::geometry::{Geometry, Page};
use super::layout::state::{Change, State};
use crate::platform::{Alone, Context, InMemory, Order, Together};

/// One thread's access to a heap. A trait, so that functions can take it without naming two types.
pub trait Pages {
    type Context: Context;
    type Config: ScatterConfig;

    fn cx(&self) -> Self::Context;
    fn geometry(&self) -> &Geometry<Self::Config>;

    /// For a lane that has no company in this call.
    #[inline(always)]
    fn alone(&self) -> View<Alone<Self::Context>, Self::Config> {
        View::new(Alone(self.cx()), self.geometry())
    }

    /// A copy to lend to a function that is not inlined. Lending the original would make the hot
    /// path keep it in memory.
    #[inline(always)]
    fn parked(&self) -> View<Self::Context, Self::Config> {
        View::new(self.cx(), self.geometry())
    }

    #[inline(always)]
    fn together(&self) -> Together<Self::Context> {
        Together::new(self.cx())
    }

    #[inline(always)]
    fn state(&self, page: Page, order: Order) -> State {
        State(self.cx().load(self.geometry().state_word(page), order))
    }

    /// Adds to a page's state, and returns what that was before.
    #[inline(always)]
    fn change(&self, page: Page, change: Change, order: Order) -> State {
        State(self.cx().fetch_add(self.geometry().state_word(page), change.0, order))
    }

    #[inline(always)]
    fn position_of(&self, block: NonNull<u8>) -> u64 {
        ((block.addr().get() - self.cx().data().addr()) / QUANTUM as usize) as u64
    }

    /// The block at `offset` bytes into the data area.
    #[inline(always)]
    fn block_at(&self, offset: usize) -> NonNull<u8> {
        // SAFETY: the data area does not contain address zero.
        unsafe { NonNull::new_unchecked(self.cx().data().wrapping_add(offset)) }
    }
}

pub struct View<X, Config> {
    cx: X,
    geometry: Geometry<Config>,
    _in_memory: InMemory,
}

impl<X: Context, Config> View<X, Config> {
    #[inline(always)]
    pub fn new(cx: X, geometry: &Geometry<Config>) -> Self {
        Self { cx, geometry: *geometry, _in_memory: InMemory::default() }
    }
}

impl<X: Context, Config: ScatterConfig> Pages for View<X, Config> {
    type Context = X;
    type Config = Config;

    #[inline(always)]
    fn cx(&self) -> X {
        self.cx
    }

    #[inline(always)]
    fn geometry(&self) -> &Geometry<Config> {
        &self.geometry
    }
}
