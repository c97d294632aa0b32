use warpheap::Error;
use warpheap::policy::Pool;
use warpheap::reserve::{FreeMemory, Growable, Request, Reserve};

use crate::context::Context;
use crate::driver::types::{
    ACCESS_READ_WRITE, ALLOCATION_PINNED, Access, DevicePointer,
    GRANULARITY_RECOMMENDED as RECOMMENDED, MemoryProperties,
};
use crate::driver::{driver, non_null};
use crate::place::{Place, Placeable, ReleasesAtOnce};
use crate::region::{Backing, DeviceRegion, Holding};

/// Reserves addresses, and maps memory behind them as the heap grows.
///
/// ```no_run
/// use warpheap::{Allocator, Scatter};
/// use warpheap_cuda::CudaVirtual;
///
/// let reserve = CudaVirtual::on_device(0);
/// let mut allocator = Allocator::<Scatter, _>::with_maximum(reserve, 256 << 20, 16 << 30)?;
/// allocator.grow_to(1 << 30)?;
/// let bytes = allocator.shrink_to(0)?;
/// # Ok::<(), warpheap::Error>(())
/// ```
///
/// Memory comes and goes in pieces of 1/512 of the maximum, rounded up to the driver's own unit
/// (2 MiB), so the heap may take up to one piece more than its size.
///
/// The default is device 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct CudaVirtual {
    device: u32,
}

/// The driver unmaps only whole mappings, so a region is many of them.
const MOST_PIECES: usize = 512;

impl CudaVirtual {
    /// Reserves on the device with this ordinal.
    pub const fn on_device(device: u32) -> Self {
        Self { device }
    }
}

// SAFETY: the region has at least the size requested.
unsafe impl Reserve for CudaVirtual {
    type Memory = Pool;
    type Region = DeviceRegion<Mapping>;
    const NAME: &'static str = "CudaVirtual";

    fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
        self.reserve_in(&Place::Primary, request)
    }
}

impl FreeMemory for CudaVirtual {
    fn free_bytes(&self) -> Result<usize, Error> {
        self.free_bytes_in(&Place::Primary)
    }
}

impl Placeable for CudaVirtual {
    fn ordinal(&self) -> u32 {
        self.device
    }

    fn reserve_in(&self, place: &Place, request: Request) -> Result<Self::Region, Error> {
        DeviceRegion::new(place, self.device, request, |mapping: &mut Mapping, site| {
            let (bytes, context) = (request.heap_bytes(), &site.context);
            let (mut unit, mut base) = (0, 0);
            // SAFETY: the results go to local variables, and the addresses are new.
            unsafe {
                driver!(
                    bytes,
                    cuMemGetAllocationGranularity(&mut unit, &properties(context), RECOMMENDED)
                )?;
                // The driver refuses the largest size, as it would the true one.
                let wanted = request.region_bytes().min(isize::MAX as usize);
                let piece = wanted.div_ceil(MOST_PIECES).next_multiple_of(unit);
                let reserved = wanted.next_multiple_of(piece);
                driver!(bytes, cuMemAddressReserve(&mut base, reserved, unit, 0, 0))?;
                *mapping = Mapping { base, reserved, piece, mapped: 0, accessible: 0 };
                let base = non_null("cuMemAddressReserve", base, bytes)?;
                mapping.resize(context, request.backed_bytes()).map(|()| base)
            }
        })
    }
}

impl ReleasesAtOnce for CudaVirtual {}

// SAFETY: only pieces that lie wholly after the bytes asked for are unmapped.
unsafe impl Growable for DeviceRegion<Mapping> {
    unsafe fn set_backed_bytes(&mut self, bytes: usize) -> Result<(), Error> {
        self.header_bytes = self.header_bytes.min(bytes);
        let Holding { site, backing } = &mut **self.holding;
        site.context.heap_bytes = bytes;
        // SAFETY: the caller's promise.
        site.context()?.enter(|| unsafe { backing.resize(&site.context, bytes) })
    }
}

fn properties(context: &Context) -> MemoryProperties {
    MemoryProperties { kind: ALLOCATION_PINNED, location: context.location(), ..Default::default() }
}

/// Reserved addresses, the first `mapped` bytes of which have memory.
#[derive(Debug, Default)]
pub struct Mapping {
    base: DevicePointer,
    reserved: usize,
    piece: usize,
    mapped: usize,
    /// Less than that only if a piece could neither be finished nor undone.
    accessible: usize,
}

impl Mapping {
    /// Growth that fails half-way is undone.
    ///
    /// # Safety
    ///
    /// As for [`Growable::set_backed_bytes`], and the context is current.
    unsafe fn resize(&mut self, context: &Context, bytes: usize) -> Result<(), Error> {
        let before = self.accessible;
        // SAFETY: the caller's promise, and nothing has used the pieces that were just added.
        unsafe {
            self.unmap_down_to(before)?;
            while self.mapped < bytes {
                self.add_piece(context).inspect_err(|_| _ = self.unmap_down_to(before))?;
            }
            self.unmap_down_to(bytes)
        }
    }

    unsafe fn add_piece(&mut self, context: &Context) -> Result<(), Error> {
        let (bytes, at, mut memory) = (context.heap_bytes, self.base + self.mapped as u64, 0);
        let access = Access { location: context.location(), flags: ACCESS_READ_WRITE };
        // SAFETY: the addresses are reserved and not mapped.
        unsafe {
            driver!(bytes, cuMemCreate(&mut memory, self.piece, &properties(context), 0))?;
            let mapped = driver!(bytes, cuMemMap(at, self.piece, 0, memory, 0));
            // From here on, the mapping alone keeps the memory.
            _ = driver!(bytes, cuMemRelease(memory));
            mapped?;
            self.mapped += self.piece;
            driver!(bytes, cuMemSetAccess(at, self.piece, &access, 1))?;
        }
        self.accessible = self.mapped;
        Ok(())
    }

    unsafe fn unmap_down_to(&mut self, bytes: usize) -> Result<(), Error> {
        while self.mapped > 0 && self.mapped - self.piece >= bytes {
            let last = self.mapped - self.piece;
            // SAFETY: the caller's promise that nothing uses it.
            unsafe { driver!(bytes, cuMemUnmap(self.base + last as u64, self.piece)) }?;
            (self.mapped, self.accessible) = (last, self.accessible.min(last));
        }
        Ok(())
    }
}

impl Backing for Mapping {
    unsafe fn release(&mut self) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.base != 0 && self.unmap_down_to(0).is_ok() {
                _ = driver!(0, cuMemAddressFree(self.base, self.reserved));
            }
        }
    }

    fn outlives_its_context(&self) -> bool {
        true
    }
}
