//! The CUDA context that a heap lives in.

use warpheap::Error;

use crate::driver::types::{
    CAPTURE_STATUS_NONE, CONTEXT_IS_DESTROYED, Handle, INVALID_CONTEXT, LEGACY_STREAM,
    LIMIT_STACK_SIZE, LOCATION_DEVICE, Location, PER_THREAD_STREAM,
};
use crate::driver::{beside_captures, driver};

/// The driver's default of 1 KiB for a thread's own calls, and what the heap's calls add to it.
const STACK_BYTES: usize = 2560;

#[derive(Debug)]
pub struct Context {
    pub handle: Handle,
    /// A `CUdevice`, which is the device's ordinal.
    device: i32,
    /// Whether this holds a reference to a primary context. Any other is only borrowed.
    is_retained: bool,
    /// For error messages.
    pub heap_bytes: usize,
}

impl Context {
    pub fn primary(ordinal: u32, heap_bytes: usize) -> Result<Self, Error> {
        let (mut device, mut handle) = (0, 0);
        // SAFETY: the results go to local variables. An ordinal that wraps is refused.
        unsafe {
            driver!(heap_bytes, cuInit(0))?;
            driver!(heap_bytes, cuDeviceGet(&mut device, ordinal as i32))?;
            driver!(heap_bytes, cuDevicePrimaryCtxRetain(&mut handle, device))?;
        }
        Ok(Self { handle, device, is_retained: true, heap_bytes })
    }

    /// A context that must be on the device with this ordinal.
    ///
    /// # Safety
    ///
    /// The context exists whenever the result is entered.
    pub unsafe fn borrow(handle: Handle, ordinal: u32, heap_bytes: usize) -> Result<Self, Error> {
        let context = Self { handle, device: ordinal as i32, is_retained: false, heap_bytes };
        match context.enter(|| context.current_device())? as u32 {
            given if given != ordinal => Err(Error::WrongDevice { heap: ordinal, given }),
            _ => Ok(context),
        }
    }

    /// [`borrow`](Self::borrow)s a stream's context. A default stream's is the current one, if any.
    ///
    /// # Safety
    ///
    /// As for that, and the stream is valid.
    pub unsafe fn of_stream(
        stream: Handle,
        ordinal: u32,
        heap_bytes: usize,
    ) -> Result<Option<Self>, Error> {
        let mut handle = 0;
        // SAFETY: the caller's promise, and the result goes to a local variable.
        unsafe {
            match driver!(heap_bytes, cuStreamGetCtx(stream, &mut handle)) {
                Err(Error::Driver { code: INVALID_CONTEXT, .. }) if stream <= PER_THREAD_STREAM => {
                    Ok(None)
                }
                asked => asked.and_then(|()| Self::borrow(handle, ordinal, heap_bytes)).map(Some),
            }
        }
    }

    pub fn ordinal(&self) -> u32 {
        self.device as u32
    }

    pub fn location(&self) -> Location {
        Location { kind: LOCATION_DEVICE, device: self.device }
    }

    /// Runs `calls` [`beside_captures`] with this context current, then restores the thread's own.
    pub fn enter<T>(&self, calls: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        // SAFETY: the context exists.
        unsafe { driver!(self.heap_bytes, cuCtxPushCurrent_v2(self.handle)) }?;
        let result = beside_captures(self.heap_bytes, calls);
        // SAFETY: pops what was pushed above.
        let restored = unsafe { driver!(self.heap_bytes, cuCtxPopCurrent_v2(&mut 0)) };
        result.and_then(|value| restored.map(|()| value))
    }

    /// [`enter`](Self::enter) for a drop, which must try even if the context cannot be entered.
    pub fn clean_up(&self, calls: impl FnOnce()) {
        let mut calls = Some(calls);
        _ = self.enter(|| Ok(calls.take().map(|calls| calls())));
        calls.into_iter().for_each(|calls| calls());
    }

    pub fn free_bytes(&self) -> Result<usize, Error> {
        self.free_and_total_bytes().map(|(free, _)| free)
    }

