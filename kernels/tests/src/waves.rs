//! One block a thread, which outlives the kernel so that the host can check its address.

use core::ptr::{self, NonNull};

use warpheap::Handle;
use warpheap::device::thread_index;
use warpheap::policy::{Alignment, Creation};
use warpheap_launch::Kernel;

use crate::{Requests, Tally};

/// Numbered requests, and the addresses that they got.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Wave {
    /// `count` addresses, zero where there is no block.
    pub addresses: *mut usize,
    /// Where to count.
    pub tally: *mut Tally,
    /// What is asked for.
    pub requests: Requests,
    /// The number of requests.
    pub count: u32,
}

impl Wave {
    /// Makes a request, unless the number is surplus or the request has its block.
    ///
    /// # Safety
    ///
    /// The contract of [`Kernel::run`], and no other thread has this number.
    #[inline(always)]
    pub(crate) unsafe fn request<C: Creation, A: Alignment>(
        &self,
        handle: Handle<'_, C, A>,
        number: u32,
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            let Ok(heap) = handle.heap() else { return };
            if number < self.count && *self.addresses.add(number as usize) == 0 {
                let mut tally = Tally::default();
                let block = tally.take(heap, &self.requests, number);
                *self.addresses.add(number as usize) =
                    block.map_or(0, |block| block.expose_provenance().get());
                tally.add_to(self.tally);
            }
        }
    }
}

/// Makes each request that has no block. Blocks of threads may have any shape.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fill(pub Wave);

impl Kernel for Fill {
    const NAME: &'static str = "Fill";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, _: u32) {
        // SAFETY: the launcher's promise.
        unsafe { self.0.request(handle, thread_index() as u32) }
    }
}

/// Checks and frees some of the blocks, each in another thread than the one that allocated it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Drain {
    /// The blocks.
    pub wave: Wave,
    /// Frees the requests whose number is a multiple of this.
    pub every: u32,
    /// Frees all the others instead.
    pub inverted: bool,
}

impl Kernel for Drain {
    const NAME: &'static str = "Drain";

    unsafe fn run<C: Creation, A: Alignment>(self, handle: Handle<'_, C, A>, thread: u32) {
        let wave = &self.wave;
        let Some(number) = wave.count.checked_sub(thread + 1) else { return };
        // SAFETY: the launcher's promise, and no other thread has this number.
        unsafe {
            let is_chosen = number.is_multiple_of(self.every) != self.inverted;
            let (Ok(heap), true) = (handle.heap(), is_chosen) else {
                return;
            };
            let address = wave.addresses.add(number as usize).replace(0);
            if let Some(block) = NonNull::new(ptr::with_exposed_provenance_mut(address)) {
                let mut tally = Tally::default();
                tally.give_back(heap, &wave.requests, number, block);
                tally.add_to(wave.tally);
            }
        }
    }
}
