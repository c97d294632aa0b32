//! Blocks of any length, in any hole. Each lane searches and claims for itself, without a lock.

mod allocate;
mod claim;
mod hand;
pub mod holes;
pub mod length;
mod resize;
pub mod search;

pub use allocate::allocate;
pub use resize::resize;

use super::layout::state::Tag;
use super::view::View;
use super::{pages, slabs};
use crate::platform::{Context, Order, divide_small, use_standard_calls};

/// Frees a block whose page has this tag and is no open slab, after a release.
#[inline(never)]
pub extern "C-unwind" fn free<X: Context>(heap: View<X>, position: u64, tag: Tag) {
    use_standard_calls!(free::<X: Context>);
    let extent = length::extent_at(&heap, position);
    if extent.length() > heap.geometry.part_quanta() {
        length::erase(&heap, extent);
        // Release: the next owner may record its length in the same word.
        heap.cx.fence(Order::Release);
    }
    if extent.length() > 0 {
        claim::release(&heap, extent);
        if hand::retract(&heap, extent.end) {
            return;
        }
    } else {
        let (page, offset) = heap.geometry.split(position);
        let slot = || divide_small(offset, heap.geometry.class(tag).quanta);
        if !tag.is_class() || slabs::clear_bits(&heap, page, slot(), 1) != 0 {
            heap.cx.reject_free(heap.block_at(position).addr().get());
        }
        pages::leave(&heap, page, 1, 1);
    }
    holes::note_around(&heap, position);
}

/// The length of a live block in a page that is no open slab. Zero for a slot.
#[inline(never)]
pub extern "C-unwind" fn measure<X: Context>(heap: View<X>, position: u64) -> u64 {
    use_standard_calls!(measure::<X: Context>);
    length::extent_at(&heap, position).length()
}
