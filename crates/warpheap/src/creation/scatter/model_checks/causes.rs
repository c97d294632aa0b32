//! Orderings that keep a write from overtaking an earlier access to another word.
//!
//! No model here lets a read see a later write, or an update miss an earlier one. So these checks
//! cannot wait for the harm. They ask simulated threads' clocks for the ordering that rules it out.

use core::cell::Cell;

use super::PAGE;
use super::idle::{Idle, Policy};
use crate::creation::scatter::elastic::set_absent;
use crate::creation::scatter::extents::holes::{Gaze, hole_around};
use crate::creation::scatter::index::{bounds, rollbacks};
use crate::creation::scatter::layout::node::Page;
use crate::creation::scatter::layout::state::Tag;
use crate::creation::scatter::view::View;
use crate::platform::simulated::{Simulated, launch};
use crate::platform::{Context, Order};
use crate::policy::Creation;

type Heap<'a> = View<Simulated<'a>>;

/// Races two threads. Whenever both return `true`, the second has seen the start of the first.
#[track_caller]
fn orders(start: &Idle, first: impl Fn(&Heap<'_>) -> bool, second: impl Fn(&Heap<'_>) -> bool) {
    let mut meetings = 0;
    for seed in 0..200 {
        let (mut heap, moment) = (start.clone(), Cell::new(None));
        let (memory, votes, has_seen) = (heap.context(), Cell::new(0), Cell::new(false));
        launch(2, seed, &|thread| {
            let view = View::new(thread.on(memory), start.geometry);
            let vote = if thread.index() == 0 {
                moment.set(Some(thread.now()));
                first(&view)
            } else {
                let vote = second(&view);
                has_seen.set(moment.get().is_some_and(|moment| thread.has_seen(moment)));
                vote
            };
            votes.set(votes.get() + u32::from(vote));
        });
        if votes.get() == 2 {
            assert!(has_seen.get(), "with seed {seed}");
            meetings += 1;
        }
    }
    assert!(meetings > 0, "the threads never meet");
}

/// Otherwise the free could miss the flag, and the search the room.
#[test]
fn a_free_comes_after_the_watch_of_a_search_that_found_its_bit_still_set() {
    for size in [256, 400] {
        let mut heap = Idle::new(2);
        let [block, _] = heap.allocate([size; 2]);
        orders(
            &heap,
            |heap| {
                // Of another page, since a free that finds the flag acquires it anyway.
                bounds::watch(heap, Page(1));
                heap.peek(heap.geometry.slot_word(Page(0), 0), Order::Relaxed) & 1 != 0
            },
            |heap| {
                // SAFETY: the words were made for this geometry, and the block is live.
                unsafe { Policy::free(heap.cx, &heap.geometry, block.start()) };
                true
            },
        );
    }
}

/// Otherwise the search could have read the new version, and store a bound that nothing watches.
#[test]
fn a_lift_comes_after_the_watchers_reads_of_the_bounds() {
    let mut heap = Idle::new(1);
    let [block, _] = heap.allocate([256; 2]);
    orders(
        &heap,
        |heap| {
            bounds::watch(heap, Page(0));
            true
        },
        |heap| {
            // SAFETY: the words were made for this geometry, and the block is live.
            unsafe { Policy::free(heap.cx, &heap.geometry, block.start()) };
            heap.cx.load(heap.geometry.bound_word(Page(0).zone()), Order::Relaxed) != 0
        },
    );
}

/// Otherwise it could start with the new count, and still see the claim.
#[test]
fn a_search_that_counts_a_rollback_comes_after_it() {
    let note = |heap: &Heap<'_>| {
        rollbacks::note(heap);
        true
    };
    orders(&Idle::new(1), note, |heap| rollbacks::count(heap) > 0);
}

/// Otherwise it could see the next claim, and still end with the old count.
#[test]
fn a_search_that_sees_the_claim_after_a_rollback_comes_after_the_count() {
    orders(
        &Idle::new(1),
        |heap| {
            rollbacks::note(heap);
            heap.change(Page(0), 1, Order::Relaxed).is_empty()
        },
        |heap| {
            let has_seen_claim = heap.state(Page(0), Order::Relaxed).count() > 0;
            heap.cx.fence(Order::Acquire);
            has_seen_claim
        },
    );
}

/// Otherwise a claim could set its grains before the owner does.
#[test]
fn whoever_finds_a_whole_page_split_comes_after_its_grains() {
    let mut heap = Idle::new(1);
    let [block] = heap.allocate([PAGE]);
    orders(
        &heap,
        // SAFETY: the words were made for this geometry, and the block is live.
        |heap| unsafe {
            Policy::resize_in_place(heap.cx, &heap.geometry, block.start(), PAGE, 400)
        },
        |heap| (0..8).any(|_| heap.state(Page(0), Order::Acquire).tag() == Tag::GRAINED),
    );
}

/// Otherwise a search could read bits that have not been cleared yet.
#[test]
fn a_search_that_finds_a_page_no_longer_absent_comes_after_its_clearing() {
    let mut heap = Idle::new(2);
    let geometry = heap.geometry;
    set_absent(&View::new(heap.context(), geometry), Page(0).zone(), true);
    orders(
        &heap,
        |heap| {
            set_absent(heap, Page(0).zone(), false);
            true
        },
        |heap| hole_around(heap, 0, Gaze::IntoSlabs, 0).length() > 0,
    );
}
