//! Takes and releases the memory of a span.
//!
//! A span takes the slots that it covers like any other block, whatever their size. A slot that it
//! covers in part is split: the slot stays taken, and its other grains get bits of their own. Whoever
//! flips a bit from free to taken owns what it stands for.

use crate::creation::scatter::constants::{COARSE_SLOTS, FAN};
use crate::creation::scatter::layout::bits::ones;
use crate::creation::scatter::layout::geometry::Bitmap;
use crate::creation::scatter::layout::state::{
    CLAIM, COARSE, FREED, KIND, MIXED, State, WATCHED, WHOLE, freeing,
};
use crate::creation::scatter::view::Pages;
use crate::creation::scatter::{holes, pages, sets};
use crate::platform::{Context, InMemory, Order, divide_small, keep_in_memory};

/// The change with which a claim leaves a page.
const LEAVE: u64 = (CLAIM + 1).wrapping_neg();

/// What a claim has found.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub is_won: bool,
    pub is_watched: bool,
}

/// A walk over a span, page by page and part by part.
struct Walk {
    /// Where the span ends, and the part that the walk has come to.
    end: u64,
    page: u32,
    from: u32,
    until: u32,
    /// The part's first slot, and how many it covers whole: none if it is a piece of one.
    slot: u32,
    slots: u32,
    unit: u32,
    /// What the page's count has yet to learn.
    change: u64,
    is_watched: bool,
    _in_memory: InMemory,
}

impl Walk {
    #[inline(always)]
    fn new(heap: &impl Pages, start: u64, end: u64) -> Self {
        let ((page, from), _in_memory) = (heap.geometry().split(start), InMemory::default());
        Self {
            end,
            page,
            from,
            until: from,
            slot: 0,
            slots: 0,
            unit: 1,
            change: 0,
            is_watched: false,
            _in_memory,
        }
    }

    #[inline(always)]
    fn position(&self, heap: &impl Pages, grain: u32) -> u64 {
        heap.geometry().start_of(self.page) + u64::from(grain)
    }

    #[inline(always)]
    fn covers_page(&self, heap: &impl Pages) -> bool {
        (self.until == 0) & (self.position(heap, heap.geometry().page_grains()) <= self.end)
    }

    /// Whether it has had the last part of its page.
    #[inline(always)]
    fn is_done(&self, heap: &impl Pages) -> bool {
        (self.until == heap.geometry().page_grains())
            | (self.position(heap, self.until) == self.end)
    }

    /// Moves to the page's next part. What a page has after its slots is one more, shorter slot.
    #[inline(never)]
    fn next_part(&mut self, heap: &impl Pages) {
        let (page, unit) = (heap.geometry().page_grains(), self.unit);
        let last = (self.end - self.position(heap, 0)).min(page.into()) as u32;
        (self.from, self.slot) = (self.until, divide_small(self.until, unit));
        let end_slot = divide_small(if last == page { last + unit - 1 } else { last }, unit);
        self.slots = if self.slot * unit == self.from { end_slot - self.slot } else { 0 };
        self.until = ((self.slot + self.slots.max(1)) * unit).min(last);
    }

    #[inline(always)]
    fn settle(&mut self, heap: &impl Pages, page: u32, change: u64) {
        self.is_watched |= pages::change(heap, page, change).has(WATCHED);
    }

    /// Gives back what it has taken since `start`. The page before has yet to learn of `earlier`.
    #[inline(never)]
    fn give_up(&mut self, heap: &impl Pages, start: u64, earlier: Option<u64>) {
        self.settle(heap, self.page, self.change);
        if let Some(change) = earlier {
            self.settle(heap, self.page - 1, change);
        }
        self.is_watched |= release(heap, start, self.position(heap, self.from));
        // It counts as a free, which tells `is_border` that something has happened.
        self.settle(
            heap,
            self.page,
            LEAVE.wrapping_add(if heap.state(self.page).is_absent() { 0 } else { FREED }),
        );
        if earlier.is_some() {
            self.settle(heap, self.page - 1, LEAVE);
        }
        // A watcher may have found any of it taken.
        if self.is_watched {
            holes::report(heap, start, self.position(heap, self.until));
        }
    }

