use std::ptr;

use cust::sys::{CUcontext, CUdevice, CUlimit, CUmemLocation, CUmemLocationType};
use warpheap::Error;

use crate::driver::{driver, status};

/// The driver's default of 1 KiB for a thread's own calls, and what the heap's calls add to it.
const STACK_BYTES: usize = 2560;

/// A reference to a device's primary context.
#[derive(Debug)]
pub struct PrimaryContext {
    ordinal: u32,
    device: CUdevice,
    context: CUcontext,
    /// For error messages.
    pub heap_bytes: usize,
}

impl PrimaryContext {
    pub fn retain(ordinal: u32, heap_bytes: usize) -> Result<Self, Error> {
        let (mut device, mut context) = (0, ptr::null_mut());
        // SAFETY: the results go to local variables. An ordinal that wraps is refused.
        unsafe {
            driver!(heap_bytes, cuInit(0))?;
            driver!(heap_bytes, cuDeviceGet(&mut device, ordinal as i32))?;
            driver!(heap_bytes, cuDevicePrimaryCtxRetain(&mut context, device))?;
        }
        let retained = Self { ordinal, device, context, heap_bytes };
        retained.enter(|| retained.widen_stack())?;
        Ok(retained)
    }

    /// The driver cannot size the stack of a kernel that recurses or formats, and gives it the
    /// limit. An overflow there is not reported as one.
    fn widen_stack(&self) -> Result<(), Error> {
        let (limit, mut bytes) = (CUlimit::CU_LIMIT_STACK_SIZE, 0);
        // SAFETY: the result goes to a local variable.
        unsafe { driver!(self.heap_bytes, cuCtxGetLimit(&mut bytes, limit)) }?;
        if bytes < STACK_BYTES {
            // SAFETY: takes no pointers.
            unsafe { driver!(self.heap_bytes, cuCtxSetLimit(limit, STACK_BYTES)) }?;
        }
        Ok(())
    }

    pub fn retain_again(&self) -> Result<Self, Error> {
        Self::retain(self.ordinal, self.heap_bytes)
    }

    pub fn location(&self) -> CUmemLocation {
        CUmemLocation {
            type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: self.ordinal as i32,
        }
    }

    pub fn free_bytes(ordinal: u32) -> Result<usize, Error> {
        let (context, mut free, mut total) = (Self::retain(ordinal, 0)?, 0, 0);
        // SAFETY: the results go to local variables.
        context.enter(|| unsafe { driver!(0, cuMemGetInfo_v2(&mut free, &mut total)) })?;
        Ok(free)
    }

    /// Runs `calls` with this context current, then restores the thread's own.
    pub fn enter<T>(&self, calls: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        // SAFETY: the context is retained.
        unsafe { driver!(self.heap_bytes, cuCtxPushCurrent_v2(self.context)) }?;
        let result = calls();
        // SAFETY: pops what was pushed above.
        let restored =
            unsafe { driver!(self.heap_bytes, cuCtxPopCurrent_v2(&mut ptr::null_mut())) };
        result.and_then(|value| restored.map(|()| value))
    }

    /// [`enter`](Self::enter) for a drop, which must try even if the context cannot be entered.
    pub fn clean_up(&self, calls: impl FnOnce()) {
        let mut calls = Some(calls);
        _ = self.enter(|| Ok(calls.take().map(|calls| calls())));
        calls.into_iter().for_each(|calls| calls());
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: releases the reference taken in `retain`.
        unsafe { status!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
