//! Takes and releases the memory of a span.
//!
//! A span takes the slots that it covers like any other block, whatever their size. A slot that it
//! covers in part is split: the slot stays taken, and its other grains get bits of their own. Whoever
//! flips a bit from free to taken owns what it stands for.
//!
//! A claim goes from its end to its start. So what it has taken so far ends where its block will, and
//! a rival that goes on behind that leaves no gap.

use crate::creation::scatter::constants::{COARSE_SLOTS, FAN};
use crate::creation::scatter::layout::bits::ones;
use crate::creation::scatter::layout::class::Class;
use crate::creation::scatter::layout::geometry::Bitmap;
use crate::creation::scatter::layout::state::{
    COARSE, KIND, MIXED, State, WATCHED, WHOLE, counting, freeing,
};
use crate::creation::scatter::pages::Move;
use crate::creation::scatter::view::Pages;
use crate::creation::scatter::{hiding, holes, pages, sets};
use crate::platform::{Context, InMemory, Order, divide_small, keep_in_memory};

/// Takes all of a span or nothing. It files what is left of the hole if that is watched or `is_sought`.
#[inline(never)]
pub fn take(heap: &impl Pages, start: u64, end: u64, is_sought: bool) -> bool {
    hiding::begin(heap);
    let together = heap.together();
    let (reached, is_watched) = walk(heap, start, end, true);
    if reached == start {
        let mut page = heap.geometry().split(start).0;
        while heap.geometry().start_of(page) < end {
            sets::tidy_empty(heap, page);
            page = (page | (FAN - 1)) + 1;
        }
        if is_watched | is_sought {
            holes::report_beside(heap, start, end);
        }
    } else if release(heap, reached, end) | is_watched {
        // A watcher may have found any of it taken, and more of the page in which it has failed.
        let page = heap.geometry().split(reached - 1).0;
        holes::report(heap, start.max(heap.geometry().start_of(page)), end);
    }
    drop(together);
    hiding::end(heap);
    reached == start
}

/// Gives up a span, after a release. Returns whether it touches a watched page.
///
/// Its last page goes last. The hole behind it would otherwise seem to start in its middle, and a rival
/// of its size would leave a gap there.
#[inline(never)]
pub fn release(heap: &impl Pages, start: u64, end: u64) -> bool {
    let last = heap.geometry().start_of(heap.geometry().split(end - 1).0).max(start);
    walk(heap, start, last, false).1 | walk(heap, last, end, false).1
}

/// Takes or gives up a span. Returns how far down it has come, and whether it has met a watched page.
#[inline(never)]
fn walk(heap: &impl Pages, start: u64, end: u64, takes: bool) -> (u64, bool) {
    let (_together, mut part) = (heap.together(), Part { start, end, takes, ..Part::default() });
    keep_in_memory(&mut part);
    while part.end > part.start {
        if !part.pass_whole_pages(heap) {
            continue;
        }
        let is_done = if part.takes { part.take_all(heap) } else { part.release_all(heap) };
        if !is_done {
            // Release: the flips for the pages that it has opened, for whoever empties those again.
            heap.cx().fence(Order::Release);
        }
        part.is_watched |= pages::change(heap, part.page, part.change).has(WATCHED);
        part.end = heap.geometry().start_of(part.page) + u64::from(part.until);
        if !is_done {
            break;
        }
    }
    (part.end, part.is_watched)
}

/// One after another, the parts of a span: a row of whole slots in a page, or a piece of one.
#[derive(Default)]
struct Part {
    /// What is left of the span.
    start: u64,
    end: u64,
    takes: bool,
    is_watched: bool,
    page: u32,
    unit: u32,
    /// Where the span starts in the page, and the part's own grains.
    first: u32,
    from: u32,
    until: u32,
    /// Its first slot, and how many it covers whole.
    slot: u32,
    slots: u32,
    /// What the page's state has yet to learn.
    change: u64,
    _in_memory: InMemory,
}

