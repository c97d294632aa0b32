//! The rest of an allocation on an elastic heap, once the search for a slot is over.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::admit::Task;
use super::pressure::Urge;
use super::supply::Setback;
use super::turn::{self, Turn};
use super::{pressure, reach};
use crate::creation::scatter::layout::bits::scramble;
use crate::creation::scatter::layout::class::{QUANTUM, last_byte};
use crate::creation::scatter::layout::geometry::Growing;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::pages::{Pages, View};
use crate::creation::scatter::{ScatterConfig, extents, slabs};
use crate::platform::{Context, Lanes, Order, Update, highest_bit, keep_in_memory};

/// A waiting warp sleeps a quarter longer each time, between these times.
const SHORTEST_NAP: u32 = 1 << 9;
const LONGEST_NAP: u32 = 1 << 15;
/// One in this many warps that have found their slots late asks whether the heap should grow.
const PICKED_FROM: u32 = if cfg!(test) { 1 } else { 16 };

pub(super) struct Call<X, Config> {
    /// The heap as far as `seen`, which the whole group agrees on.
    pub heap: View<X, Config>,
    pub seen: Reach,
    /// The lanes on this heap that are still in the call.
    group: Lanes,
    pub layout: Layout,
    block: Option<NonNull<u8>>,
}

/// Whether this lane calls [`go_on`]. Of those with a slot, a few are enough to tell that it is time to grow.
#[inline(always)]
pub fn goes_on(heap: &impl Pages, lanes: Lanes, block: Option<NonNull<u8>>) -> bool {
    let is_picked = |block: NonNull<u8>| {
        lanes.is_led_by(heap.cx().lane())
            & scramble(block.addr().get() as u32).is_multiple_of(PICKED_FROM)
    };
    heap.geometry().is_elastic() && block.is_none_or(is_picked)
}

/// Each of `lanes` makes this call, with the slot that it has found, if any.
#[inline(never)]
pub fn go_on(
    heap: &impl Pages,
    lanes: Lanes,
    layout: Layout,
    block: Option<NonNull<u8>>,
) -> Option<NonNull<u8>> {
    let group = heap.cx().peers(lanes, 0);
    let mut call = Call::new(heap.parked(), group, layout, block);
    keep_in_memory(&mut call);
    let mut has_grown = call.look();
    loop {
        has_grown = has_grown || call.grow_ahead();
        if !call.stays(call.block.is_none()) {
            return call.block;
        }
        if !has_grown {
            call.block = extents::allocate(&call.heap, call.group, call.layout);
            if !call.stays(call.block.is_none() && call.has_hope()) || !call.grow(Urge::Refused) {
                return call.block;
            }
        }
        call.block = slabs::start_over(&call.heap, call.group, call.layout);
        has_grown = false;
    }
}

impl<X: Context, Config: ScatterConfig> Call<X, Config> {
    /// It must [`look`](Self::look) first.
    #[inline(always)]
    pub fn new(
        heap: View<X, Config>,
        group: Lanes,
        layout: Layout,
        block: Option<NonNull<u8>>,
    ) -> Self {
        Self { heap, seen: Reach(0), group, layout, block }
    }

    #[inline(always)]
    fn leads(&self) -> bool {
        self.group.is_led_by(self.heap.cx().lane())
    }

    /// Without the padding before the block, which only the first of many needs.
    #[inline(always)]
    fn length(&self) -> u64 {
        (last_byte(self.layout) / QUANTUM as usize) as u64 + 1
    }

    /// Parts the group. Those that do not stay return from the call.
    #[inline(never)]
    fn stays(&mut self, stays: bool) -> bool {
        self.group = self.heap.cx().ballot(self.group, stays);
        stays
    }

    #[inline(never)]
    fn any(&self, vote: bool) -> bool {
        !self.heap.cx().ballot(self.group, vote).is_empty()
    }

    /// The leader's word, with all that the leader has acquired.
    #[inline(never)]
    fn share(&self, word: u64) -> u64 {
        self.heap.cx().sync(self.group);
        self.heap.cx().shuffle_word(self.group, word, self.group.leader())
    }

