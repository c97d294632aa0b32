//! The last block of an elastic heap grows in place, and the heap with it.

use core::alloc::Layout;

use super::allocate::Call;
use super::pressure::Urge;
use crate::creation::scatter::extents;
use crate::creation::scatter::layout::class::QUANTUM;
use crate::creation::scatter::pages::{Pages, marks};
use crate::platform::{Context, Lanes, keep_in_memory, use_standard_calls};

/// [`extents::resize`] for any heap.
#[inline(never)]
pub fn resize<P: Pages>(heap: &P, start: u64, size: usize) -> bool {
    use_standard_calls!(resize::<P: Pages>);
    extents::resize(heap, start, size) || heap.geometry().is_elastic() && extend(heap, start, size)
}

#[inline(never)]
fn extend(heap: &impl Pages, start: u64, size: usize) -> bool {
    let bytes_until = |end: u64| (end - start) as usize * QUANTUM as usize;
    if size > bytes_until(heap.geometry().planned().end()) {
        return false;
    }
    let old_size = bytes_until(marks::extent_at(heap, start).end);
    let lane = Lanes::from_mask(1 << heap.cx().lane());
    let mut call = Call::new(heap.parked(), lane, Layout::new::<()>(), None);
    keep_in_memory(&mut call);
    call.look();
    // Growth would first take back every absent zone, which is more than a move needs.
    while call.seen.front() == call.seen.end() {
        let room = bytes_until(call.heap.geometry().end());
        // Taking all the room shows that the block is the last. It gives that back before it waits,
        // since others would be refused meanwhile if the heap cannot grow.
        let has_taken = extents::resize(&call.heap, start, size.min(room));
        if !has_taken | (size <= room) {
            return has_taken;
        }
        extents::resize(&call.heap, start, old_size);
        // SAFETY: it is less than the heap's addresses.
        call.layout = unsafe { Layout::from_size_align_unchecked(size - room, 1) };
        if !call.grow(Urge::Refused) {
            break;
        }
    }
    false
}
