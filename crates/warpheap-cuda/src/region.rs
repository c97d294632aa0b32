//! What all device regions share: copies, waits, and a release that no kernel outlives.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;

use warpheap::Error;
use warpheap::reserve::{ALIGN, Region, Request, StreamOrdered};

use crate::context::Context;
use crate::deferred;
use crate::driver::driver;
use crate::driver::types::DevicePointer;
use crate::holding::{Backing, Holding};
use crate::place::Place;
use crate::site::{Site, have_ended};
use crate::transfer::Route;

#[derive(Debug)]
pub struct DeviceRegion<B: Backing> {
    base: NonNull<u8>,
    mailbox_on_device: NonNull<u8>,
    /// The drop clears these, so that a handle that outlives the heap finds none.
    pub(crate) header_bytes: usize,
    pub(crate) holding: ManuallyDrop<Box<Holding<B>>>,
}

impl<B: Backing> DeviceRegion<B> {
    /// `obtain` runs in the context, records what it gets, and returns the region's base.
    pub(crate) fn new(
        place: &Place,
        ordinal: u32,
        request: Request,
        obtain: impl FnOnce(&mut B, &Site) -> Result<NonNull<u8>, Error>,
    ) -> Result<Self, Error>
    where
        B: Default,
    {
        let site = Site::new(place.context(ordinal, request.heap_bytes())?, place.streams())?;
        let mut holding = Box::new(Holding { site: Arc::new(site), backing: B::default() });
        let Holding { site, backing } = &mut *holding;
        let (mailbox_on_device, base) = site.context.enter(|| {
            site.context.widen_stack()?;
            Ok((site.mailbox().start_on_device(&site.context)?, obtain(backing, site)?))
        })?;
        let header_bytes = request.backed_bytes().min(ALIGN);
        Ok(Self { base, mailbox_on_device, header_bytes, holding: ManuallyDrop::new(holding) })
    }

    fn address(&self, offset: usize) -> DevicePointer {
        (self.base.addr().get() + offset) as u64
    }

    fn route(&self) -> Result<Route<'_>, Error> {
        let site = &self.holding.site;
        Ok(Route { context: site.context()?, stream: site.stream() })
    }
}

// SAFETY: the driver's allocation calls align to 256 bytes at least, a workspace skips to such an
// address, and both the base and the mailbox live until the drop.
unsafe impl<B: Backing> Region for DeviceRegion<B> {
    fn base(&self) -> NonNull<u8> {
        self.base
    }

    fn mailbox(&self) -> NonNull<u8> {
        self.holding.site.mailbox().start()
    }

    fn mailbox_on_device(&self) -> NonNull<u8> {
        self.mailbox_on_device
    }

    fn synchronize(&self) -> Result<(), Error> {
        let site = &self.holding.site;
        site.wait()?;
        if site.has_streams() { Ok(()) } else { deferred::release_in(&site.context) }
    }

    unsafe fn read(&self, offset: usize, words: &mut [u64]) -> Result<(), Error> {
        // SAFETY: the caller's promise, and the copy writes only initialised bytes.
        unsafe {
            let bytes = slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words));
            self.route()?.download(self.address(offset), bytes)
        }
    }

    unsafe fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.route()?.upload(bytes, self.address(offset)) }
    }

    unsafe fn zero(&mut self, offset: usize, bytes: usize) -> Result<(), Error> {
        let Route { context, stream } = self.route()?;
        // SAFETY: the caller's promise.
        context.run_in(stream, || unsafe {
            driver!(context.heap_bytes, cuMemsetD8Async(self.address(offset), 0, bytes, stream))
        })
    }
}

// SAFETY: that is what the fill does.
unsafe impl<B: Backing> StreamOrdered for DeviceRegion<B> {
    unsafe fn queue_zero(
        &self,
        offset: usize,
        bytes: usize,
        stream: *mut c_void,
    ) -> Result<(), Error> {
        let (home, stream) = (self.holding.site.context()?, stream.expose_provenance());
        // SAFETY: the caller's promise, and a valid stream's context exists.
        unsafe {
            let own = Context::of_stream(stream, home.ordinal(), home.heap_bytes)?;
            own.as_ref().unwrap_or(home).enter(|| {
                driver!(home.heap_bytes, cuMemsetD8Async(self.address(offset), 0, bytes, stream))
            })
        }
    }
}

// SAFETY: driver calls may come from any thread, and each enters the context first.
unsafe impl<B: Backing> Send for DeviceRegion<B> {}
// SAFETY: as for `Send`.
unsafe impl<B: Backing> Sync for DeviceRegion<B> {}

impl<B: Backing> Drop for DeviceRegion<B> {
    fn drop(&mut self) {
        let is_idle = self.holding.site.wait_for_each().iter().all(have_ended);
        if is_idle {
            // SAFETY: in bounds, and no kernel is running.
            _ = unsafe { self.zero(0, self.header_bytes) };
        }
        // SAFETY: it is not used again.
        let holding = unsafe { ManuallyDrop::take(&mut self.holding) };
        if !is_idle {
            deferred::defer(holding);
        } else if !holding.site.has_streams() {
            _ = deferred::release_in(&holding.site.context);
        }
    }
}
