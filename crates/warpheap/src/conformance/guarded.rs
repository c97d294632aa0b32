//! A host pool that starts dirty and notices writes past its end.

use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::{self, NonNull};
use core::slice;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Arc;

use crate::host::reserve::{ALIGN, Growable, HostAccessible, Pieces, Region, Request, Reserve};
use crate::host::{Error, HostPool};
use crate::policy::MemoryKind;

const DIRT: u8 = 0xff;

/// Supplies any kind of memory, since on the CPU the driver's heap is the C library's.
pub struct Guarded<M>(pub PhantomData<M>);

pub struct GuardedRegion {
    inner: <HostPool as Reserve>::Region,
    guards: Arc<Guards>,
}

/// Only the region's allocator calls this, and so only while the region lives.
struct Guards {
    base: usize,
    bytes: usize,
    /// What lies beyond this many bytes is part of the last guard.
    backed: AtomicUsize,
}

impl Guards {
    fn check(&self) {
        let behind = self.base + self.held_bytes()..self.base + self.bytes + ALIGN;
        let intact = [self.base - ALIGN..self.base, behind].into_iter().all(|guard| {
            let start = ptr::with_exposed_provenance::<u8>(guard.start);
            // SAFETY: both guards lie in the inner region, and were initialised.
            let guard = unsafe { slice::from_raw_parts(start, guard.len()) };
            guard.iter().fold(DIRT, |common, byte| common & byte) == DIRT
        });
        assert!(intact || std::thread::panicking(), "something wrote outside the region");
    }
}

// SAFETY: the whole region stays valid, and only bytes that are given back change.
unsafe impl Pieces for Guards {
    fn back(&self, part: Range<usize>) -> Result<(), Error> {
        self.check();
        self.backed.fetch_max(part.end, Relaxed);
        Ok(())
    }

    unsafe fn keep_only(&self, parts: &[Range<usize>]) -> Result<(), Error> {
        let kept = parts.last().map_or(0, |part| part.end);
        let given_back = self.backed.swap(kept, Relaxed).saturating_sub(kept);
        // SAFETY: the caller's promise.
        unsafe {
            ptr::with_exposed_provenance_mut::<u8>(self.base + kept).write_bytes(DIRT, given_back)
        };
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        self.backed.load(Relaxed)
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
        let (base, backed) =
            (inner.base().expose_provenance().get() + ALIGN, request.backed_bytes().into());
        Ok(GuardedRegion { inner, guards: Arc::new(Guards { base, bytes, backed }) })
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

// SAFETY: the contract of `Pieces`.
unsafe impl Growable for GuardedRegion {
    fn pieces(&self) -> Option<Arc<dyn Pieces>> {
        Some(Arc::<Guards>::clone(&self.guards))
    }
}

impl Drop for GuardedRegion {
    fn drop(&mut self) {
        self.guards.check();
    }
}
