use warpheap::Error;
use warpheap::policy::Pool;
use warpheap::reserve::{FreeMemory, Request, Reserve};

use crate::driver::types::DevicePointer;
use crate::driver::{driver, non_null};
use crate::holding::Backing;
use crate::place::{Place, Placeable};
use crate::region::DeviceRegion;

/// Reserves a pool with one `cuMemAlloc`, for `Scatter` and `Bump`.
///
/// The default is device 0.
#[derive(Clone, Copy, Debug, Default)]
#[doc(alias = "SimpleCudaMalloc")]
pub struct CudaMalloc {
    device: u32,
}

impl CudaMalloc {
    /// Reserves on the device with this ordinal.
    pub const fn on_device(device: u32) -> Self {
        Self { device }
    }
}

// SAFETY: the region has at least the size requested.
unsafe impl Reserve for CudaMalloc {
    type Memory = Pool;
    type Region = DeviceRegion<Allocation>;
    const NAME: &'static str = "CudaMalloc";

    fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
        self.reserve_in(&Place::Primary, request)
    }
}

impl FreeMemory for CudaMalloc {
    fn free_bytes(&self) -> Result<usize, Error> {
        self.free_bytes_in(&Place::Primary)
    }
}

impl Placeable for CudaMalloc {
    fn ordinal(&self) -> u32 {
        self.device
    }

    fn reserve_in(&self, place: &Place, request: Request) -> Result<Self::Region, Error> {
        DeviceRegion::new(place, self.device, request, |allocation: &mut Allocation, _| {
            let (bytes, mut address) = (request.heap_bytes(), 0);
            // SAFETY: the result goes to a local variable.
            unsafe { driver!(bytes, cuMemAlloc_v2(&mut address, request.region_bytes())) }?;
            allocation.0 = address;
            non_null("cuMemAlloc", address, bytes)
        })
    }
}

#[derive(Debug, Default)]
pub struct Allocation(DevicePointer);

impl Backing for Allocation {
    unsafe fn release(&mut self) {
        if self.0 != 0 {
            // SAFETY: the caller's promise.
            _ = unsafe { driver!(0, cuMemFree_v2(self.0)) };
        }
    }

    fn outlives_its_context(&self) -> bool {
        false
    }
}
