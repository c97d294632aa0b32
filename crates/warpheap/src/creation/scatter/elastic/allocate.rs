//! The rest of an allocation on an elastic heap, once the search for a slot is over.

use core::ptr::NonNull;

use super::admit::Task;
use super::turn::{Need, Turn};
use super::{pressure, vacancy};
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::layout::bits::Dice;
use crate::creation::scatter::layout::geometry::Shared;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::layout::span::Shape;
use crate::creation::scatter::view::{Pages, View};
use crate::creation::scatter::{ScatterConfig, extents, slabs};
use crate::platform::{Context, Lanes, Order, keep_in_memory};

/// A waiting warp sleeps a quarter longer each time, between these times.
const SHORTEST_NAP: u32 = 1 << 9;
const LONGEST_NAP: u32 = 1 << 15;
/// One in this many warps that have found their slots late takes part in the poll.
const PICKED_FROM: u32 = if cfg!(test) { 1 } else { 16 };

/// A request without a slot would split the slots of other slabs, which slows the heap for long. So it first gives a crowd
/// the time to finish a poll.
const MOST_POLLS: u32 = if cfg!(test) { 1 } else { 16 };

pub(super) struct Call<X, Config> {
    /// The heap as far as `seen`, which the whole group agrees on.
    pub heap: View<X, Config>,
    pub seen: Reach,
    /// The lanes on this heap that are still in the call.
    group: Lanes,
    shape: Shape,
    block: Option<NonNull<u8>>,
    /// Without one, it only helps while another grows the heap.
    pub need: Need,
    /// How many pages a turn has failed to get while it waited, if that has happened.
    failure: u32,
}

/// Whether this lane has its warp call [`go_on`]. Of those with a slot, a few are enough to tell that it is time to grow.
#[inline(always)]
pub fn goes_on(heap: &impl Pages, lanes: Lanes, block: Option<NonNull<u8>>) -> bool {
    let is_picked = |block: NonNull<u8>| {
        lanes.is_led_by(heap.cx().lane())
            & (Dice::new(block.addr().get() as u32).below(PICKED_FROM) == 0)
    };
    heap.geometry().is_elastic() && block.is_none_or(is_picked)
}

/// Each of `lanes` makes this call, with the slot that it has found, if any.
#[inline(never)]
pub fn go_on(
    heap: &impl Pages,
    lanes: Lanes,
    shape: Shape,
    block: Option<NonNull<u8>>,
    ticket: slabs::Ticket,
) -> Option<NonNull<u8>> {
    let group = heap.cx().peers(lanes, 0);
    let mut call = Call::new(heap.parked(), group, shape, block);
    keep_in_memory(&mut call);
    let mut has_grown = call.look();
    loop {
        has_grown = has_grown || call.grow_ahead();
        if !call.stays(call.block.is_none()) {
            return call.block;
        }
        if !has_grown {
            call.block = extents::allocate(&call.heap, call.group, call.shape);
            if !call.stays(call.block.is_none()) || !call.grow_for_block() {
                return call.block;
            }
        }
        call.block = slabs::persevere(&call.heap, &call.shape, ticket);
        has_grown = false;
    }
}

impl<X: Context, Config: ScatterConfig> Call<X, Config> {
    /// It must [`look`](Self::look) first.
    #[inline(always)]
    pub fn new(
        heap: View<X, Config>,
        group: Lanes,
        shape: Shape,
        block: Option<NonNull<u8>>,
    ) -> Self {
        Self { heap, seen: Reach(0), group, shape, block, need: Need::NONE, failure: 0 }
    }

    #[inline(always)]
    fn leads(&self) -> bool {
        self.group.is_led_by(self.heap.cx().lane())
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
        let now = if self.leads() { self.heap.reach().0 } else { 0 };
        self.seen = Reach(self.share(now));
        let (old, new) = (self.heap.geometry(), self.heap.geometry().within(self.seen));
        let has_more = new.page_count() > old.page_count();
        self.heap = View::new(self.heap.cx(), &new);
        self.any(has_more)
    }

