//! Threads all over the GPU own one `Arc`.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use warpheap::device::thread_index;
use warpheap_launch::{Slice, kernel};

/// An `Arc`'s contents. Its last owner must see what all the others wrote before they let go.
pub struct Tally {
    marks: Vec<UnsafeCell<u32>>,
    complete: *const AtomicU32,
}

// SAFETY: each owner writes a mark of its own.
unsafe impl Sync for Tally {}
// SAFETY: the count is atomic, and outlives the kernels.
unsafe impl Send for Tally {}

impl Drop for Tally {
    fn drop(&mut self) {
        if self.marks.iter_mut().all(|mark| *mark.get_mut() == 1) {
            // SAFETY: it outlives the kernels.
            unsafe { &*self.complete }.fetch_add(1, Relaxed);
        }
    }
}

kernel! {
    /// Puts an `Arc` with so many owners in each place.
    pub fn share(places: Slice<AtomicPtr<Tally>>, owners: usize, complete: *mut u32) {
        let Some(place) = places.get(thread_index()) else { return };
        warpheap::scratch!();
        let marks = (0..owners).map(|_| 0.into()).collect();
        for owner in core::iter::repeat_n(Arc::new(Tally { marks, complete: complete.cast() }), owners) {
            place.store(Arc::into_raw(owner).cast_mut(), Relaxed);
        }
    }

    /// Each thread is one of those owners. It leaves its mark with a plain store, and lets go.
    pub fn let_go(places: Slice<AtomicPtr<Tally>>) {
        let thread = thread_index();
        warpheap::scratch!();
        // SAFETY: there is a thread for each owner, and a mark for each thread.
        unsafe {
            let tally = Arc::from_raw(places[thread % places.len()].load(Relaxed));
            let mark = tally.marks[thread / places.len()].get();
            // The read brings its neighbours into this processor's cache, where they go stale.
            mark.write(mark.read() + 1);
        }
    }
}