    pub fn total_bytes(&self) -> Result<usize, Error> {
        self.free_and_total_bytes().map(|(_, total)| total)
    }

    fn free_and_total_bytes(&self) -> Result<(usize, usize), Error> {
        let (mut free, mut total) = (0, 0);
        self.enter(|| {
            // A heap will do that, and it takes memory.
            self.widen_stack()?;
            // SAFETY: the results go to local variables.
            unsafe { driver!(self.heap_bytes, cuMemGetInfo_v2(&mut free, &mut total)) }
        })?;
        Ok((free, total))
    }

    /// The calling thread's current context, if that is another one on this device.
    pub fn neighbour(&self) -> Result<Option<Self>, Error> {
        let mut handle = 0;
        // SAFETY: the result goes to a local variable.
        unsafe { driver!(self.heap_bytes, cuCtxGetCurrent(&mut handle)) }?;
        if [0, self.handle].contains(&handle) {
            return Ok(None);
        }
        match self.current_device() {
            // A destroyed context stays current, but runs nothing.
            Err(Error::Driver { code: INVALID_CONTEXT | CONTEXT_IS_DESTROYED, .. }) => Ok(None),
            device => {
                Ok((device? == self.device).then(|| Self { handle, is_retained: false, ..*self }))
            }
        }
    }

    /// Waits for all its work. That fails while any of its streams captures a graph.
    pub fn wait(&self) -> Result<(), Error> {
        self.enter(|| {
            // The wait would also ruin the capture. This finds a blocking stream's without harm.
            self.refuse_if_capturing(LEGACY_STREAM)?;
            // SAFETY: takes no arguments.
            unsafe { driver!(self.heap_bytes, cuCtxSynchronize()) }
        })
    }

    /// Lets `queue` put work into a valid stream, and waits for that.
    pub fn run_in(
        &self,
        stream: Handle,
        queue: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.enter(|| {
            // The work would otherwise become part of the caller's graph.
            self.refuse_if_capturing(stream)?;
            queue()?;
            // SAFETY: the stream is valid.
            unsafe { driver!(self.heap_bytes, cuStreamSynchronize(stream)) }
        })
    }

    /// The context is current, and the stream valid.
    pub fn refuse_if_capturing(&self, stream: Handle) -> Result<(), Error> {
        let mut status = CAPTURE_STATUS_NONE;
        // SAFETY: the result goes to a local variable.
        unsafe { driver!(self.heap_bytes, cuStreamIsCapturing(stream, &mut status)) }?;
        if status == CAPTURE_STATUS_NONE { Ok(()) } else { Err(Error::Capturing) }
    }

    /// The driver cannot size the stack of a kernel that recurses or formats, and gives it the
    /// limit. An overflow there is not reported as one. The context is current.
    pub fn widen_stack(&self) -> Result<(), Error> {
        if self.limit(LIMIT_STACK_SIZE)? < STACK_BYTES {
            self.set_limit(LIMIT_STACK_SIZE, STACK_BYTES)?;
        }
        Ok(())
    }

    /// The context is current.
    pub fn limit(&self, name: u32) -> Result<usize, Error> {
        let mut bytes = 0;
        // SAFETY: the result goes to a local variable.
        unsafe { driver!(self.heap_bytes, cuCtxGetLimit(&mut bytes, name)) }.map(|()| bytes)
    }

    /// The context is current.
    pub fn set_limit(&self, name: u32, bytes: usize) -> Result<(), Error> {
        // SAFETY: takes plain values.
        unsafe { driver!(self.heap_bytes, cuCtxSetLimit(name, bytes)) }
    }

    fn current_device(&self) -> Result<i32, Error> {
        let mut device = 0;
        // SAFETY: the result goes to a local variable.
        unsafe { driver!(self.heap_bytes, cuCtxGetDevice(&mut device)) }.map(|()| device)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_retained {
            // SAFETY: releases the reference taken in `primary`, which outlasts a device's reset.
            _ = unsafe { driver!(self.heap_bytes, cuDevicePrimaryCtxRelease_v2(self.device)) };
        }
    }
}