    /// Grows if a poll says so, or helps if a request without a slot finds that under way. Returns
    /// whether the heap has grown.
    #[inline(never)]
    fn grow_ahead(&mut self) -> bool {
        let (mut polls, mut turn) = (self.polls(), Turn::read(&self.heap));
        self.need = Need::NONE;
        while polls > 0 && !self.any(turn.is_taken() | turn.is_stalled() | (self.need.pages() > 0))
        {
            self.need = pressure::poll(&self.heap, &self.group, self.seen, self.sought());
            (polls, turn) = (polls - 1, Turn::read(&self.heap));
        }
        self.any((self.need.pages() > 0) | turn.is_taken() & self.block.is_none()) && self.grow()
            || self.look()
    }

    /// For lanes that have found no room. Returns whether this one should search again.
    #[inline(never)]
    fn grow_for_block(&mut self) -> bool {
        let mut shape = self.heap.geometry().extent_for(self.shape);
        keep_in_memory(&mut shape);
        self.need = Need::NONE;
        vacancy::for_block(&self.heap, self.seen, &shape, &mut self.need);
        self.stays(self.has_hope()) && self.grow_as_needed()
    }

    /// How often the group polls. Not at all for a zone or more, which may be refused and must then
    /// have taken nothing.
    #[inline(never)]
    fn polls(&self) -> u32 {
        let geometry = self.heap.geometry();
        if self.any(self.shape.length >= geometry.start_of(FAN)) {
            return 0;
        }
        if self.any(self.block.is_none() && geometry.class_of(self.shape).slots > 0) {
            MOST_POLLS
        } else {
            1
        }
    }

    #[inline(always)]
    fn sought(&self) -> u32 {
        if self.block.is_none() { self.shape.length as u32 } else { 0 }
    }

    /// Whether it has a need, or would see more of the heap by now.
    #[inline(always)]
    pub fn has_hope(&self) -> bool {
        self.need.pages() > 0 || self.heap.reach() != self.seen
    }

    /// Returns whether the heap has grown, or only a greater need than this lane's has failed.
    #[inline(always)]
    pub fn grow_as_needed(&mut self) -> bool {
        let has_grown = self.grow();
        self.stays(has_grown | (self.need.pages() < self.failure))
    }

    /// Helps the heap grow, until it has or a turn fails. Returns whether it has grown. The leader's need counts.
    #[inline(never)]
    fn grow(&mut self) -> bool {
        let first = self.leads().then(|| Turn::read(&self.heap));
        loop {
            let task = first.map_or(Task::NONE, |first| self.wait(first));
            let task = Task(self.share(task.0));
            if !task.is_some() {
                break;
            }
            task.clear(&self.heap, &self.group);
            self.meet();
            if self.leads() {
                task.finish(&self.heap);
            }
        }
        self.failure = self.share(self.failure.into()) as u32;
        let before = self.seen;
        self.look();
        self.seen != before
    }

    /// Passes each lane's cleared words on to the leader.
    #[inline(never)]
    fn meet(&self) {
        self.heap.cx().sync(self.group);
    }

    /// Waits for a task. There is none once the heap has grown, or a turn has failed.
    #[inline(never)]
    fn wait(&mut self, first: Turn) -> Task {
        let (heap, mut nap) = (&self.heap, SHORTEST_NAP);
        loop {
            let turn = Turn::read(heap);
            let word = heap.shared(Shared::Reach);
            self.failure = turn.failure_since(first).unwrap_or(0);
            let is_over = (self.failure > 0) | (self.need.pages() == 0) & !turn.is_taken();
            if is_over || heap.cx().load(word, Order::Relaxed) != self.seen.0 {
                return Task::NONE;
            }
            if turn.try_to_grow(heap, self.seen, &self.need) {
                self.failure = self.need.pages();
                return Task::NONE;
            }
            let task = Task::draw(heap);
            if task.is_some() {
                return task;
            }
            heap.cx().pause(nap);
            nap = (nap + nap / 4).min(LONGEST_NAP);
        }
    }
}
