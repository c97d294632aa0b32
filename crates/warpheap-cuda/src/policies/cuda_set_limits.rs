use warpheap::Error;
use warpheap::policy::DriverHeap;
use warpheap::reserve::{Request, Reserve};

use super::cuda_malloc::{Allocation, CudaMalloc};
use crate::context::Context;
use crate::driver::types::{INVALID_VALUE, LIMIT_MALLOC_HEAP_SIZE as HEAP_LIMIT};
use crate::place::{Place, Placeable};
use crate::region::DeviceRegion;

/// Sets the size of CUDA's built-in device heap, for `DriverMalloc`.
///
/// The driver rounds the size up, to 4 MiB at least. It fixes it once a kernel has used that heap,
/// so create the allocator before loading modules. The heap and its blocks outlive the allocator
/// for as long as anything else retains the device's primary context.
///
/// The default is device 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct CudaSetLimits {
    device: u32,
}

impl CudaSetLimits {
    /// Sets the limit of the device with this ordinal.
    pub const fn on_device(device: u32) -> Self {
        Self { device }
    }
}

// SAFETY: the region has at least the size requested.
unsafe impl Reserve for CudaSetLimits {
    type Memory = DriverHeap;
    type Region = DeviceRegion<Allocation>;
    const NAME: &'static str = "CudaSetLimits";

    fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
        self.reserve_in(&Place::Primary, request)
    }
}

impl Placeable for CudaSetLimits {
    fn ordinal(&self) -> u32 {
        self.device
    }

    fn reserve_in(&self, place: &Place, request: Request) -> Result<Self::Region, Error> {
        let region = CudaMalloc::on_device(self.device).reserve_in(place, request)?;
        let context = &region.holding.site.context;
        context.enter(|| set_heap_limit(context, request.heap_bytes()))?;
        Ok(region)
    }
}

/// A fixed limit this little above a request counts as the driver's rounding of it.
const ROUNDING: usize = 2 << 20;
/// The driver raises a smaller limit to this.
const SMALLEST: usize = 4 << 20;

fn set_heap_limit(context: &Context, requested: usize) -> Result<(), Error> {
    let current = context.limit(HEAP_LIMIT)?;
    if current == requested {
        return Ok(());
    }
    match context.set_limit(HEAP_LIMIT, requested) {
        Err(Error::Driver { code: INVALID_VALUE, .. }) => {
            let is_rounded =
                (requested..requested.max(SMALLEST).saturating_add(ROUNDING)).contains(&current);
            return if is_rounded {
                Ok(())
            } else {
                Err(Error::HeapLimitFixed { requested, current })
            };
        }
        outcome => outcome?,
    }
    // The driver may cut a size down without an error.
    match context.limit(HEAP_LIMIT)? {
        limit if limit >= requested => Ok(()),
        limit => {
            context.set_limit(HEAP_LIMIT, current)?;
            Err(Error::OverLimit { what: "the driver's built-in heap", bytes: requested, limit })
        }
    }
}