    /// Brings the group's view up to date. Returns whether that has given any lane more pages.
    #[inline(never)]
    pub fn look(&mut self) -> bool {
        let now = if self.leads() { reach(self.heap.cx(), self.heap.geometry()).0 } else { 0 };
        self.seen = Reach(self.share(now));
        let (old, new) = (self.heap.geometry(), self.heap.geometry().planned().within(self.seen));
        let has_more = new.page_count() > old.page_count();
        self.heap = View::new(self.heap.cx(), &new);
        self.any(has_more)
    }

    /// Grows if the leader sees a reason. Returns whether the heap has grown.
    #[inline(always)]
    fn grow_ahead(&mut self) -> bool {
        let urge = if self.leads() {
            pressure::urge(&self.heap, self.seen, self.block.is_some())
        } else {
            Urge::None
        };
        self.any(urge != Urge::None) && self.grow(urge)
    }

    /// Growing to the limit for a block that cannot fit would only take memory from others.
    #[inline(never)]
    fn has_hope(&self) -> bool {
        let padding = (self.layout.align() - 1) / QUANTUM as usize;
        let has_hope = pressure::may_fit(&self.heap, self.seen, self.length() + padding as u64)
            || reach(self.heap.cx(), self.heap.geometry()) != self.seen;
        if !has_hope {
            turn::blame(&self.heap, Setback::Limit);
        }
        has_hope
    }

    /// Helps the heap grow, until it has or cannot. Returns whether it has. The leader's urge counts.
    #[inline(never)]
    pub fn grow(&mut self, urge: Urge) -> bool {
        // A request that has not searched yet may be far too large, or fit somewhere.
        let page = self.heap.geometry().page_quanta().into();
        let most = if urge == Urge::Refused { u64::MAX } else { page };
        let length = if self.block.is_some() { 0 } else { self.length().min(most) };
        self.want(length, true);
        let first = self.leads().then(|| Turn::read(&self.heap));
        loop {
            let task = Task(self.share(first.map_or(0, |first| self.wait(first, urge).0)));
            if !task.is_some() {
                break;
            }
            task.clear(&self.heap, &self.group, self.seen);
            self.meet();
            if self.leads() {
                task.finish(&self.heap, self.seen);
            }
        }
        self.want(length, false);
        let before = self.seen;
        self.look();
        self.seen != before
    }

    /// Passes each lane's cleared words on to the leader.
    #[inline(never)]
    fn meet(&self) {
        self.heap.cx().sync(self.group);
    }

    /// Counts the group's requests as waiting, or no longer. One lane speaks for those of like size.
    #[inline(never)]
    fn want(&self, length: u64, is_joining: bool) {
        let cx = self.heap.cx();
        let alike = cx.peers(self.group, highest_bit(length.min(u32::MAX.into()) as u32));
        if alike.is_led_by(cx.lane()) {
            let sum = length.min(self.heap.geometry().planned().end()) * u64::from(alike.count());
            let word = self.heap.geometry().growing_word(Growing::Wanted);
            cx.send(word, Update::Add, if is_joining { sum } else { sum.wrapping_neg() });
        }
    }

    /// Waits for a task. There is none once the heap has grown, or a turn has failed.
    #[inline(never)]
    fn wait(&self, first: Turn, urge: Urge) -> Task {
        let (heap, mut nap) = (&self.heap, SHORTEST_NAP);
        loop {
            let turn = Turn::read(heap);
            let word = heap.geometry().shared_word(super::Shared::Reach);
            let is_over = turn.has_failed_since(first) | (urge == Urge::Help) & !turn.is_taken();
            if is_over || heap.cx().load(word, Order::Relaxed) != self.seen.0 {
                return Task::NONE;
            }
            turn.try_to_grow(heap, self.seen, urge);
            let task = Task::draw(heap);
            if task.is_some() {
                return task;
            }
            heap.cx().pause(nap);
            nap = (nap + nap / 4).min(LONGEST_NAP);
        }
    }
}
