use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering};
use std::alloc;
use std::sync::Arc;

use super::Error;
use super::address_space::AddressSpace;
use super::reserve::{
    ALIGN, ElasticReserve, Growable, HostAccessible, Pieces, Region, Request, Reserve,
};
use crate::policy::Pool;

/// Reserves a pool from the process's global allocator, for heaps used by CPU threads.
///
/// A heap that can grow gets addresses from the system instead, and memory as it needs it. An
/// elastic one without a limit may take 64 GiB, or up to a third of the addresses that are left.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostPool {
    _private: (),
}

const MAILBOX_BYTES: usize = 2 * ALIGN;

// SAFETY: the region has at least the size requested.
unsafe impl Reserve for HostPool {
    type Memory = Pool;
    type Region = HostRegion;
    const NAME: &'static str = "HostPool";

    fn reserve(&self, request: Request) -> Result<HostRegion, Error> {
        let refused = || Error::NullReservation { call: "alloc", bytes: request.heap_bytes() };
        if request.backed_bytes() < request.region_bytes() {
            let space =
                AddressSpace::new(MAILBOX_BYTES, request.region_bytes()).ok_or_else(refused)?;
            space.back(0..request.backed_bytes())?;
            return Ok(HostRegion {
                mailbox: space.start,
                memory: Memory::Growing(Arc::new(space)),
            });
        }
        // Aligned by hand, because the system then supplies zeroed pages without touching them.
        let layout =
            Layout::array::<u8>(request.region_bytes().saturating_add(MAILBOX_BYTES + ALIGN));
        let layout = layout.map_err(|_| refused())?;
        // SAFETY: the size is not zero, and leaves room for the padding.
        unsafe {
            let allocation = NonNull::new(alloc::alloc_zeroed(layout)).ok_or_else(refused)?;
            let mailbox = allocation.add(allocation.addr().get().wrapping_neg() % ALIGN);
            Ok(HostRegion { mailbox, memory: Memory::Whole(allocation, layout) })
        }
    }
}

// SAFETY: such a region is an address space.
unsafe impl ElasticReserve for HostPool {
    fn most_bytes(&self) -> Result<usize, Error> {
        // A heap takes twice its limit in addresses. Where those are scarce, the program keeps some.
        let mut sizes = (20..=36).rev().map(|shift| 1 << shift);
        Ok(sizes.find(|bytes| AddressSpace::new(0, 3 * bytes).is_some()).unwrap_or(0))
    }
}

/// The mailbox, then the pool.
#[derive(Debug)]
pub struct HostRegion {
    mailbox: NonNull<u8>,
    memory: Memory,
}

#[derive(Debug)]
enum Memory {
    Whole(NonNull<u8>, Layout),
    Growing(Arc<AddressSpace>),
}

// SAFETY: the allocation has the size and alignment asked for, and lives until the drop.
unsafe impl Region for HostRegion {
    fn base(&self) -> NonNull<u8> {
        // SAFETY: the allocation is longer than the mailbox.
        unsafe { self.mailbox.add(MAILBOX_BYTES) }
    }

    fn mailbox(&self) -> NonNull<u8> {
        self.mailbox
    }

    fn synchronize(&self) -> Result<(), Error> {
        Ok(())
    }

    unsafe fn read(&self, offset: usize, words: &mut [u64]) -> Result<(), Error> {
        // Blocks may hold padding. After this the compiler must take every byte for initialised.
        // SAFETY: no instruction.
        unsafe {
            core::arch::asm!("/* {} */", in(reg) self.base().as_ptr(), options(nostack, preserves_flags))
        };
        for (index, word) in words.iter_mut().enumerate() {
            // SAFETY: the caller's promise. Atomic, because other threads may be allocating.
            let source = unsafe { self.base().add(offset).cast::<AtomicU64>().add(index).as_ref() };
            *word = source.load(Ordering::Relaxed);
        }
        Ok(())
    }

    unsafe fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let (words, rest) =
            if offset.is_multiple_of(8) { bytes.as_chunks() } else { (&[][..], bytes) };
        // SAFETY: the caller's promise.
        unsafe {
            let start = self.base().add(offset).cast::<AtomicU64>();
            for (index, &word) in words.iter().enumerate() {
                // Atomic, because a heap from `Handle::from_bits` may be reading its header.
                start.add(index).as_ref().store(u64::from_ne_bytes(word), Ordering::Relaxed);
            }
            start.add(words.len()).cast::<u8>().as_ptr().copy_from(rest.as_ptr(), rest.len());
        }
        Ok(())
    }

    unsafe fn zero(&mut self, offset: usize, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.base().add(offset).write_bytes(0, bytes) };
        Ok(())
    }
}

// SAFETY: the contract of `Pieces`, or the whole region is always backed.
unsafe impl Growable for HostRegion {
    fn pieces(&self) -> Option<Arc<dyn Pieces>> {
        let Memory::Growing(space) = &self.memory else { return None };
        Some(Arc::<AddressSpace>::clone(space))
    }
}

// SAFETY: it came from the global allocator or the system.
unsafe impl HostAccessible for HostRegion {}
// SAFETY: the region owns its memory.
unsafe impl Send for HostRegion {}
// SAFETY: through a shared reference it only reads, atomically.
unsafe impl Sync for HostRegion {}

impl Drop for HostRegion {
    fn drop(&mut self) {
        if let Memory::Whole(allocation, layout) = self.memory {
            // SAFETY: allocated with this layout in `reserve`.
            unsafe { alloc::dealloc(allocation.as_ptr(), layout) };
        }
    }
}
