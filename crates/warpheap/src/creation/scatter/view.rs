//! One thread's access to a heap.

use core::ptr::NonNull;

use super::ScatterConfig;
use super::constants::GRAIN;
use super::layout::geometry::{Geometry, Shared};
use super::layout::reach::Reach;
use super::layout::state::State;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, InMemory, Order, Together};

/// A trait, so that functions can take a [`View`] without naming two types.
pub trait Pages {
    type Context: Context;
    type Config: ScatterConfig;

    fn cx(&self) -> Self::Context;
    fn geometry(&self) -> &Geometry<Self::Config>;

    /// A copy to lend to a function that is not inlined. Lending the original would make the hot
    /// path keep it in memory.
    #[inline(always)]
    fn parked(&self) -> View<Self::Context, Self::Config> {
        View::new(self.cx().reread(), &self.geometry().afresh())
    }

    /// With only the pages that the heap has now. Those that an elastic one has yet to reach have no metadata.
    #[inline(always)]
    fn present(&self) -> View<Self::Context, Self::Config> {
        let geometry = *self.geometry();
        View::new(
            self.cx(),
            &if geometry.is_elastic() { geometry.within(self.reach()) } else { geometry },
        )
    }

    #[inline(always)]
    fn reach(&self) -> Reach {
        reach_at(self.cx(), self.shared(Shared::Reach))
    }

    /// The same, but not known before a [`late_zero`](crate::platform::late_zero) is.
    #[inline(always)]
    fn after(&self, zero: u32) -> View<Self::Context, Self::Config> {
        View::new(self.cx(), &self.geometry().after(zero))
    }

    #[inline(always)]
    #[track_caller]
    fn together(&self) -> Together<Self::Context> {
        Together::new(self.cx())
    }

    #[inline(always)]
    fn state(&self, page: u32) -> State {
        State(self.cx().load(self.geometry().state_word(page), Order::Relaxed))
    }

    #[inline(always)]
    fn shared(&self, word: Shared) -> u32 {
        self.geometry().shared_word(word)
    }

    #[inline(always)]
    fn position_of(&self, block: NonNull<u8>) -> u64 {
        ((block.addr().get() - self.cx().data().addr()) / GRAIN as usize) as u64
    }

    #[inline(always)]
    fn block_at(&self, position: u64) -> NonNull<u8> {
        let offset = position as usize * GRAIN as usize;
        // SAFETY: the data area does not contain address zero.
        unsafe { NonNull::new_unchecked(self.cx().data().wrapping_add(offset)) }
    }
}

pub struct View<X, Config> {
    cx: X,
    geometry: Geometry<Config>,
    _in_memory: InMemory,
}

impl<X: Context, Config: ScatterConfig> View<X, Config> {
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

#[inline(always)]
pub fn reach_at(cx: impl Context, word: u32) -> Reach {
    // Acquire: the cleared metadata of every zone that it covers.
    Reach(cx.load(word, Order::Acquire))
}

/// Adds `change` to a shared word for each lane that is here, in one update. Returns the word from before.
#[inline(never)]
pub fn add_together(heap: &impl Pages, word: Shared, change: u64, order: Order) -> u64 {
    let (cx, lanes) = (heap.cx(), heap.cx().lanes());
    let key = ((change ^ change >> 34) as u32) << 3 | word as u32;
    let (group, mut old) = (cx.peers(lanes, key), 0);
    // Passes each lane's earlier updates on to its leader.
    cx.sync(lanes);
    if group.is_led_by(cx.lane()) {
        let sum = change.wrapping_mul(group.count().into());
        old = cx.fetch_add(heap.shared(word), sum, order);
    }
    cx.sync(lanes);
    cx.shuffle_word(lanes, old, group.leader())
}
