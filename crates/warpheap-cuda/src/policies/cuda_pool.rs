use std::ffi::c_void;

use warpheap::Error;
use warpheap::policy::Pool;
use warpheap::reserve::{FreeMemory, Request, Reserve};

use crate::driver::types::{ALLOCATION_PINNED, DevicePointer, Handle, PoolProperties};
use crate::driver::{driver, non_null};
use crate::holding::Backing;
use crate::place::{Place, Placeable, ReleasesAtOnce};
use crate::region::DeviceRegion;

/// Reserves from a stream-ordered memory pool that it creates for the heap.
///
/// The pool always has a maximum size, since without one the driver sets aside addresses for twice
/// the GPU's memory, and a few hundred pools use them up. It needs a driver for CUDA 12.2 or later.
///
/// The default is device 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct CudaPool {
    device: u32,
    max_bytes: Option<usize>,
    stream: Option<Handle>,
}

/// The driver takes memory for a pool in pieces of this size, and refuses one past the maximum.
const POOL_PIECE: usize = 32 << 20;

impl CudaPool {
    /// Reserves on the device with this ordinal.
    pub const fn on_device(device: u32) -> Self {
        Self { device, max_bytes: None, stream: None }
    }

    /// Sets the pool's maximum size, and so the largest heap. By default it is the heap's size.
    /// The driver is given it rounded up to 32 MiB.
    pub const fn with_max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// Orders the reservation after the work in a stream, and not the default one. Creating the
    /// allocator still waits until the heap is ready. [`InStreams`](crate::InStreams) orders every
    /// call on the heap.
    ///
    /// # Safety
    ///
    /// `stream` is a `CUstream` of the heap's context, and is valid whenever a heap is
    /// created or resized with this policy.
    pub unsafe fn on_stream(self, stream: *mut c_void) -> Self {
        Self { stream: Some(stream.expose_provenance()), ..self }
    }
}

// SAFETY: the region has at least the size requested.
unsafe impl Reserve for CudaPool {
    type Memory = Pool;
    type Region = DeviceRegion<Pooled>;
    const NAME: &'static str = "CudaPool";

    fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
        self.reserve_in(&Place::Primary, request)
    }
}

impl FreeMemory for CudaPool {
    fn free_bytes(&self) -> Result<usize, Error> {
        self.free_bytes_in(&Place::Primary)
    }
}

impl Placeable for CudaPool {
    fn ordinal(&self) -> u32 {
        self.device
    }

    fn reserve_in(&self, place: &Place, request: Request) -> Result<Self::Region, Error> {
        let (bytes, region_bytes) = (request.heap_bytes(), request.region_bytes());
        let limit = self.max_bytes.unwrap_or(bytes);
        if bytes > limit {
            return Err(Error::OverLimit { what: "the pool's maximum", bytes, limit });
        }
        let max_bytes =
            limit.max(region_bytes).checked_next_multiple_of(POOL_PIECE).unwrap_or(limit);
        DeviceRegion::new(place, self.device, request, |pooled: &mut Pooled, site| {
            let (kind, location) = (ALLOCATION_PINNED, site.context.location());
            let properties = PoolProperties { kind, location, max_bytes, ..Default::default() };
            let (mut pool, mut address) = (0, 0);
            // SAFETY: the result goes to a local variable.
            unsafe { driver!(bytes, cuMemPoolCreate(&mut pool, &properties)) }?;
            pooled.pool = pool;
            site.run_in(self.stream.unwrap_or(site.stream()), |stream| {
                // SAFETY: as above, and the stream is valid.
                unsafe {
                    driver!(
                        bytes,
                        cuMemAllocFromPoolAsync(&mut address, region_bytes, pool, stream)
                    )
                }
                .map(|()| pooled.address = address)
            })?;
            non_null("cuMemAllocFromPoolAsync", address, bytes)
        })
    }

    fn free_bytes_in(&self, place: &Place) -> Result<usize, Error> {
        Ok(place.context(self.device, 0)?.free_bytes()?.min(self.max_bytes.unwrap_or(usize::MAX)))
    }
}

impl ReleasesAtOnce for CudaPool {}

#[derive(Debug, Default)]
pub struct Pooled {
    pool: Handle,
    address: DevicePointer,
}

impl Backing for Pooled {
    unsafe fn release(&mut self) {
        // SAFETY: the caller's promise. For a pool's memory, this free waits for nothing.
        unsafe {
            if self.address != 0 {
                _ = driver!(0, cuMemFree_v2(self.address));
            }
            if self.pool != 0 {
                _ = driver!(0, cuMemPoolDestroy(self.pool));
            }
        }
    }

    fn outlives_its_context(&self) -> bool {
        true
    }
}