impl Part {
    /// Moves to the next page that needs its slots. Returns false if it has not come to one yet.
    #[inline(always)]
    fn pass_whole_pages(&mut self, heap: &impl Pages) -> bool {
        let (_together, (page, grain)) = (heap.together(), heap.geometry().split(self.end));
        let first =
            heap.geometry().split(self.start + u64::from(heap.geometry().page_grains() - 1)).0;
        if (grain == 0) & (first < page) {
            let passed = pages::flip_whole(heap, first, page, self.takes);
            self.end -= heap.geometry().start_of(passed);
            if (self.end == self.start)
                | (passed > 0) & heap.geometry().split(self.end).0.is_multiple_of(FAN)
            {
                return false;
            }
        }
        let (page, last) = heap.geometry().split(self.end - 1);
        self.first = self.start.saturating_sub(heap.geometry().start_of(page)) as u32;
        (self.page, self.until, self.change) = (page, last + 1, 0);
        true
    }

    /// Finds the part that ends at `until`. What a page has after its slots is one more, shorter slot.
    #[inline(never)]
    fn measure(&mut self, heap: &impl Pages) {
        let (unit, first, until) = (self.unit, self.first, self.until);
        let (lowest, last) = (divide_small(first + unit - 1, unit), divide_small(until - 1, unit));
        let is_whole =
            (lowest <= last) & (until == ((last + 1) * unit).min(heap.geometry().page_grains()));
        (self.slot, self.slots) = if is_whole { (lowest, last + 1 - lowest) } else { (last, 0) };
        self.from = first.max(self.slot * unit);
    }

    #[inline(always)]
    fn slot_grains(&self, heap: &impl Pages) -> (u32, u32) {
        (self.slot * self.unit, ((self.slot + 1) * self.unit).min(heap.geometry().page_grains()))
    }

    /// Returns whether it has got them all.
    #[inline(never)]
    fn take_all(&mut self, heap: &impl Pages) -> bool {
        let (_together, state) = (heap.together(), enter(heap, self.page));
        (self.unit, self.change) = (heap.geometry().unit(state), counting(-1));
        while (self.until > self.first) & !state.is_solid() {
            self.measure(heap);
            let slots = self.slot + self.slots.max(1);
            let has_slots = take_bits(heap, self.page, Bitmap::Slots, self.slot, slots);
            if has_slots {
                self.change = self.change.wrapping_add(self.slots.max(1).into());
            }
            if !if self.slots == 0 { self.take_piece(heap, has_slots) } else { has_slots } {
                break;
            }
            self.until = self.from;
        }
        self.until == self.first
    }

    #[inline(never)]
    fn take_piece(&mut self, heap: &impl Pages, has_slot: bool) -> bool {
        if has_slot {
            // Release: the slot's earlier contents, for those that take the rest.
            heap.cx().fence(Order::Release);
            flip_bits(heap, self.page, Bitmap::Grains, self.until, self.slot_grains(heap).1);
            flip_bits(heap, self.page, Bitmap::Grains, self.slot_grains(heap).0, self.from);
        } else if !take_bits(heap, self.page, Bitmap::Grains, self.from, self.until) {
            self.join(heap);
            return false;
        }
        true
    }

    #[inline(never)]
    fn release_all(&mut self, heap: &impl Pages) -> bool {
        let (_together, state) = (heap.together(), heap.state(self.page));
        self.unit = heap.geometry().unit(state);
        if state.is_solid() & (self.until - self.first == self.unit) {
            (self.until, self.change) = (0, freeing(1));
        } else if state.is_solid() {
            self.unit = cut_up(heap, self.page);
        }
        while self.until > self.first {
            self.measure(heap);
            if self.slots > 0 {
                flip_bits(heap, self.page, Bitmap::Slots, self.slot, self.slot + self.slots);
                self.change = self.change.wrapping_add(freeing(self.slots));
            } else {
                // Once the grains are free, another thread could join the slot and empty the page.
                pages::pin(heap, self.page);
                self.change = self.change.wrapping_sub(1);
                flip_bits(heap, self.page, Bitmap::Grains, self.from, self.until);
                self.join(heap);
            }
            self.until = self.from;
        }
        true
    }

