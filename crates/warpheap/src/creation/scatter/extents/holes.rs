//! Reads from the pages themselves which memory is free.

use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::index::{sets, tips};
use crate::creation::scatter::layout::bits::run_around;
use crate::creation::scatter::layout::geometry::MARKS_PER_WORD;
use crate::creation::scatter::layout::node::{PAGE, Page};
use crate::creation::scatter::layout::span::Span;
use crate::creation::scatter::layout::state::{State, Tag};
use crate::creation::scatter::view::View;
use crate::platform::{Context, Order, divide_small};

/// How a search reads a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gaze {
    /// It takes open slabs for full.
    PastSlabs,
    IntoSlabs,
    /// The same with peeks, so that what it finds can become a bound.
    Watchful,
}

/// What one look has shown around a position: memory that is all free, or all taken.
struct Sight {
    span: Span,
    is_free: bool,
    /// Whether free memory may go on beyond the words that were read.
    more_before: bool,
    more_after: bool,
}

/// The hole that a position is in, though of its length no more than `enough` is worked out.
/// If the position is taken, the hole has no length, and lies where that is known to end.
#[inline(never)]
pub fn hole_around(heap: &View<impl Context>, position: u64, gaze: Gaze, enough: u64) -> Span {
    let (mut at, mut hole) = (position, Span::new(position, 0));
    let (mut more_before, mut more_after, mut is_start_sure) = (true, true, true);
    loop {
        let sight = look(heap, at, gaze);
        if at < hole.start {
            (more_before, is_start_sure) = (sight.is_free & sight.more_before, false);
            hole.start = if sight.is_free { sight.span.start } else { hole.start };
        } else if !is_start_sure {
            // A claim may have passed between two looks, and have been taken for the end of a block.
            is_start_sure = true;
            if !sight.is_free {
                (hole, more_before, more_after) = (Span::new(position, 0), true, true);
            }
        } else if hole.length() > 0 {
            more_after = sight.is_free & sight.more_after;
            hole.end = if sight.is_free { sight.span.end } else { hole.end };
        } else if sight.is_free {
            (hole, more_before, more_after) = (sight.span, sight.more_before, sight.more_after);
        } else {
            return Span::new(sight.span.end, 0);
        }
        at = if more_before & (hole.start > 0) & (hole.length() > 0) {
            hole.start - 1
        } else if !is_start_sure {
            hole.start
        } else if more_after & (hole.end < heap.geometry.end()) & (hole.length() < enough) {
            hole.end
        } else {
            return hole;
        };
    }
}

/// Leaves a tip for the hole that a position is in, if any.
#[inline(always)]
pub fn note_around(heap: &View<impl Context>, position: u64) {
    tips::note(heap, hole_around(heap, position, Gaze::PastSlabs, tips::longest(heap)));
}

#[inline(always)]
fn look(heap: &View<impl Context>, position: u64, gaze: Gaze) -> Sight {
    let (geometry, (page, offset)) = (&heap.geometry, heap.geometry.split(position));
    let read = |word, order| {
        if gaze == Gaze::Watchful { heap.peek(word, order) } else { heap.cx.load(word, order) }
    };
    // Acquire: the cleared bits of a page that an elastic heap has just taken back.
    let state = State(read(geometry.state_word(page), Order::Acquire));
    if state.is_empty() {
        let span = empty_around(heap, page);
        return Sight { span, is_free: true, more_before: true, more_after: true };
    }
    let (mut start, mut end, mut is_free) = (0, geometry.page_quanta(), false);
    let (mut more_before, mut more_after) = (false, false);
    if !(state.tag().is_solid() | state.is_open_slab() & (gaze == Gaze::PastSlabs)) {
        let unit = geometry.unit_of(state.tag());
        let slot = divide_small(offset, unit);
        let slots =
            (read(geometry.slot_word(page, slot / 64), Order::Relaxed) >> (slot & 32)) as u32;
        let mark_word = geometry.mark_word(page, offset / MARKS_PER_WORD);
        let marks = if state.is_pinned() { read(mark_word, Order::Relaxed) as u32 } else { 0 };

        let (from, to) = run_around(slots, slot % 32);
        (start, end) = ((slot / 32 * 32 + from) * unit, end.min((slot / 32 * 32 + to) * unit));
        (more_before, more_after) = (from == 0, (to == 32) | (end == geometry.page_quanta()));
        is_free = slots >> (slot % 32) & 1 == 0;
        if is_free & state.is_pinned() {
            let (first, (from, to)) = (offset / 32 * 32, run_around(marks, offset % 32));
            is_free = marks >> (offset % 32) & 1 == 0;
            if first + from > start {
                (start, more_before) = (first + from, from == 0);
            }
            if (first + to < end) | !is_free {
                (end, more_after) = (first + to, to == 32);
            }
        }
    }
    let base = geometry.start_of(page);
    let span = Span { start: base + u64::from(start), end: base + u64::from(end) };
    Sight { span, is_free, more_before, more_after }
}

/// An empty page with the neighbours that the sets call empty too.
#[inline(always)]
fn empty_around(heap: &View<impl Context>, page: Page) -> Span {
    let (geometry, mut node) = (&heap.geometry, page.node(PAGE));
    loop {
        let parent = node.parent();
        let used = sets::read(heap, Tag::EMPTY, parent) as u32 & !(1 << node.place());
        if (used != 0) | (parent == geometry.root()) {
            let (from, to) = run_around(used, node.place());
            let [start, end] = [from, to.min(FAN)].map(|place| parent.child(place).first_page());
            let end = Page(end.0.min(geometry.page_count()));
            return Span { start: geometry.start_of(start), end: geometry.start_of(end) };
        }
        node = parent;
    }
}
