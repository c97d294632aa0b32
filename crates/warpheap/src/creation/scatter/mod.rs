//! The general-purpose creation policy. `docs/architecture.md` describes the design, and
//! `docs/correctness.md` argues for its orderings.
//!
//! | term | meaning |
//! | --- | --- |
//! | grain | 16 bytes; a position counts them from the start of the data area |
//! | page, zone | a power-of-two piece of the data area; 32 of those |
//! | class | a size that small requests are rounded up to |
//! | slab | a page cut into the slots of one class, with a bit for each |
//! | ticket | a number that tells a request where to look for a slab |
//! | extent | any other block; it takes the slots that it covers, of whatever size |
//! | split | of a slot: an extent covers part of it, so its grains have bits of their own |
//! | coarse | of a page: an extent has opened it, and its slots serve only extents |
//! | hole | a stretch of free grains that is as long as it can be |
//! | set, bin | pages that have some kind of room; the set for holes of about one length |
//! | watched | of a page: its holes are in the bins |
//! | hand | a word from which a crowd draws consecutive places for long extents |
//!
//! `elastic` has its own terms, for growing inside a kernel.

#![allow(improper_ctypes_definitions, reason = "only Rust calls these functions")]

mod config;
pub(crate) mod constants;
pub(crate) mod elastic;
mod extents;
mod hiding;
mod holes;
mod host;
pub(crate) mod layout;
#[cfg(test)]
mod model_checks;
mod pages;
mod sets;
mod slabs;
pub(crate) mod view;

use core::alloc::Layout;
use core::hint::cold_path;
use core::marker::PhantomData;
use core::ptr::NonNull;

pub use config::{DefaultConfig, ScatterConfig};

use self::constants::GRAIN;
use self::layout::geometry::Geometry;
use self::layout::span::Shape;
use self::layout::state::{MIXED, State};
use self::slabs::{Ticket, lend};
use self::view::{Pages, View};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order, keep_in_memory, use_standard_calls, zero_from_here};
use crate::policy::{Budget, Creation, Fingerprint, Loans, Plan, Pool, UsableSize};

/// The general-purpose policy: any size, any alignment, and freed memory serves any size that fits.
///
/// Lanes of a warp that ask for similar sizes are served together, and warps are scattered over
/// pages so that they rarely meet. An idle heap never refuses a request that `Allocator::available`
/// counted, and may serve a few more.
///
/// It needs no tuning; [`ScatterConfig`] is for heaps dominated by a few known sizes. The layout
/// of its metadata is private and changes between versions.
#[derive(Debug)]
#[doc(alias = "FlatterScatter")]
pub struct Scatter<Config: ScatterConfig = DefaultConfig>(PhantomData<fn() -> Config>);

/// The grains of a live block, and whether it is a slot.
#[inline(always)]
fn measure(heap: &impl Pages, block: NonNull<u8>) -> (u64, bool) {
    let start = heap.position_of(block);
    let state = heap.state(heap.geometry().split(start).0);
    match if state.has(MIXED) { extents::length_at(&heap.parked(), start, state) } else { 0 } {
        0 => (state.kind().into(), true),
        length => (length, false),
    }
}

/// Everything after the first try, for all of `lanes`.
///
/// Like each call from the hot path, this takes its arguments in registers. A kernel would keep the
/// address of each struct that it lends in a register too, for as long as it loops.
#[inline(never)]
extern "C-unwind" fn allocate_slowly<P: Pages>(
    heap: P,
    lanes: Lanes,
    layout: Layout,
    block: Option<NonNull<u8>>,
    ticket: Ticket,
    debt: u32,
) -> Option<NonNull<u8>> {
    use_standard_calls!(here: allocate_slowly::<P>);
    let shape = Shape::of(layout);
    if debt != sets::NONE {
        pages::unpin(&heap, debt);
    }
    let mut block = block.or_else(|| slabs::persevere(&heap, &shape, ticket));
    let is_picked = !heap.cx().ballot(lanes, elastic::goes_on(&heap, lanes, block)).is_empty();
    let goes_on = is_picked & heap.geometry().is_elastic();
    let on_elastic = heap.cx().ballot(lanes, goes_on);
    let unserved = heap.cx().ballot(lanes, block.is_none()).without(on_elastic);
    if goes_on {
        block = elastic::go_on(&heap, on_elastic, shape, block, ticket);
    } else if block.is_none() {
        block = extents::allocate(&heap, unserved, shape);
    }
    heap.cx().rejoin(lanes.mask());
    block
}

/// Frees a block of a page that is not a plain slab, unless it is a slot. Returns whether it is.
#[inline(never)]
extern "C-unwind" fn free_slowly<P: Pages>(heap: P, start: u64, state: State) -> bool {
    use_standard_calls!(free_slowly::<P: Pages>);
    let mut heap = heap.present();
    keep_in_memory(&mut heap);
    !extents::free(&heap, start, state)
}

