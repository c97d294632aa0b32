use std::marker::PhantomData;
use std::sync::Arc;
use std::{mem, slice};

use bytemuck::Pod;
use cust::error::CudaError;
use cust::memory::DeviceBuffer;
use warpheap_cuda::Landing;

use super::loaded::{Loaded, failed};
use crate::machine::sealed;
use crate::pinned::Memory;
use crate::{Buffer, Error, Pinned};

/// The driver aligns every allocation to this.
const BUFFER_ALIGN: usize = 256;
const NOT_READ: &str = "a kernel failed, or a buffer could not be read";

/// An array in device memory.
#[derive(Debug)]
pub struct GpuBuffer<T> {
    bytes: DeviceBuffer<u8>,
    length: usize,
    items: PhantomData<T>,
    // Last, so that the context outlives the memory.
    loaded: Arc<Loaded>,
}

impl<T> GpuBuffer<T> {
    /// # Safety
    ///
    /// Its items are written before they are read.
    pub(super) unsafe fn uninitialized(loaded: &Arc<Loaded>, length: usize) -> Result<Self, Error> {
        const { assert!(align_of::<T>() <= BUFFER_ALIGN, "an item may be aligned to at most 256") };
        let size = length.checked_mul(size_of::<T>()).ok_or(CudaError::OutOfMemory);
        // SAFETY: the caller's promise.
        let bytes = loaded.enter().and_then(|()| unsafe { DeviceBuffer::uninitialized(size?) });
        let bytes = bytes.map_err(|reason| match reason {
            CudaError::OutOfMemory => Error::no_room::<T>(length),
            other => failed("no buffer could be made")(other),
        })?;
        Ok(Self { bytes, length, items: PhantomData, loaded: Arc::clone(loaded) })
    }

    pub(super) fn of(loaded: &Arc<Loaded>, values: &[T]) -> Result<Self, Error>
    where
        T: Pod,
    {
        // SAFETY: the buffer is new, and the copy fills it.
        unsafe {
            let buffer = Self::uninitialized(loaded, values.len())?;
            warpheap_cuda::upload(loaded.ordinal, bytemuck::cast_slice(values), buffer.address())
                .map_err(failed("a kernel failed, or a buffer could not be written"))?;
            Ok(buffer)
        }
    }

    /// Sets every byte to zero, after the kernels that were started.
    pub fn clear(&mut self) -> Result<(), Error> {
        let fill = |()| if self.bytes.is_empty() { Ok(()) } else { self.bytes.set_8(0) };
        self.loaded.enter().and_then(fill).map_err(failed("a buffer could not be cleared"))
    }

    fn address(&self) -> u64 {
        self.bytes.as_device_ptr().as_raw()
    }
}

impl<T> sealed::Buffer<T> for GpuBuffer<T> {
    const IS_ON_GPU: bool = true;

    fn download_first(&self, length: usize) -> Result<Vec<T>, Error>
    where
        T: Pod,
    {
        assert!(length <= self.length);
        let mut values = Vec::<T>::new();
        values.try_reserve_exact(length).map_err(|_| Error::no_room::<T>(length))?;
        // SAFETY: the vector has room for the items, and the copy writes them all.
        unsafe {
            let size = length * size_of::<T>();
            let bytes = slice::from_raw_parts_mut(values.as_mut_ptr().cast(), size);
            #[cfg(target_os = "linux")]
            ask_for_huge_pages(bytes);
            warpheap_cuda::download(self.loaded.ordinal, self.address(), bytes)
                .map_err(failed(NOT_READ))?;
            values.set_len(length);
        }
        Ok(values)
    }
}

impl<T> Buffer<T> for GpuBuffer<T> {
    fn pointer(&self) -> *mut T {
        self.bytes.as_device_ptr().as_mut_ptr().cast()
    }

    fn length(&self) -> usize {
        self.length
    }

    fn download_into(&self, to: &mut Pinned<T>) -> Result<(), Error>
    where
        T: Pod,
    {
        const { assert!(size_of::<T>() > 0, "the items of a pinned array must have a size") };
        let old = match mem::take(to).0 {
            Memory::Locked(landing) => Some(landing),
            Memory::Plain(_) => None,
        };
        // SAFETY: those are the buffer's bytes.
        unsafe { Landing::download(old, self.loaded.ordinal, self.address(), self.bytes.len()) }
            .map(|landing| to.0 = Memory::Locked(landing))
            .map_err(|error| match error {
                warpheap::Error::NullReservation { .. } => Error::no_room::<T>(self.length),
                other => failed(NOT_READ)(other),
            })
    }
}

/// In small pages, the system takes longer to supply new memory than the bus does to fill it.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(memory: &mut [mem::MaybeUninit<u8>]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = memory.as_ptr().align_offset(HUGE_PAGE);
    if let Some(pages) = memory.get_mut(skipped..).filter(|rest| rest.len() >= HUGE_PAGE) {
        let whole = pages.len() / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: only a hint, about memory that is borrowed.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), whole, libc::MADV_HUGEPAGE) };
    }
}
