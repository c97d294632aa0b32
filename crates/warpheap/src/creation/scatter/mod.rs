//! The general-purpose creation policy. `docs/architecture.md` describes the design, and
//! `docs/correctness.md` argues for its orderings.
//!
//! | folder | holds |
//! | --- | --- |
//! | `layout` | where each metadata word is, and what its bits mean |
//! | `pages` | what can be done to one page: holding it, its marks, its gaps |
//! | `index` | the hints that say where there is room |
//! | `slabs` | small blocks: the hot path |
//! | `extents` | all other blocks |
//! | `elastic` | growing inside a kernel |
//! | `host` | what only the host runs |
//!
//! | term | meaning |
//! | --- | --- |
//! | quantum | 16 bytes; a position counts them from the start of the data area |
//! | page | a power-of-two piece of the data area: empty, a slab, or shared |
//! | class, tag | a size that requests of up to a quarter page are rounded up to, and its number |
//! | slab | a page cut into the slots of one class, with a bit for each slot |
//! | reservation | the right to some slots of a slab, whose bits have yet to be claimed |
//! | visitor | a thread that has added to a page's count, and must take that back |
//! | ticket, batch | a number that tells a request where to look for a slab, and a page's worth of them |
//! | column | the zones, one above the other, in which a ticket looks first |
//! | row | about an eighth of the pages; tickets scatter over one or two |
//! | scarce | of an empty page: in the top quarter, which classes with holes leave to others |
//! | inviting, holed | of a slab: new or with an eighth free; with slots that have been freed |
//! | borrow, lender | to take a hole of a slightly larger class; that class |
//! | loan, seat | some slots of one size that a thread has to itself; its place in the GPU, which says where |
//! | extent | a block of any number of quanta, anywhere, even across pages |
//! | mark | a bit at the first or the last quantum of an extent |
//! | guide | a page's bits that say which of its words of marks are worth reading |
//! | overhang | the extent that starts in a page and ends in a later one |
//! | shared page | one that may hold extents |
//! | close, tenant | to make a slab a shared page; a slot that was live then |
//! | hold | to have a page's marks and summary to oneself, for a few steps |
//! | gap | a stretch of free quanta that is as long as it can be |
//! | node | a page, a zone of 32 pages, a district of 32 zones, or a region of 32 districts |
//! | set | a word that says which of a node's children are used, or have room for a class |
//! | summary | where a node's first and last taken quanta are, and the longest gap between them |
//! | measure, watched | to work out a page's summary; of a page whose summary still holds |
//! | doubts | a node's flags for how its summary may be wrong |
//! | seeker | a lane that is looking for an extent |
//! | back off | of a seeker: to sleep after losing a round to rivals |
//! | weary | of a seeker: it has slept for long in a heap that has run out, and has too little room for those who wait |
//! | starving | of a seeker: it has lost several rounds, so newcomers wait for it |
//! | stuck | of a warp: it has lost many rounds in a row |
//! | headroom | how many fewer pages are used than at the high-water mark |
//! | overrun | of a heap: the seekers that have backed off want more than all of it |
//! | run | some empty pages in a row |
//! | plain | a stretch of empty zones |
//! | rover | a word from which a crowd of seekers draws consecutive pieces of a plain |
//! | reach, front | how far an elastic heap has come; the first of its zones that may be absent |
//! | absent | of a page or a zone: its memory has been given back |
//! | track | metadata words whose number follows the size of the data area |
//! | admit | to clear a zone's metadata and make it part of the heap |
//! | vacancy | a run of pages without blocks, of which some have no memory |
//! | poll | requests' samples of how full an elastic heap is |
//! | turn | the right to ask the host for memory, and to say which zones are admitted |
//! | supply | the words in host memory that carry asks and answers |

#![allow(improper_ctypes_definitions, reason = "only Rust calls these functions")]

mod config;
pub(crate) mod elastic;
mod extents;
mod host;
mod index;
pub(crate) mod layout;
#[cfg(test)]
mod model_checks;
pub(crate) mod pages;
mod slabs;

use core::alloc::Layout;
use core::hint::cold_path;
use core::marker::PhantomData;
use core::ptr::NonNull;

pub use config::{DefaultConfig, ScatterConfig};

use self::layout::class::{Class, QUANTUM};
use self::layout::geometry::Geometry;
use self::layout::state::State;
use self::pages::{Pages, View, marks};
use self::slabs::{Ticket, lend};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Lanes, Order, use_standard_calls, zero_from_here};
use crate::policy::{Budget, Creation, Fingerprint, Loans, Plan, Pool, UsableSize};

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
fn state_at(heap: &impl Pages, block: NonNull<u8>) -> State {
    // Relaxed: a page keeps its tag while a slot is live, and stays shared while an extent is.
    heap.state(heap.geometry().split(heap.position_of(block)).0, Order::Relaxed)
}

