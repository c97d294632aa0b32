use std::sync::Arc;

use warpheap::Error;
use warpheap::growing::Precaution;
use warpheap::policy::Pool;
use warpheap::reserve::{ElasticReserve, FreeMemory, Growable, Pieces, Request, Reserve};

use crate::driver::non_null;
use crate::mapping::Mapping;
use crate::place::{Place, Placeable, ReleasesAtOnce};
use crate::region::DeviceRegion;
use crate::tools;

/// Reserves addresses, and maps memory behind them as the heap grows.
///
/// ```no_run
/// use warpheap::{Allocator, Scatter};
/// use warpheap_cuda::CudaVirtual;
///
/// let mut allocator = Allocator::<Scatter, _>::elastic(CudaVirtual::on_device(0))?;
/// // Kernels make it grow.
/// let bytes_left = allocator.trim()?;
/// # Ok::<(), warpheap::Error>(())
/// ```
///
/// Memory comes and goes in pieces: of up to 16 MiB, or 1/64 of what the heap had when it got them.
/// A heap keeps each piece that it uses any of.
///
/// The default is device 0.
#[derive(Clone, Copy, Debug, Default)]
pub struct CudaVirtual {
    device: u32,
}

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
            let base =
                mapping.reserve(&site.context, request.region_bytes(), request.backed_bytes())?;
            non_null("cuMemAddressReserve", base, request.heap_bytes())
        })
    }
}

impl ReleasesAtOnce for CudaVirtual {}

// SAFETY: each region has pieces, and its mailbox has a page to itself.
unsafe impl ElasticReserve for CudaVirtual {
    fn most_bytes(&self) -> Result<usize, Error> {
        Place::Primary.context(self.device, 0)?.total_bytes()
    }

    fn precaution(&self) -> Result<Precaution, Error> {
        tools::precaution(self.free_bytes()?)
    }
}

// SAFETY: the contract of `Pieces`.
unsafe impl Growable for DeviceRegion<Mapping> {
    fn pieces(&self) -> Option<Arc<dyn Pieces>> {
        Some(self.holding.backing.pieces(&self.holding.site))
    }
}
