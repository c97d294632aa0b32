use warpheap::policy::Pool;
use warpheap::reserve::{ALIGN, Request, Reserve};
use warpheap::{Error, PitchedLayout};

use crate::driver::types::{POINTER_DEVICE, POINTER_RANGE_START};
use crate::driver::{driver, non_null, pointer_attribute};
use crate::holding::Backing;
use crate::place::{Place, Placeable, ReleasesAtOnce};
use crate::region::DeviceRegion;

/// Puts a heap in device memory that the caller owns, such as a cust buffer or a tensor's storage.
///
/// The memory may have any alignment. It must lie within one allocation, or within adjacent
/// mappings of one reserved range, and be on the device named; both are checked. Creating the heap
/// waits for the work already queued. `Allocator::required_bytes` says how much is needed.
#[derive(Debug)]
pub struct Workspace {
    device: u32,
    address: u64,
    bytes: usize,
}

impl Workspace {
    /// The `bytes` bytes at `address`, on the device with this ordinal.
    ///
    /// # Safety
    ///
    /// The memory belongs to the heap's context. From the creation of the one allocator
    /// that is made with this until its drop, it stays allocated and nothing else uses it.
    pub const unsafe fn new(device: u32, address: u64, bytes: usize) -> Self {
        Self { device, address, bytes }
    }

    /// All of a pitched allocation, the padding of its rows included.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub unsafe fn pitched(device: u32, address: u64, layout: PitchedLayout) -> Self {
        Self { device, address, bytes: layout.bytes() }
    }

    /// Its size, which is the largest heap that it can hold.
    pub const fn bytes(&self) -> usize {
        self.bytes
    }

    /// How far its memory goes on, if that ends before the workspace does. The context is current.
    fn backed_bytes(&self, heap_bytes: usize) -> Result<usize, Error> {
        let end_of_mapping = |address| {
            let (mut start, mut length) = (0, 0);
            // SAFETY: the results go to local variables, and the driver takes any address.
            unsafe {
                driver!(heap_bytes, cuMemGetAddressRange_v2(&mut start, &mut length, address))
            }
            .map(|()| start + length as u64)
        };
        let range_of =
            |address| pointer_attribute::<u64>(POINTER_RANGE_START, address, heap_bytes).ok();
        let mut end = end_of_mapping(self.address)?;
        // What follows may as well be somebody else's allocation.
        while end - self.address < self.bytes as u64
            && range_of(end).is_some_and(|range| range <= self.address)
            && let Ok(next) = end_of_mapping(end)
        {
            end = next;
        }
        Ok((end - self.address) as usize)
    }
}

// SAFETY: the region has at least the size requested.
unsafe impl Reserve for Workspace {
    type Memory = Pool;
    type Region = DeviceRegion<Lent>;
    const NAME: &'static str = "Workspace";

    fn reserve(&self, request: Request) -> Result<Self::Region, Error> {
        self.reserve_in(&Place::Primary, request)
    }

    fn overhead(&self) -> usize {
        (self.address as usize).wrapping_neg() % ALIGN
    }
}

impl Placeable for Workspace {
    fn ordinal(&self) -> u32 {
        self.device
    }

    fn reserve_in(&self, place: &Place, request: Request) -> Result<Self::Region, Error> {
        let bytes = request.heap_bytes().max(self.overhead() + request.region_bytes());
        if bytes > self.bytes {
            return Err(Error::OverLimit { what: "the workspace", bytes, limit: self.bytes });
        }
        let region = DeviceRegion::new(place, self.device, request, |_, _| {
            let limit = self.backed_bytes(bytes)?;
            if self.bytes > limit {
                let what = "the allocation under the workspace";
                return Err(Error::OverLimit { what, bytes: self.bytes, limit });
            }
            let given = pointer_attribute(POINTER_DEVICE, self.address, bytes)?;
            if given != self.device {
                return Err(Error::WrongDevice { heap: self.device, given });
            }
            non_null("cuMemGetAddressRange", self.address + self.overhead() as u64, bytes)
        })?;
        // Work that is already queued may still write this memory.
        region.holding.site.wait().map(|()| region)
    }
}

impl ReleasesAtOnce for Workspace {}

#[derive(Debug, Default)]
pub struct Lent;

impl Backing for Lent {
    unsafe fn release(&mut self) {}

    fn outlives_its_context(&self) -> bool {
        false
    }
}
