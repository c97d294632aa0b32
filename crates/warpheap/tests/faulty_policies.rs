//! Policies with a planted fault, which the conformance suite must find.

use std::alloc::Layout;
use std::ptr::NonNull;

use warpheap::conformance::Suite;
use warpheap::platform::{Context, Order};
use warpheap::policy::{Budget, Creation, Fingerprint, Plan, Pool, UsableSize};

const NO_FAULT: u8 = 0;
const ALWAYS_RESIZES: u8 = 1;
const A_GIBIBYTE_IS_USABLE: u8 = 2;
const GROWS_WITHOUT_AN_ACQUIRE: u8 = 3;
const SHRINKS_WITHOUT_A_RELEASE: u8 = 4;

const CELL: usize = 256;
const FREE: u64 = 0;
const HEAD: u64 = 1;
const TAIL: u64 = 2;

/// A block has one cell or two. A word for each cell says what it is.
enum Cells<const FAULT: u8> {}

fn cell_of(cx: impl Context, block: NonNull<u8>) -> u32 {
    ((block.addr().get() - cx.data().addr()) / CELL) as u32
}

/// Only a block's owner makes the cell behind it a tail, so no ordering is needed to ask.
fn has_tail(cx: impl Context, cells: u32, head: u32) -> bool {
    head + 1 < cells && cx.load(head + 1, Order::Relaxed) == TAIL
}

fn take_tail(cx: impl Context, cells: u32, head: u32, order: Order) -> bool {
    head + 1 < cells && cx.compare_exchange(head + 1, FREE, TAIL, order).is_ok()
}

// SAFETY: with `NO_FAULT`, a cell belongs to one thread from an acquire until a release. The suite
// checks where a block lies before it touches it.
unsafe impl<const FAULT: u8> Creation for Cells<FAULT> {
    type Memory = Pool;
    type Geometry = u32;
    const NAME: &'static str = "Cells";
    const FINGERPRINT: Fingerprint = Fingerprint::of(Self::NAME).with(FAULT as u64);

    fn plan(budget: Budget) -> Plan<u32> {
        budget.largest(1 << 20, |cells| {
            Plan::new(cells as u32).with_words(cells as u32).with_data(cells as usize * CELL, CELL)
        })
    }

    unsafe fn allocate(cx: impl Context, &cells: &u32, layout: Layout) -> Option<NonNull<u8>> {
        let fits = layout.size() <= 2 * CELL && layout.align() <= CELL;
        let claim = |&cell: &u32| cx.compare_exchange(cell, FREE, HEAD, Order::Acquire).is_ok();
        let cell = (0..cells).filter(|_| fits).find(claim)?;
        let is_whole = layout.size() <= CELL || take_tail(cx, cells, cell, Order::Acquire);
        if !is_whole {
            cx.swap(cell, FREE, Order::Release);
        }
        NonNull::new(cx.data().wrapping_add(cell as usize * CELL)).filter(|_| is_whole)
    }

    unsafe fn free(cx: impl Context, &cells: &u32, block: NonNull<u8>) {
        let head = cell_of(cx, block);
        if has_tail(cx, cells, head) {
            cx.swap(head + 1, FREE, Order::Release);
        }
        cx.swap(head, FREE, Order::Release);
    }

    unsafe fn resize_in_place(
        cx: impl Context,
        &cells: &u32,
        block: NonNull<u8>,
        _: usize,
        size: usize,
    ) -> bool {
        let unless = |fault, order| if FAULT == fault { Order::Relaxed } else { order };
        let head = cell_of(cx, block);
        match (size.div_ceil(CELL), has_tail(cx, cells, head)) {
            _ if FAULT == ALWAYS_RESIZES => true,
            (0 | 1, true) => {
                cx.swap(head + 1, FREE, unless(SHRINKS_WITHOUT_A_RELEASE, Order::Release)) == TAIL
            }
            (0 | 1, false) | (2, true) => true,
            (2, false) => {
                take_tail(cx, cells, head, unless(GROWS_WITHOUT_AN_ACQUIRE, Order::Acquire))
            }
            _ => false,
        }
    }
}

// SAFETY: as for `Creation`.
unsafe impl<const FAULT: u8> UsableSize for Cells<FAULT> {
    unsafe fn usable_size(cx: impl Context, &cells: &u32, block: NonNull<u8>) -> usize {
        match FAULT {
            A_GIBIBYTE_IS_USABLE => 1 << 30,
            _ => CELL << u8::from(has_tail(cx, cells, cell_of(cx, block))),
        }
    }
}

fn test<const FAULT: u8>() {
    Suite::<Cells<FAULT>>::new().with_usable_size().heap_sizes([6_000]).rounds(64).run();
}

#[test]
fn the_policy_passes_without_a_fault() {
    test::<NO_FAULT>();
}

#[test]
#[should_panic = "claims bytes"]
fn a_policy_that_agrees_to_every_resize_fails() {
    Suite::<Cells<ALWAYS_RESIZES>>::new().run();
}

#[test]
#[should_panic = "usable: 1073741824"]
fn a_policy_that_overstates_the_usable_size_fails() {
    test::<A_GIBIBYTE_IS_USABLE>();
}

#[test]
#[should_panic = "without a release and an acquire"]
fn a_policy_that_grows_a_block_without_an_acquire_fails() {
    test::<GROWS_WITHOUT_AN_ACQUIRE>();
}

#[test]
#[should_panic = "without a release and an acquire"]
fn a_policy_that_shrinks_a_block_without_a_release_fails() {
    test::<SHRINKS_WITHOUT_A_RELEASE>();
}