    #[inline(always)]
    fn slot_grains(&self, heap: &impl Pages) -> (u32, u32) {
        (self.slot * self.unit, ((self.slot + 1) * self.unit).min(heap.geometry().page_grains()))
    }

    #[inline(never)]
    fn take_part(&mut self, heap: &impl Pages) -> bool {
        if take_bits(heap, self.page, Bitmap::Slots, self.slot, self.slot + self.slots.max(1)) {
            self.change = self.change.wrapping_add(self.slots.max(1).into());
            if self.slots == 0 {
                // Release: the slot's earlier contents, for those that take the rest.
                heap.cx().fence(Order::Release);
                flip_bits(heap, self.page, Bitmap::Grains, self.slot_grains(heap).0, self.from);
                flip_bits(heap, self.page, Bitmap::Grains, self.until, self.slot_grains(heap).1);
            }
            return true;
        }
        let is_won =
            self.slots == 0 && take_bits(heap, self.page, Bitmap::Grains, self.from, self.until);
        if !is_won & (self.slots == 0) {
            self.join(heap);
        }
        is_won
    }

    /// Makes the part's slot a free one, if all its grains are free. Each thread that gives some back
    /// tries this.
    #[inline(never)]
    fn join(&mut self, heap: &impl Pages) {
        loop {
            // Of two threads that give grains back at once, one must see the other's.
            let (grains, (start, end)) =
                (heap.geometry().bitmap(self.page, Bitmap::Grains), self.slot_grains(heap));
            if holes::over_bits(&holes::careful(heap), grains, start, end, true) < end {
                return;
            }
            if take_bits(heap, self.page, Bitmap::Grains, start, end) {
                // Release: what the grains' last owners wrote.
                heap.cx().fence(Order::Release);
                flip_bits(heap, self.page, Bitmap::Slots, self.slot, self.slot + 1);
                self.change = self.change.wrapping_add(freeing(1));
                return;
            }
        }
    }
}

/// Takes all of a span, or nothing.
#[inline(never)]
pub fn take(heap: &impl Pages, start: u64, end: u64) -> Outcome {
    let _together = heap.together();
    let mut walk = Walk::new(heap, start, end);
    keep_in_memory(&mut walk);
    // It stays in a page until it has the next one's part, since its end so far is no border for others.
    let mut earlier = None;
    keep_in_memory(&mut earlier);
    while walk.position(heap, walk.until) < walk.end {
        walk.change = 0;
        let opened = u64::from(WHOLE) * KIND + MIXED + CLAIM + 2;
        if !walk.covers_page(heap) || pages::open(heap, walk.page, State(0), opened).is_err() {
            let state = enter(heap, walk.page);
            walk.unit = heap.geometry().unit(state);
            while !walk.is_done(heap) {
                walk.next_part(heap);
                if state.is_solid() || !walk.take_part(heap) {
                    walk.give_up(heap, start, earlier);
                    return Outcome { is_won: false, is_watched: false };
                }
            }
        }
        if let Some(change) = earlier.replace(walk.change) {
            walk.settle(heap, walk.page - 1, change.wrapping_add(LEAVE));
        }
        (walk.page, walk.until) = (walk.page + 1, 0);
    }
    walk.settle(heap, walk.page - 1, walk.change.wrapping_add(LEAVE));
    let mut page = heap.geometry().split(start).0;
    while page < walk.page {
        sets::tidy_empty(heap, page);
        page = (page | (FAN - 1)) + 1;
    }
    Outcome { is_won: true, is_watched: walk.is_watched }
}

