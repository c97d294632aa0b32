//! The orderings whose loss shows only in races that are too long for loom. Vector clocks check on
//! simulated warps that each passes on what the argument says.

use core::cell::Cell;

use super::PAGE;
use super::idle::{Idle, layout};
use crate::creation::scatter::elastic::turn::{self, Turn};
use crate::creation::scatter::extents::claim;
use crate::creation::scatter::hiding::{self, Hiding};
use crate::creation::scatter::layout::geometry::Bitmap;
use crate::creation::scatter::layout::state::COARSE;
use crate::creation::scatter::sets::{self, Node, Set};
use crate::creation::scatter::view::{Pages, View};
use crate::creation::scatter::{DefaultConfig, holes, pages, slabs};
use crate::platform::sealed::Sealed;
use crate::platform::simulated::{Moment, Simulated, launch};
use crate::platform::{Context, Lanes, Order};

type Heap<'a> = View<Simulated<'a>, DefaultConfig>;

/// One thread runs `give`. So many lanes of another warp run `take`, which can ask whether that has
/// returned true yet. A lane that returns true must have seen all that came before `give`.
#[track_caller]
fn passes_on(
    heap: &Idle,
    lanes: usize,
    give: impl Fn(&Heap<'_>) -> bool,
    take: impl Fn(&Heap<'_>, &Cell<bool>) -> bool,
) {
    let handovers = Cell::new(0);
    for seed in 0..400 {
        let (mut heap, geometry) = (heap.clone(), heap.geometry);
        let (memory, moment) = (heap.context(), Cell::new(Moment::default()));
        let is_given = Cell::new(false);
        launch(32 + lanes, seed, &|thread| {
            let view = View::new(thread.on(memory), &geometry);
            if thread.index() == 0 {
                (0..seed % 5).for_each(|_| view.cx().pause(0));
                moment.set(thread.now());
                is_given.set(give(&view));
            } else if thread.index() >= 32 && take(&view, &is_given) {
                assert!(thread.has_seen(moment.get()), "with seed {seed}");
                handovers.set(handovers.get() + 1);
            }
        });
    }
    assert!(handovers.get() > 0, "no schedule has led to the handover");
}

/// The same, for a `take` that starts when `give` has ended.
#[track_caller]
fn passes_on_later(heap: &Idle, lanes: usize, give: impl Fn(&Heap<'_>), take: impl Fn(&Heap<'_>)) {
    let take = |heap: &Heap<'_>, is_given: &Cell<bool>| {
        while !is_given.get() {
            heap.cx().pause(0);
        }
        take(heap);
        true
    };
    passes_on(heap, lanes, |heap| (give(heap), true).1, take);
}

/// A page with four slots of four grains, of which the first is free.
fn slab() -> Idle {
    let mut heap = Idle::new(1);
    let [first, ..] = heap.allocate([64; 4]);
    heap.free(first);
    heap
}

fn finds_taken(heap: &Heap<'_>, slot: u32) -> bool {
    let slots = heap.geometry().bitmap(0, Bitmap::Slots);
    holes::over_bits(&holes::careful(heap), slots, slot, slot + 1, true) > slot
}

#[test]
fn a_split_slot_passes_to_those_that_take_its_other_grains() {
    let take =
        |heap: &Heap<'_>, _: &_| (0..20).any(|_| claim::take_bits(heap, 0, Bitmap::Grains, 2, 4));
    passes_on(&slab(), 1, |heap| claim::take(heap, 0, 2, false), take);
}

#[test]
fn one_that_finds_a_whole_page_cut_up_sees_its_bits() {
    let mut heap = Idle::new(1);
    heap.allocate([PAGE]);
    let take = |heap: &Heap<'_>, _: &_| (0..20).any(|_| pages::pin(heap, 0).kind() == COARSE);
    passes_on(&heap, 1, |heap| claim::release(heap, 8, 16), take);
}

#[test]
fn one_that_gives_bits_back_has_seen_the_watcher_that_found_them_taken() {
    let free = |heap: &Heap<'_>, was_found: &Cell<bool>| {
        claim::flip_bits(heap, 0, Bitmap::Slots, 1, 2);
        was_found.get()
    };
    passes_on(&slab(), 1, |heap| finds_taken(heap, 1), free);
    let fail = |heap: &Heap<'_>, was_found: &Cell<bool>| {
        !claim::take_bits(heap, 0, Bitmap::Slots, 0, 2) & was_found.get()
    };
    passes_on(&slab(), 1, |heap| finds_taken(heap, 0), fail);
}

