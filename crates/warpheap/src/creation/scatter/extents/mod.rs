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
use crate::platform::{Context, Order};

/// Frees a block whose page has this tag and is no open slab. Returns `false` if it is a slot after all.
#[inline(never)]
pub fn free(heap: &View<impl Context>, position: u64, tag: Tag) -> bool {
    let extent = length::extent_at(heap, position);
    if extent.length() == 0 {
        if !tag.is_class() {
            heap.cx.reject_free(heap.block_at(position).addr().get());
        }
        return false;
    }
    if extent.length() > heap.geometry.part_quanta() {
        length::erase(heap, extent);
        // Release: the next owner may record its length in the same word.
        heap.cx.fence(Order::Release);
    }
    claim::release(heap, extent);
    true
}
