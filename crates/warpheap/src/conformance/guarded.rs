//! A host pool that starts dirty and notices writes past its end.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::slice;

use crate::host::reserve::{ALIGN, Growable, HostAccessible, Region, Request, Reserve};
use crate::host::{Error, HostPool};
use crate::policy::MemoryKind;

const DIRT: u8 = 0xff;

/// Supplies any kind of memory, since on the CPU the driver's heap is the C library's.
pub struct Guarded<M>(pub PhantomData<M>);

pub struct GuardedRegion {
    inner: <HostPool as Reserve>::Region,
    bytes: usize,
    /// What lies beyond this many bytes is part of the last guard.
    backed: usize,
}

impl GuardedRegion {
    fn check_guards(&self) {
        let intact =
            [0..ALIGN, ALIGN + self.backed..self.bytes + 2 * ALIGN].into_iter().all(|guard| {
                // SAFETY: both guards lie in the inner region, and were initialised.
                let guard = unsafe {
                    slice::from_raw_parts(self.inner.base().add(guard.start).as_ptr(), guard.len())
                };
                guard.iter().fold(DIRT, |common, byte| common & byte) == DIRT
            });
        assert!(intact || std::thread::panicking(), "something wrote outside the region");
    }
}

// SAFETY: the region has at least the size requested.
unsafe impl<M: MemoryKind> Reserve for Guarded<M> {
    type Memory = M;
    type Region = GuardedRegion;
    const NAME: &'static str = "Guarded";

    fn reserve(&self, request: Request) -> Result<GuardedRegion, Error> {
        let bytes = request.region_bytes();
        let inner = HostPool::default().reserve(request.with_region_bytes(bytes + 2 * ALIGN))?;
        // SAFETY: the whole of the inner region.
        unsafe { inner.base().write_bytes(DIRT, bytes + 2 * ALIGN) };
        Ok(GuardedRegion { inner, bytes, backed: request.backed_bytes() })
    }
}

// SAFETY: the inner region, less an aligned guard at each end.
unsafe impl Region for GuardedRegion {
    fn base(&self) -> NonNull<u8> {
        // SAFETY: the first guard lies in the inner region.
        unsafe { self.inner.base().add(ALIGN) }
    }

    fn mailbox(&self) -> NonNull<u8> {
        self.inner.mailbox()
    }

    fn synchronize(&self) -> Result<(), Error> {
        self.inner.synchronize()
    }

    unsafe fn read(&self, offset: usize, words: &mut [u64]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.read(ALIGN + offset, words) }
    }

    unsafe fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.write(ALIGN + offset, bytes) }
    }

    unsafe fn zero(&mut self, offset: usize, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.inner.zero(ALIGN + offset, bytes) }
    }
}

// SAFETY: so is the inner region.
unsafe impl HostAccessible for GuardedRegion {}

// SAFETY: the whole region stays valid, and only bytes that are given back change.
unsafe impl Growable for GuardedRegion {
    unsafe fn set_backed_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.check_guards();
        // SAFETY: the caller's promise.
        unsafe { self.base().add(bytes).write_bytes(DIRT, self.backed.saturating_sub(bytes)) };
        self.backed = bytes;
        Ok(())
    }
}

impl Drop for GuardedRegion {
    fn drop(&mut self) {
        self.check_guards();
    }
}