/// Gives up a span, after a release. Returns whether it touches a watched page.
#[inline(never)]
pub fn release(heap: &impl Pages, start: u64, end: u64) -> bool {
    let _together = heap.together();
    let mut walk = Walk::new(heap, start, end);
    keep_in_memory(&mut walk);
    while walk.position(heap, walk.until) < walk.end {
        let state = heap.state(walk.page);
        (walk.unit, walk.change) = (heap.geometry().unit(state), 0);
        if state.is_solid() & walk.covers_page(heap) {
            (walk.until, walk.change) = (walk.unit, freeing(1));
        } else if state.is_solid() {
            walk.unit = cut_up(heap, walk.page);
        }
        while !walk.is_done(heap) {
            walk.next_part(heap);
            if walk.slots > 0 {
                flip_bits(heap, walk.page, Bitmap::Slots, walk.slot, walk.slot + walk.slots);
                walk.change = walk.change.wrapping_add(freeing(walk.slots));
            } else {
                // Once the grains are free, another thread could join the slot and empty the page.
                pages::pin(heap, walk.page);
                walk.change = walk.change.wrapping_sub(1);
                flip_bits(heap, walk.page, Bitmap::Grains, walk.from, walk.until);
                walk.join(heap);
            }
        }
        walk.settle(heap, walk.page, walk.change);
        (walk.page, walk.until) = (walk.page + 1, 0);
    }
    walk.is_watched
}

/// Makes a whole page of this thread's a coarse one whose slots it has, and returns their grains.
#[inline(never)]
fn cut_up(heap: &impl Pages, page: u32) -> u32 {
    let slots = heap.geometry().page_grains().min(COARSE_SLOTS);
    flip_bits(heap, page, Bitmap::Slots, 0, slots);
    // Release: the bits, for those that find the new kind.
    heap.cx().fence(Order::Release);
    pages::change(heap, page, u64::from(slots - 1).wrapping_sub(u64::from(WHOLE - COARSE) * KIND));
    heap.geometry().coarse_unit()
}

/// Whether a block ends at a position, and not just the part that an unfinished claim has taken. A block
/// that was placed behind that would leave a useless hole if the claim failed.
#[inline(never)]
pub fn is_border(heap: &impl Pages, position: u64) -> bool {
    let word = heap.geometry().state_word(heap.geometry().split(position - 1).0);
    let before = heap.cx().load(word, Order::Relaxed);
    before % FREED < CLAIM
        && holes::over_free(heap, position, position - 1) == position
        && heap.cx().load(word, Order::Relaxed) == before
}

/// Pins a page, opens it if it is empty, and returns its state.
#[inline(never)]
fn enter(heap: &impl Pages, page: u32) -> State {
    let _together = heap.together();
    let opened = u64::from(COARSE) * KIND + MIXED;
    if pages::open(heap, page, State(0), opened + CLAIM + 1).is_ok() {
        return State(opened);
    }
    let mut state = pages::change(heap, page, CLAIM + 1).plus(CLAIM + 1);
    while state.is_empty() {
        state = pages::open(heap, page, state, opened).err().unwrap_or(State(opened));
    }
    if !state.has(MIXED) && !state.is_absent() {
        heap.cx().fetch_or(heap.geometry().state_word(page), MIXED, Order::Relaxed);
    }
    state
}

/// Those bits of the word with bit `from` that lie from there up to `until`.
#[inline(always)]
fn bits_from(from: u32, until: u32) -> u64 {
    ones(until - from) << (from % 64)
}

/// Takes all of some bits, or none.
#[inline(never)]
fn take_bits(heap: &impl Pages, page: u32, bitmap: Bitmap, from: u32, until: u32) -> bool {
    let _together = heap.together();
    let (cx, mut at) = (heap.cx(), from);
    while at < until {
        let (word, wanted) = (heap.geometry().bitmap(page, bitmap) + at / 64, bits_from(at, until));
        // Acquire: the writes of their last owners.
        let free = match bitmap {
            Bitmap::Slots => !cx.fetch_or(word, wanted, Order::Acquire),
            _ => cx.fetch_and(word, !wanted, Order::Acquire),
        };
        if free & wanted != wanted {
            // Acquire: as in `flip_bits`.
            cx.fetch_xor(word, free & wanted, Order::Acquire);
            flip_bits(heap, page, bitmap, from, at);
            return false;
        }
        at = (at | 63) + 1;
    }
    true
}

/// Flips some bits that this thread owns.
#[inline(never)]
fn flip_bits(heap: &impl Pages, page: u32, bitmap: Bitmap, mut from: u32, until: u32) {
    let _together = heap.together();
    while from < until {
        let word = heap.geometry().bitmap(page, bitmap) + from / 64;
        // Acquire: the flag of a watcher that has found them taken.
        heap.cx().fetch_xor(word, bits_from(from, until), Order::Acquire);
        from = (from | 63) + 1;
    }
}
