//! Page-locked host memory.
//!
//! It is this process's own, and only registered with the driver. Memory from `cuMemHostAlloc`
//! would vanish under its users when another library resets the device.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::Mutex;

use warpheap::Error;

use crate::context::Context;
use crate::driver::types::{
    CONTEXT_IS_DESTROYED, DEINITIALIZED, Handle, INVALID_CONTEXT, INVALID_VALUE, POINTER_CONTEXT,
    REGISTER_DEVICE_MAP, REGISTER_PORTABLE,
};
use crate::driver::{beside_captures, driver, non_null, pointer_attribute};

/// The driver locks whole pages, and none twice. No system that it runs on has larger ones.
const PAGE_BYTES: usize = 64 << 10;

/// What the driver would not unpin, as after a kernel's fault. It is freed once its context has ended.
pub static STRANDED: Mutex<Vec<Pinned>> = Mutex::new(Vec::new());

/// Memory of one size that stays pinned for its next use, until its context ends.
pub struct Spares(Mutex<Vec<Pinned>>);

impl Spares {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn take(&self, context: &Context) -> Option<Pinned> {
        loop {
            let mut spares = self.0.lock().unwrap();
            let index = spares.iter().position(|spare| spare.context == context.handle)?;
            let spare = spares.swap_remove(index);
            // Many threads come at once, and the driver is slow to answer.
            drop(spares);
            if !spare.is_forgotten() {
                return Some(spare);
            }
        }
    }

    pub fn keep(&self, pinned: Pinned) {
        let mut spares = self.0.lock().unwrap();
        spares.retain(|spare| spare.context == pinned.context || !spare.is_forgotten());
        spares.push(pinned);
    }
}

/// Zeroed words, which the kernels of every context can reach too.
#[derive(Debug)]
pub struct Pinned {
    words: NonNull<[u64]>,
    layout: Layout,
    /// The context that registered it, which may be gone.
    context: Handle,
    ordinal: u32,
}

impl Pinned {
    pub fn new(context: &Context, words: usize) -> Result<Self, Error> {
        let forgotten: Vec<_> =
            STRANDED.lock().unwrap().extract_if(.., |old| old.is_forgotten()).collect();
        drop(forgotten);
        let refused = || Error::NullReservation { call: "alloc", bytes: context.heap_bytes };
        let layout = Layout::from_size_align(words.max(1).saturating_mul(8), PAGE_BYTES);
        let layout = layout.map_err(|_| refused())?.pad_to_align();
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        let words = NonNull::slice_from_raw_parts(start.cast(), words);
        let pinned = Self { words, layout, context: context.handle, ordinal: context.ordinal() };
        let (host, flags) = (start.as_ptr().cast(), REGISTER_PORTABLE | REGISTER_DEVICE_MAP);
        // SAFETY: the memory stays allocated for as long as it is registered.
        context.enter(|| unsafe {
            driver!(context.heap_bytes, cuMemHostRegister_v2(host, layout.size(), flags))
        })?;
        Ok(pinned)
    }

    pub fn start(&self) -> NonNull<u8> {
        self.words.cast()
    }

    /// `context` is current.
    pub fn start_on_device(&self, context: &Context) -> Result<NonNull<u8>, Error> {
        let (bytes, host, mut mapped) = (context.heap_bytes, self.words.as_ptr().cast(), 0);
        // SAFETY: the result goes to a local variable.
        unsafe { driver!(bytes, cuMemHostGetDevicePointer_v2(&mut mapped, host, 0)) }?;
        non_null("cuMemHostGetDevicePointer", mapped, bytes)
    }

    /// Whether the driver has forgotten it, as it does when the context ends. A context's handle
    /// cannot tell that: it stays the same through a reset, and is invalid after a destruction.
    pub fn is_forgotten(&self) -> bool {
        let address = self.start().expose_provenance().get() as u64;
        let ask = || pointer_attribute::<Handle>(POINTER_CONTEXT, address, 0);
        let answer = match ask() {
            // That may be about the calling thread's own context, so ask in one that works.
            Err(Error::Driver { code: INVALID_CONTEXT | CONTEXT_IS_DESTROYED, .. }) => {
                match Context::primary(self.ordinal, 0)
                    .and_then(|primary| primary.enter(|| Ok(ask())))
                {
                    Ok(answer) => answer,
                    Err(_) => return false,
                }
            }
            answer => answer,
        };
        let gone = [INVALID_VALUE, INVALID_CONTEXT, CONTEXT_IS_DESTROYED, DEINITIALIZED];
        matches!(answer, Ok(0))
            || matches!(answer, Err(Error::Driver { code, .. }) if gone.contains(&code))
    }
}

// SAFETY: it owns its memory, and driver calls may come from any thread.
unsafe impl Send for Pinned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pinned {}

impl Drop for Pinned {
    fn drop(&mut self) {
        let host = self.start().as_ptr();
        // SAFETY: allocated with this layout in `new`. While the driver has it, it is kept.
        unsafe {
            let unregister = || driver!(0, cuMemHostUnregister(host.cast()));
            if self.is_forgotten() || beside_captures(0, unregister).is_ok() {
                alloc::dealloc(host, self.layout);
            } else {
                STRANDED.lock().unwrap().push(Self { ..*self });
            }
        }
    }
}
