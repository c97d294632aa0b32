//! A thread's access to a heap, and what it can read from or write to one page.

pub mod gaps;
pub mod marks;

use core::ptr::NonNull;

use super::ScatterConfig;
use super::layout::class::QUANTUM;
use super::layout::geometry::{Geometry, PAGE_WORDS, Page};
use super::layout::state::{Change, State};
use crate::platform::sealed::Sealed;
use crate::platform::{Alone, Context, InMemory, OnStack, Order, Together, Update, opaque};

/// One thread's access to a heap. A trait, so that functions can take it without naming two types.
pub trait Pages: OnStack {
    type Context: Context;
    type Config: ScatterConfig;

    fn cx(&self) -> Self::Context;
    fn geometry(&self) -> &Geometry<Self::Config>;

    /// For a lane that has no company in this call.
    #[inline(always)]
    fn alone(&self) -> View<Alone<Self::Context>, Self::Config> {
        View::new(Alone(self.cx()), self.geometry())
    }

    /// A copy for the end of the hot path, or to lend to a function that is not inlined. Lending the
    /// original would make the hot path keep it in memory.
    #[inline(always)]
    fn parked(&self) -> View<Self::Context, Self::Config> {
        View::new(self.cx().reread(), &self.geometry().afresh())
    }

    #[inline(always)]
    #[track_caller]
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

    /// Sends one update to the states of some pages of a zone, each of which has the bits `known`.
    #[inline(always)]
    fn send_to_states(&self, first: Page, count: u32, update: Update, operand: u64, known: u64) {
        let (cx, mut word, mut left) = (self.cx(), self.geometry().state_word(first), count);
        let send = |word: u32, place: u32| {
            let old = cx.skip(word).send(place * PAGE_WORDS, update, operand);
            debug_assert!(old.is_none_or(|old| old & known == known));
        };
        while left > 0 {
            // Written out eight times, it takes a fifth of the instructions.
            let step = if left >= 8 {
                (0..8).for_each(|place| send(word, place));
                8
            } else {
                send(word, 0);
                1
            };
            (word, left) = (word + step * PAGE_WORDS, opaque(left - step));
        }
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

// SAFETY: each call makes its own.
unsafe impl<X, Config> OnStack for View<X, Config> {}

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