/// Whether a live block in a page of this state is a slot, and not an extent.
#[inline(always)]
fn is_slot(heap: &impl Pages, block: NonNull<u8>, state: State) -> bool {
    if state.is_slab() {
        return true;
    }
    cold_path();
    state.tag().0 != 0 && !marks::is_start(heap, heap.position_of(block))
}

/// The class of a live block, unless it is an extent.
#[inline(always)]
fn class_at(heap: &impl Pages, block: NonNull<u8>) -> Option<Class> {
    let state = state_at(heap, block);
    is_slot(heap, block, state).then(|| heap.geometry().class(state.tag()))
}

/// Everything after the tickets' columns, for all of `lanes`.
///
/// Like each call from the hot path, this takes its arguments in registers. A kernel would keep the
/// address of each struct that it lends in a register too, for as long as it loops.
#[inline(never)]
extern "C-unwind" fn allocate_slowly<P: Pages>(
    heap: P,
    lanes: Lanes,
    size: usize,
    align: usize,
    block: Option<NonNull<u8>>,
    ticket: Ticket,
) -> Option<NonNull<u8>> {
    use_standard_calls!(here: allocate_slowly::<P>);
    // SAFETY: they are the parts of a layout.
    let layout = unsafe { Layout::from_size_align_unchecked(size, align) };
    let heap = View::<_, P::Config>::new(heap.cx(), &elastic::anew(heap.cx(), *heap.geometry()));
    let mut block = slabs::persevere(&heap, lanes, layout, block, ticket);
    let is_picked = !heap.cx().ballot(lanes, elastic::goes_on(&heap, lanes, block)).is_empty();
    let goes_on = is_picked & heap.geometry().is_elastic();
    let on_elastic = heap.cx().ballot(lanes, goes_on);
    let unserved = heap.cx().ballot(lanes, block.is_none()).without(on_elastic);
    if goes_on {
        block = elastic::go_on(&heap, on_elastic, layout, block);
    } else if block.is_none() {
        block = extents::allocate(&heap, unserved, layout);
    }
    heap.cx().rejoin(lanes.mask());
    block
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
        let (heap, lanes) = (View::new(cx, &geometry.afresh()), cx.lanes());
        slabs::allocate(
            heap,
            lanes,
            layout,
            #[inline(always)]
            |heap, lanes, block, ticket| {
                if cx
                    .ballot(lanes, block.is_none() | elastic::goes_on(heap, lanes, block))
                    .is_empty()
                {
                    return block;
                }
                cold_path();
                allocate_slowly(heap.parked(), lanes, layout.size(), layout.align(), block, ticket)
            },
        )
    }

    #[inline(always)]
    unsafe fn free(cx: impl Context, geometry: &Geometry<Config>, block: NonNull<u8>) {
        let geometry = &geometry.afresh();
        cx.gather();
        let (heap, lanes) = (View::new(cx, geometry), cx.lanes());
        // Asked for first, so that it arrives during the fence.
        let state = state_at(&heap, block);
        // Release: every lane's last accesses to its block must land before any lane gives it up.
        cx.sync(lanes);
        cx.fence(Order::Release);
        let state = State(state.0 + u64::from(zero_from_here()));
        let is_slot = is_slot(&heap, block, state);
        let with_slots = cx.ballot(lanes, is_slot);
        if is_slot {
            slabs::free(&heap, with_slots, block, geometry.class(state.tag()));
        } else {
            extents::free(heap.parked(), lanes.without(with_slots), block);
        }
        cx.rejoin(lanes.mask());
    }

    #[inline(always)]
    unsafe fn lend(cx: impl Context, geometry: &Geometry<Config>, loans: &mut Loans) -> bool {
        lend::lend(&View::new(cx, &elastic::present(cx, *geometry)), loans)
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
        match class_at(&heap, block) {
            Some(class) => size <= class.slot_bytes as usize,
            None => {
                let present = View::new(cx, &elastic::present(cx, *geometry));
                elastic::resize(&present.parked(), heap.position_of(block), size)
            }
        }
    }

    #[inline]
    unsafe fn shrinks_by_moving(
        cx: impl Context,
        geometry: &Geometry<Config>,
        block: NonNull<u8>,
        layout: Layout,
    ) -> bool {
        let heap = View::new(cx, geometry);
        let Some(smaller) = geometry.class_of(layout) else { return false };
        match class_at(&heap, block) {
            Some(class) => smaller.slot_bytes < class.slot_bytes,
            // A stump would cut in two the gap that the rest of the extent leaves.
            None => {
                let extent = marks::extent_at(&heap.parked(), heap.position_of(block));
                u64::from(smaller.slot_bytes / QUANTUM) * 4 <= extent.length()
            }
        }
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
        let heap = View::new(cx, geometry);
        match class_at(&heap, block) {
            Some(class) => class.slot_bytes as usize,
            None => marks::extent_at(&heap.parked(), heap.position_of(block)).bytes().len(),
        }
    }
}
