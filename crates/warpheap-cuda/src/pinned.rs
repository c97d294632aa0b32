use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

use cust::sys::CU_MEMHOSTALLOC_DEVICEMAP;
use warpheap::Error;

use crate::context::PrimaryContext;
use crate::driver::{driver, non_null, status};

/// Zeroed words of page-locked host memory, which kernels can reach too.
#[derive(Debug)]
pub struct Pinned {
    words: NonNull<[u64]>,
    context: PrimaryContext,
}

impl Pinned {
    pub fn new(context: &PrimaryContext, words: usize) -> Result<Self, Error> {
        let (bytes, owner) = (context.heap_bytes, context.retain_again()?);
        // The driver refuses the largest size, as it would the true one.
        let length = words.saturating_mul(8).min(isize::MAX as usize);
        // SAFETY: the result goes to a local variable, and the memory has that many words.
        context.enter(|| unsafe {
            let mut host = ptr::null_mut();
            driver!(bytes, cuMemHostAlloc(&mut host, length, CU_MEMHOSTALLOC_DEVICEMAP))?;
            let start =
                non_null("cuMemHostAlloc", host.expose_provenance() as u64, bytes)?.cast::<u64>();
            start.write_bytes(0, words);
            Ok(Self { words: NonNull::slice_from_raw_parts(start, words), context: owner })
        })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.words.cast()
    }

    pub fn start_on_device(&self) -> Result<NonNull<u8>, Error> {
        let (bytes, host, mut mapped) = (self.context.heap_bytes, self.words.as_ptr().cast(), 0);
        // SAFETY: the memory is mapped, and the result goes to a local variable.
        self.context.enter(|| unsafe {
            driver!(bytes, cuMemHostGetDevicePointer_v2(&mut mapped, host, 0))
        })?;
        non_null("cuMemHostGetDevicePointer", mapped, bytes)
    }
}

impl Deref for Pinned {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        // SAFETY: initialised, and owned.
        unsafe { self.words.as_ref() }
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u64] {
        // SAFETY: initialised, and owned.
        unsafe { self.words.as_mut() }
    }
}

// SAFETY: it owns its memory, and driver calls may come from any thread.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pinned {}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: allocated in `new`.
        self.context.clean_up(|| _ = unsafe { status!(cuMemFreeHost(self.words.as_ptr().cast())) });
    }
}
