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
mod request;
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
use self::layout::node::Page;
use self::layout::state::State;
use self::request::Request;
use self::slabs::{FirstTry, NO_SLOT};
use self::view::View;
use crate::platform::{Context, Order, keep_in_memory, use_standard_calls, zero_from_here};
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

/// How many quanta a live block has to itself, and whether it is a slot.
#[inline(always)]
fn length_of(heap: &View<impl Context>, block: NonNull<u8>) -> (u64, bool) {
    let state = state_at(heap, block);
    if !state.is_open_slab() {
        cold_path();
        let length = extents::measure(heap.parked(), heap.position_of(block));
        if length > 0 {
            return (length, false);
        }
    }
    (heap.geometry.class(state.tag()).quanta.into(), true)
}

/// Everything after the first try.
///
/// Like each call from the hot path, this takes its arguments by value. A kernel would keep the
/// address of each struct that it lends in a register too, for as long as it loops.
#[inline(never)]
extern "C-unwind" fn allocate_slowly<X: Context>(
    heap: View<X>,
    layout: Layout,
    first: FirstTry,
) -> Option<NonNull<u8>> {
    use_standard_calls!(here: allocate_slowly::<X>);
    let (mut first, dice) = (first, first.batch.wrapping_add(first.number));
    let mut request = Request::new(heap, layout, first.batch, dice);
    keep_in_memory(&mut first);
    if let Some(excess) = first.excess {
        pages::announce(&request.heap, first.page, first.entry, excess);
    }
    if let (None, Some(slot)) = (first.block, first.slot) {
        first.block = slabs::secure(&request, first.page, request.class.tag, slot, slot != NO_SLOT);
    }
    while first.block.is_none() {
        let reach = elastic::look(&mut request.heap);
        first.block = slabs::persevere(&request, first.page != Page(0));
        if elastic::grows_ahead(&request, reach, first.block.is_some()) | first.block.is_some() {
            continue;
        }
        first.block = extents::allocate(&request);
        if first.block.is_none() && !elastic::grows_at_need(&request, reach) {
            break;
        }
    }
    first.block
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
        let first =
            slabs::try_together(&heap, lanes, class, || elastic::present(cx, heap.geometry));
        let mut block = first.block;
        if block.is_none() | first.excess.is_some() {
            cold_path();
            block = allocate_slowly(heap.parked(), layout, first);
        }
        cx.rejoin(lanes.mask());
        block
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
        let in_open_slabs = cx.ballot(lanes, state.is_open_slab());
        if state.is_open_slab() {
            slabs::free(&heap, in_open_slabs, block, heap.geometry.class(state.tag()));
        } else {
            cold_path();
            extents::free(heap.parked(), heap.position_of(block), state.tag());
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
        let state = state_at(&heap, block);
        if state.is_open_slab() {
            return size <= (geometry.class(state.tag()).quanta * QUANTUM) as usize;
        }
        cold_path();
        let present = View::new(cx, elastic::present(cx, *geometry));
        extents::resize(present.parked(), heap.position_of(block), state.tag(), size)
    }

    #[inline]
    unsafe fn shrinks_by_moving(
        cx: impl Context,
        geometry: &Geometry,
        block: NonNull<u8>,
        layout: Layout,
    ) -> bool {
        let (smaller, heap) = (geometry.class_of(layout), View::new(cx, *geometry));
        let (length, is_slot) = length_of(&heap, block);
        // The stump of an extent would cut in two the hole that the rest of it leaves.
        let longest = if is_slot { length - 1 } else { length / 4 };
        (smaller != Class::NONE) & (u64::from(smaller.quanta) <= longest)
    }
}

// SAFETY: a block has its whole slot or extent to itself.
unsafe impl<Config: ScatterConfig> UsableSize for Scatter<Config> {
    #[inline]
    unsafe fn usable_size(cx: impl Context, geometry: &Geometry, block: NonNull<u8>) -> usize {
        length_of(&View::new(cx, *geometry), block).0 as usize * QUANTUM as usize
    }
}
