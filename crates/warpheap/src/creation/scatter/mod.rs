//! The general-purpose creation policy. `docs/architecture.md` describes the design, and
//! `docs/correctness.md` argues for its orderings. Each part uses only those before it.
//!
//! | part | holds |
//! | --- | --- |
//! | `constants` | every number that can be tuned |
//! | `layout` | where each metadata word is, and what its bits mean |
//! | `index` | the sets and the bounds, which say where to look |
//! | `pages` | entering and leaving a page |
//! | `slabs` | slots: the hot path |
//! | `extents` | all other blocks |
//! | `elastic` | growing inside a kernel |
//! | `host` | what only the host runs |
//!
//! | term | meaning |
//! | --- | --- |
//! | quantum | 16 bytes; a position counts them from the start of the data area |
//! | page, zone, district | a power-of-two piece of the data area; 32 pages; 32 zones |
//! | slab, slot, class | a page cut into blocks of one size; one of those; their size |
//! | ticket | a number that tells a request where to look for a slab |
//! | extent | a block that is no slot: of any length, anywhere, even across pages |
//! | grain | a 256th of a page, to which a large extent is rounded |
//! | mark | a bit for a quantum that an extent has taken |
//! | pin | what an extent with marks adds to a page's state; it stops the page giving slots or grains |
//! | hole | a stretch of free quanta that is as long as it can be |
//! | set | the pages that are empty, have holes, or have room for a class |
//! | bound | a length that no hole in a page, zone or district reaches |
//! | hand | a cursor from which a crowd draws consecutive pieces of a long hole |

#![allow(improper_ctypes_definitions, reason = "only Rust calls these functions")]

mod config;
pub(crate) mod constants;
pub(crate) mod elastic;
mod extents;
mod host;
mod index;
pub(crate) mod layout;
#[cfg(test)]
mod model_checks;
mod pages;
mod slabs;
pub(crate) mod view;

use core::alloc::Layout;
use core::hint::cold_path;
use core::marker::PhantomData;
use core::ptr::NonNull;

pub use config::{DefaultConfig, ScatterConfig};

use self::constants::QUANTUM;
use self::layout::class::Class;
use self::layout::geometry::Geometry;
use self::layout::span::Span;
use self::layout::state::State;
use self::slabs::Ticket;
use self::view::View;
use crate::platform::{Context, Lanes, Order, use_standard_calls, zero_from_here};
use crate::policy::{Budget, Creation, Fingerprint, Plan, Pool, UsableSize};

/// The general-purpose policy: any size, any alignment, and freed memory serves any size that fits.
///
/// Lanes of a warp that ask for similar sizes are served together, and warps are scattered over
/// pages so that they rarely meet. An idle heap never refuses a request that `Allocator::available`
/// counted.
///
/// It needs no tuning; [`ScatterConfig`] is for heaps dominated by a few known sizes. The layout
/// of its metadata is private and changes between versions.
#[derive(Debug)]
#[doc(alias = "FlatterScatter")]
pub struct Scatter<Config: ScatterConfig = DefaultConfig>(PhantomData<fn() -> Config>);

/// The state of a live block's page.
#[inline(always)]
fn state_at(heap: &View<impl Context>, block: NonNull<u8>) -> State {
    // Relaxed: a page keeps its tag while a block is live, and its pin while that block has marks.
    heap.state(heap.geometry.split(heap.position_of(block)).0, Order::Relaxed)
}

/// What a live block has to itself, and whether that is a slot.
#[inline(always)]
fn span_of(heap: &View<impl Context>, block: NonNull<u8>) -> (Span, bool) {
    let (state, position) = (state_at(heap, block), heap.position_of(block));
    if !state.is_open_slab() {
        cold_path();
        let extent = extents::length::extent_at(&heap.parked(), position);
        if extent.length() > 0 {
            return (extent, false);
        }
    }
    (Span::new(position, heap.geometry.class(state.tag()).quanta.into()), true)
}

