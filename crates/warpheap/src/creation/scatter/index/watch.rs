//! Holding a page, measuring it, and telling the index when something leaves it.
//!
//! A holder never waits for anything until it has let go, and a free never needs the hold.

use super::sets::{self, Move};
use super::tree;
use crate::creation::scatter::layout::geometry::Page;
use crate::creation::scatter::layout::span::{Shape, Span};
use crate::creation::scatter::layout::state::{HELD, State, WATCHED};
use crate::creation::scatter::layout::summary::Summary;
use crate::creation::scatter::pages::Pages;
use crate::creation::scatter::pages::gaps::Walk;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Order, Update, keep_in_memory, use_standard_calls};

/// Holds a page and returns its state, unless another thread holds it.
#[inline(always)]
pub fn hold(heap: &impl Pages, page: Page) -> Option<State> {
    // Acquire: the last holder's marks. For the slot bits, see `gaps::catch_up`.
    let old = State(heap.cx().fetch_or(heap.geometry().state_word(page), HELD, Order::Acquire));
    (!old.has(HELD)).then_some(old)
}

/// Ends a hold, and returns the page's state before that.
#[inline(never)]
pub fn let_go(heap: &impl Pages, page: Page) -> State {
    // The next holder skips the words that this one found blank, so it must be handed the releases
    // of the frees that blanked them.
    heap.cx().fence(Order::AcqRel);
    let old = State(heap.cx().fetch_and(heap.geometry().state_word(page), !HELD, Order::Relaxed));
    debug_assert!(old.has(HELD), "a page was let go that nobody held");
    let new = State(old.0 & !HELD);
    if new.is_deserted() {
        sets::publish(heap, page, depart(heap, page, new, Move::NONE));
    }
    old
}

/// Ends a departure that has `moved` a page and `left` it so. Returns what the caller must publish.
#[inline(always)]
pub fn depart(heap: &impl Pages, page: Page, left: State, moved: Move) -> Move {
    let moved = moved.now();
    if empty_if_deserted(heap, page, left) { moved.then(Move::emptying(left)) } else { moved }
}

/// The last to leave a page makes it empty, which is what this returns.
#[inline(always)]
pub fn empty_if_deserted(heap: &impl Pages, page: Page, left: State) -> bool {
    let word = heap.geometry().state_word(page);
    // Being an update, this passes every earlier release on to the page's next user.
    let empty = |from| heap.cx().compare_exchange(word, from, State::EMPTY.0, Order::Relaxed);
    // An earlier free may unwatch the page meanwhile. Any other change means that somebody has
    // arrived, and will do all this on leaving.
    left.is_deserted()
        && empty(left.0)
            .or_else(|now| if now == left.0 & !WATCHED { empty(now) } else { Err(now) })
            .is_ok()
}

/// Says that a page's summary no longer holds. The caller must then make its zone rise.
#[inline(always)]
pub fn unwatch(heap: &impl Pages, page: Page) {
    heap.cx().send(heap.geometry().state_word(page), Update::And, !WATCHED);
}

/// Tells the index of new room in a page that was watched.
#[inline(never)]
pub extern "C-unwind" fn report_room<P: Pages>(heap: P, page: Page, is_for_a_free: bool) {
    use_standard_calls!(report_room::<P: Pages>);
    unwatch(&heap, page);
    tree::rise(&heap, page.zone(), is_for_a_free);
}

#[inline(always)]
pub fn summary_word(heap: &impl Pages, page: Page) -> u64 {
    heap.cx().load(heap.geometry().page_summary_word(page), Order::Relaxed)
}

/// Works out a page's summary, unless it is held, and returns the tightest gap inside it that fits.
#[inline(never)]
pub fn measure(heap: &impl Pages, page: Page, shape: &Shape) -> Option<Span> {
    let _together = heap.together();
    let Some(seen) = hold(heap, page) else {
        heap.cx().pause(500);
        return None;
    };
    let mut walk = Walk::new(page, seen, shape);
    keep_in_memory(&mut walk);
    // Of other pages, the state alone tells all.
    if !seen.is_empty() & (seen.extent_quanta() != heap.geometry().page_quanta()) {
        walk.run(heap);
        let (page, _) = walk.page();
        heap.cx().store(
            heap.geometry().page_summary_word(page),
            walk.summary.page_word(0),
            Order::Relaxed,
        );
        // Release: whoever sees the page watched reads that summary.
        heap.cx().fetch_or(heap.geometry().state_word(page), WATCHED, Order::Release);
    }
    if let_go(heap, walk.page().0).shows_frees_since(walk.page().1) {
        // The walk may have missed them, and they may have found the page not yet watched.
        report_room(heap.parked(), walk.page().0, true);
    }
    walk.fit(heap)
}

/// Measures a page again if its summary is gone, or calls free some of a span that is not.
#[inline(never)]
pub fn correct(heap: &impl Pages, page: Page, taken: Span) {
    let _together = heap.together();
    let start = heap.geometry().start_of(page.node());
    let (state, summary) = (heap.state(page, Order::Relaxed), summary_word(heap, page));
    let Summary { first, last, .. } = Summary::of_page_word(summary);
    let end = start + u64::from(heap.geometry().page_quanta());
    let is_promised = taken.end.min(end) <= start + u64::from(first)
        || taken.start.max(start) >= start + u64::from(last);
    if !state.has(WATCHED) || taken.length() > 0 && is_promised {
        measure(heap, page, &Shape::TOO_LONG);
    }
}