    /// Makes its slot a free one, if all its grains are free. Each thread that gives some back
    /// tries this.
    #[inline(never)]
    fn join(&mut self, heap: &impl Pages) {
        loop {
            // Of two threads that give grains back at once, one must see the other's.
            let careful = holes::careful(heap);
            let (grains, (start, end)) =
                (heap.geometry().bitmap(self.page, Bitmap::Grains), self.slot_grains(heap));
            let reached = holes::over_bits(&careful, grains, start, end, true);
            if reached < self.slot_grains(heap).1 {
                return;
            }
            hiding::begin(heap);
            let (start, end) = self.slot_grains(heap);
            let is_joined = take_bits(heap, self.page, Bitmap::Grains, start, end);
            if is_joined {
                // Release: what the grains' last owners wrote.
                heap.cx().fence(Order::Release);
                flip_bits(heap, self.page, Bitmap::Slots, self.slot, self.slot + 1);
                self.change = self.change.wrapping_add(freeing(1));
            }
            // A watcher may have found none of it free.
            if heap.state(self.page).has(WATCHED) {
                let (start, end) = self.slot_grains(heap);
                let page = heap.geometry().start_of(self.page);
                holes::report(heap, page + u64::from(start), page + u64::from(end));
            }
            hiding::end(heap);
            if is_joined {
                return;
            }
        }
    }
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

/// Pins a page, opens it if it is empty, and returns its state.
#[inline(never)]
fn enter<P: Pages>(heap: &P, page: u32) -> State {
    let _together = heap.together();
    let opened = u64::from(COARSE) * KIND + MIXED;
    let (mut state, mut pin) = (State(0), 1);
    while state.is_empty() {
        state = match pages::open(heap, page, state, opened + pin) {
            Ok(()) => {
                pages::publish(heap, page, Move::opening::<P>(Class::NONE, State(opened)));
                State(opened)
            }
            Err(_) if pin > 0 => pages::pin(heap, page),
            Err(state) => state,
        };
        pin = 0;
    }
    if !state.has(MIXED) && !state.is_absent() {
        heap.cx().fetch_or(heap.geometry().state_word(page), MIXED, Order::Relaxed);
    }
    state
}

/// Takes all of some bits, or none.
#[inline(never)]
pub fn take_bits(heap: &impl Pages, page: u32, bitmap: Bitmap, from: u32, until: u32) -> bool {
    let _together = heap.together();
    let (cx, words, mut at) = (heap.cx(), heap.geometry().bitmap(page, bitmap), until);
    while at > from {
        let lowest = from.max((at - 1) & !63);
        let (word, wanted) = (words + lowest / 64, ones(at - lowest) << (lowest % 64));
        // Acquire: the writes of their last owners.
        let free = match bitmap {
            Bitmap::Slots => !cx.fetch_or(word, wanted, Order::Acquire),
            _ => cx.fetch_and(word, !wanted, Order::Acquire),
        };
        if free & wanted != wanted {
            // Acquire: as in `flip_bits`.
            cx.fetch_xor(word, free & wanted, Order::Acquire);
            flip_bits(heap, page, bitmap, at, until);
            return false;
        }
        at = lowest;
    }
    true
}

/// Flips some bits that this thread owns.
#[inline(never)]
pub fn flip_bits(heap: &impl Pages, page: u32, bitmap: Bitmap, mut from: u32, until: u32) {
    let _together = heap.together();
    let (cx, words) = (heap.cx(), heap.geometry().bitmap(page, bitmap));
    while from < until {
        // Acquire: the flag of a watcher that has found them taken.
        cx.fetch_xor(words + from / 64, ones(until - from) << (from % 64), Order::Acquire);
        from = (from | 63) + 1;
    }
}