#[test]
fn lanes_that_free_pass_on_each_watcher_to_the_one_that_lowers_the_count() {
    let free = |heap: &Heap<'_>, was_found: &Cell<bool>| {
        slabs::free(heap, Lanes::from_mask(3), 4 + 8 * u64::from(heap.cx().lane()), 4);
        was_found.get()
    };
    passes_on(&slab(), 2, |heap| finds_taken(heap, 3), free);
}

#[test]
fn lanes_that_take_bits_come_after_the_clearing_that_their_leader_has_seen() {
    // A slab without blocks whose last slot is next, so the second lane acts for the first slot.
    let mut heap = Idle::new(1);
    let (blocks, geometry) = (heap.allocate([64; 2]), heap.geometry);
    pages::pin(&View::new(heap.context(), &geometry), 0);
    blocks.into_iter().for_each(|block| heap.free(block));
    let clear = |heap: &Heap<'_>| {
        let bits = geometry.bitmap(0, Bitmap::Slots);
        heap.cx().wipe(bits..bits + 1, Lanes::from_mask(1));
        heap.cx().fetch_add(geometry.state_word(0), 0, Order::Release);
    };
    passes_on_later(&heap, 2, clear, |heap| {
        let (block, _) = slabs::allocate(&mut heap.parked(), Lanes::from_mask(3), layout(64));
        assert!(block.is_some());
    });
}

#[test]
fn lanes_that_begin_to_hide_room_come_after_each_search_that_has_not_counted_them() {
    passes_on_later(&slab(), 8, |heap| _ = Hiding::after_search(heap), |heap| hiding::begin(heap));
}

#[test]
fn one_that_takes_a_page_out_of_a_bin_sees_the_hole_for_which_it_was_filed() {
    let mut heap = Idle::new(1);
    heap.allocate([64; 4]);
    let bin = Set::bin(&heap.geometry, heap.geometry.bin(4));
    passes_on_later(&heap, 1, |heap| sets::file(heap, 0, 4), |heap| holes::unfile(heap, 0, bin, 1));
}

#[test]
fn one_that_enters_a_district_sees_that_its_bit_was_pruned() {
    let mut heap = Idle::new(8);
    heap.allocate([8 * PAGE]);
    let prune = |heap: &Heap<'_>| sets::prune(heap, Set::EMPTY, 1, 0);
    passes_on_later(&heap, 1, prune, |heap| sets::enter_empty(heap, 0, 1, false));
}

#[test]
fn one_that_reads_the_turn_sees_the_growth_of_those_that_have_ended() {
    passes_on_later(&slab(), 1, |heap| turn::end_well(heap), |heap| _ = Turn::read(heap));
}

#[test]
fn whoever_empties_a_page_has_seen_it_leave_the_sets_that_it_enters() {
    let look = |page| {
        move |heap: &Heap<'_>| {
            pages::pin(heap, page);
            assert!(heap.cx().has_seen_sends(Set::EMPTY.word(heap.geometry(), Node::leaf(page))));
        }
    };
    passes_on_later(&slab(), 1, |heap| holes::watch(heap, 0, 1), look(0));

    let mut heap = Idle::new(2);
    heap.allocate([PAGE]);
    passes_on_later(&heap, 1, |heap| assert!(!claim::take(heap, 8, 20, false)), look(1));
}