// SAFETY: see `docs/correctness.md`.
unsafe impl<Config: ScatterConfig> Creation for Scatter<Config> {
    type Memory = Pool;
    type Geometry = Geometry<Config>;
    const NAME: &'static str = "Scatter";
    const FINGERPRINT: Fingerprint = config::fingerprint::<Config>(Self::NAME);
    const LEAVES_DATA_ALONE: bool = true;
    const LENDS: bool = true;

    fn plan(budget: Budget) -> Plan<Geometry<Config>> {
        Geometry::plan(budget)
    }

    #[inline(always)]
    unsafe fn allocate(
        cx: impl Context,
        geometry: &Geometry<Config>,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        let (mut heap, lanes) = (View::new(cx, &geometry.afresh()), cx.lanes());
        let (block, outcome) = slabs::allocate(&mut heap, lanes, layout);
        let is_picked = outcome.ticket.is_late() && elastic::goes_on(&heap, lanes, block);
        if cx.ballot(lanes, block.is_none() | is_picked).is_empty() {
            return block;
        }
        cold_path();
        allocate_slowly(heap.parked(), lanes, layout, block, outcome.ticket, outcome.debt())
    }

    #[inline(always)]
    unsafe fn free(cx: impl Context, geometry: &Geometry<Config>, block: NonNull<u8>) {
        cx.gather();
        let (heap, lanes) = (View::new(cx, &geometry.afresh()), cx.lanes());
        let start = heap.position_of(block);
        // Asked for first, so that it arrives during the fence. A live block keeps its page's kind.
        let state = heap.state(heap.geometry().split(start).0);
        // Release: every lane's last accesses to its block must land before any lane gives it up.
        cx.sync(lanes);
        cx.fence(Order::Release);
        let zero = zero_from_here();
        let (state, mut heap) = (state.plus(zero.into()), heap.after(zero));
        let (mut is_slot, mut kept) =
            (state.is_slab() & !state.has(MIXED), (lanes, start, state.kind()));
        if !is_slot {
            cold_path();
            // This lends the call their registers.
            let mut aside = (kept, *heap.geometry());
            keep_in_memory(&mut aside);
            is_slot = free_slowly(heap.parked(), start, state);
            (kept, heap) = (aside.0, View::new(cx, &aside.1));
        }
        let (lanes, start, unit) = kept;
        let with_slots = cx.ballot(lanes, is_slot);
        if is_slot {
            slabs::free(&heap, with_slots, start, unit);
        }
        cx.rejoin(lanes.mask());
    }

    #[inline(always)]
    unsafe fn lend(cx: impl Context, geometry: &Geometry<Config>, loans: &mut Loans) -> bool {
        lend::lend(&View::new(cx, geometry).present(), loans)
    }

    #[inline(always)]
    unsafe fn fits_loan(
        cx: impl Context,
        geometry: &Geometry<Config>,
        block: NonNull<u8>,
        bytes: usize,
    ) -> bool {
        lend::fits_loan(&View::new(cx, geometry), block, bytes)
    }

    #[inline(always)]
    unsafe fn take_back(cx: impl Context, geometry: &Geometry<Config>, loans: &Loans) {
        lend::take_back(&View::new(cx, geometry), loans);
    }

    #[inline(always)]
    unsafe fn without_loans(
        cx: impl Context,
        geometry: &Geometry<Config>,
        request: impl FnOnce() -> Option<NonNull<u8>>,
    ) -> Option<NonNull<u8>> {
        lend::without_loans(&View::new(cx, geometry), request)
    }

    #[inline]
    unsafe fn resize_in_place(
        cx: impl Context,
        geometry: &Geometry<Config>,
        block: NonNull<u8>,
        _: usize,
        size: usize,
    ) -> bool {
        let heap = View::new(cx, geometry);
        match measure(&heap, block) {
            (length, true) => size <= length as usize * GRAIN as usize,
            _ => elastic::resize(&heap.present().parked(), heap.position_of(block), size),
        }
    }

    #[inline]
    unsafe fn shrinks_by_moving(
        cx: impl Context,
        geometry: &Geometry<Config>,
        block: NonNull<u8>,
        layout: Layout,
    ) -> bool {
        let smaller = u64::from(geometry.class_of(Shape::of(layout)).unit);
        let (length, is_slot) = measure(&View::new(cx, geometry), block);
        // A stump would cut in two the hole that the rest of an extent leaves.
        (smaller > 0) & if is_slot { smaller < length } else { smaller * 4 <= length }
    }
}

// SAFETY: a block has its whole slot or extent to itself.
unsafe impl<Config: ScatterConfig> UsableSize for Scatter<Config> {
    #[inline]
    unsafe fn usable_size(
        cx: impl Context,
        geometry: &Geometry<Config>,
        block: NonNull<u8>,
    ) -> usize {
        measure(&View::new(cx, geometry), block).0 as usize * GRAIN as usize
    }
}