/// Everything after the first try, for all of `lanes`.
///
/// Like each call from the hot path, this takes its arguments in registers. A kernel would keep the
/// address of each struct that it lends in a register too, for as long as it loops.
#[inline(never)]
extern "C-unwind" fn allocate_slowly<X: Context>(
    heap: View<X>,
    lanes: Lanes,
    size: usize,
    align: usize,
    mut block: Option<NonNull<u8>>,
    ticket: Ticket,
) -> Option<NonNull<u8>> {
    use_standard_calls!(here: allocate_slowly::<X>);
    // SAFETY: they are the parts of a layout.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    let (cx, heap) =
        (heap.cx, &View::new(heap.cx, elastic::present(heap.cx, heap.geometry)));
    let is_late = block.is_none();
    let late = cx.ballot(lanes, is_late);
    if is_late {
        block = slabs::persevere(heap, late, layout, ticket);
    }
    let goes_on = is_late & elastic::goes_on(heap, lanes, block);
    let on_elastic = cx.ballot(lanes, goes_on);
    let unserved = cx.ballot(lanes, block.is_none()).without(on_elastic);
    if goes_on {
        block = elastic::go_on(heap, on_elastic, layout, block, ticket);
    } else if block.is_none() {
        block = extents::allocate(heap, unserved, layout);
    }
    cx.rejoin(lanes.mask());
    block
}

// SAFETY: see `docs/correctness.md`.
unsafe impl<Config: ScatterConfig> Creation for Scatter<Config> {
    type Memory = Pool;
    type Geometry = Geometry;
    const NAME: &'static str = "Scatter";
    const FINGERPRINT: Fingerprint = config::fingerprint::<Config>(Self::NAME);
    const LEAVES_DATA_ALONE: bool = true;

    fn plan(budget: Budget) -> Plan<Geometry> {
        Geometry::plan::<Config>(budget)
    }

    #[inline(always)]
    unsafe fn allocate(
        cx: impl Context,
        geometry: &Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        let (heap, lanes) = (View::new(cx, geometry.afresh()), cx.lanes());
        let class = heap.geometry.class_of(layout);
        let (with_class, mut block, mut ticket) =
            (cx.ballot(lanes, class.slots > 0), None, Ticket::NONE);
        if class.slots > 0 {
            let present = || elastic::present(cx, heap.geometry);
            (block, ticket) = slabs::allocate(&heap, with_class, class, present);
        }
        if cx.ballot(lanes, block.is_none()).is_empty() {
            return block;
        }
        cold_path();
        allocate_slowly(heap.parked(), lanes, layout.size(), layout.align(), block, ticket)
    }

    #[inline(always)]
    unsafe fn free(cx: impl Context, geometry: &Geometry, block: NonNull<u8>) {
        cx.gather();
        let (heap, lanes) = (View::new(cx, geometry.afresh()), cx.lanes());
        // Asked for first, so that it arrives during the fence.
        let state = state_at(&heap, block);
        // Release: every lane's last accesses to its block must land before any lane gives it up.
        cx.sync(lanes);
        cx.fence(Order::Release);
        let state = State(state.0 + u64::from(zero_from_here()));
        let mut is_slot = true;
        if !state.is_open_slab() {
            cold_path();
            is_slot = !extents::free(&heap.parked(), heap.position_of(block), state.tag());
        }
        let with_slots = cx.ballot(lanes, is_slot);
        if is_slot {
            slabs::free(&heap, with_slots, block, heap.geometry.class(state.tag()));
        }
        cx.rejoin(lanes.mask());
    }

    #[inline]
    unsafe fn resize_in_place(
        cx: impl Context,
        geometry: &Geometry,
        block: NonNull<u8>,
        _: usize,
        size: usize,
    ) -> bool {
        let heap = View::new(cx, *geometry);
        match span_of(&heap, block) {
            (slot, true) => size <= slot.bytes().len(),
            (extent, false) => {
                let present = View::new(cx, elastic::present(cx, *geometry));
                extents::resize(&present.parked(), extent, size)
            }
        }
    }

    #[inline]
    unsafe fn shrinks_by_moving(
        cx: impl Context,
        geometry: &Geometry,
        block: NonNull<u8>,
        layout: Layout,
    ) -> bool {
        let (smaller, heap) = (geometry.class_of(layout), View::new(cx, *geometry));
        let (span, is_slot) = span_of(&heap, block);
        // The stump of an extent would cut in two the hole that the rest of it leaves.
        let longest = if is_slot { span.length() - 1 } else { span.length() / 4 };
        (smaller != Class::NONE) & (u64::from(smaller.quanta) <= longest)
    }
}

// SAFETY: a block has its whole slot or extent to itself.
unsafe impl<Config: ScatterConfig> UsableSize for Scatter<Config> {
    #[inline]
    unsafe fn usable_size(cx: impl Context, geometry: &Geometry, block: NonNull<u8>) -> usize {
        span_of(&View::new(cx, *geometry), block).0.length() as usize * QUANTUM as usize
    }
}
