//! The driver's functions.

#![expect(non_snake_case, reason = "the driver's names")]

use std::ffi::{c_char, c_void};

use super::contexts::{CAPTURE_MODE, CURRENT, PRIMARY};
use super::memory::GRANULARITY;
use super::state::{Driver, Kind, Outcome, Work, with};
use super::streams::CAPTURE_IMPLICIT;
use crate::driver::types::*;

const INVALID_DEVICE: u32 = 101;
const NOT_FOUND: u32 = 500;

/// `$before` says whether a test may make the calls fail, and whether a capture forbids them.
macro_rules! calls {
    (|$driver:ident, $call:pat_param| $before:expr; $(fn $name:ident($($parameter:tt: $type:ty),*) $body:block)*) => {$(
        pub extern "system" fn $name($($parameter: $type),*) -> u32 {
            with(|$driver| -> Outcome {
                let $call = stringify!($name);
                $before?;
                $body
            }).err().unwrap_or(0)
        }
    )*};
}

fn set<T>(out: *mut T, value: T) -> Outcome {
    unsafe { out.write(value) };
    Ok(())
}

impl Driver {
    fn synchronize(&mut self, context: Handle, streams: &[Handle]) -> Outcome {
        self.wait_for(streams)?;
        self.contexts[&context].fault.map_or(Ok(()), Err)
    }

    fn pointer_attribute(&self, out: *mut c_void, attribute: u32, address: u64) -> Outcome {
        let (start, held) =
            self.whole_at(address).or(self.range_at(Kind::Pinned, address)).ok_or(INVALID_VALUE)?;
        match attribute {
            POINTER_CONTEXT => set(out.cast(), held.context),
            POINTER_DEVICE => set(out.cast(), self.contexts[&held.context].device),
            POINTER_RANGE_START => set(out.cast(), start),
            _ => Err(INVALID_VALUE),
        }
    }
}

calls! { |driver, call| driver.may_fail(call);
    fn cuInit(_: u32) { Ok(()) }
    fn cuDeviceGet(out: *mut i32, ordinal: i32) {
        PRIMARY.get(ordinal as usize).ok_or(INVALID_DEVICE).and_then(|_| set(out, ordinal))
    }
    fn cuDevicePrimaryCtxRetain(out: *mut Handle, device: i32) {
        let context = driver.contexts.get_mut(&PRIMARY[device as usize]).ok_or(DEINITIALIZED)?;
        (context.references, context.is_inactive) = (context.references + 1, false);
        set(out, PRIMARY[device as usize])
    }
    fn cuCtxPushCurrent_v2(context: Handle) {
        if context == 0 { return Err(INVALID_VALUE) }
        if !driver.contexts.contains_key(&context) { return driver.misuse("entered a destroyed context") }
        CURRENT.with_borrow_mut(|stack| stack.push(context));
        Ok(())
    }
    fn cuCtxGetCurrent(out: *mut Handle) {
        set(out, CURRENT.with_borrow(|stack| stack.last().copied().unwrap_or(0)))
    }
    fn cuCtxGetDevice(out: *mut i32) { set(out, driver.current()?.1.device) }
    fn cuCtxSynchronize() {
        let context = driver.current()?.0;
        driver.synchronize(context, &driver.select(|_, stream| stream.context == context))
    }
    fn cuCtxGetLimit(out: *mut usize, limit: u32) {
        let stack_bytes = driver.current()?.1.stack_bytes;
        set(out, if limit == LIMIT_STACK_SIZE { stack_bytes } else { driver.heap_limit })
    }
    fn cuStreamGetCtx(stream: Handle, out: *mut Handle) { set(out, driver.resolve(stream)?.1.context) }
    fn cuStreamIsCapturing(stream: Handle, out: *mut u32) {
        let is_capturing = driver.ordered_with(stream)?.iter().any(|other| driver.streams[other].capture.is_some());
        if is_capturing && stream == LEGACY_STREAM { Err(CAPTURE_IMPLICIT) } else { set(out, is_capturing.into()) }
    }
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) {
        let stacks = driver.current()?.1.stack_bytes * driver.resident_threads;
        set(total, driver.total_bytes).and(set(free, driver.total_bytes - stacks - driver.device_bytes()))
    }
    fn cuMemGetAddressRange_v2(start: *mut u64, bytes: *mut usize, address: u64) {
        driver.current()?;
        let (at, held) = driver.memory_at(address).ok_or(NOT_FOUND)?;
        set(start, at).and(set(bytes, held.bytes))
    }
    fn cuMemHostGetDevicePointer_v2(out: *mut u64, host: *mut c_void, _: u32) {
        driver.current()?;
        let (start, _) = driver.range_at(Kind::Pinned, host as u64).ok_or(INVALID_VALUE)?;
        set(out, if driver.null_from == Some("cuMemHostGetDevicePointer") { 0 } else { start })
    }
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: Handle) {
        driver.check_backed(from, bytes)?;
        driver.downloaded_bytes += bytes;
        driver.enqueue(stream, Work::Copy { to: to as u64, from, bytes })
    }
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Handle) {
        driver.check_backed(to, bytes)?;
        driver.enqueue(stream, Work::Copy { to, from: from as u64, bytes })
    }
    fn cuMemsetD8Async(to: u64, value: u8, bytes: usize, stream: Handle) {
        driver.check_backed(to, bytes)?;
        driver.enqueue(stream, Work::Fill { to, value, bytes })
    }
    fn cuMemGetAllocationGranularity(out: *mut usize, _: *const MemoryProperties, _: u32) { set(out, GRANULARITY) }
}

calls! { |driver, call| driver.may_fail(call).and_then(|()| driver.check_capture_mode());
    fn cuCtxSetLimit(limit: u32, bytes: usize) {
        let context = driver.current()?.0;
        driver.finish_context(context)?;
        match limit {
            LIMIT_STACK_SIZE => set(&mut driver.current()?.1.stack_bytes, bytes),
            _ if driver.heap_limit_is_fixed => Err(INVALID_VALUE),
            _ => set(&mut driver.heap_limit, bytes.clamp(4 << 20, 1 << 34)),
        }
    }
    fn cuMemAlloc_v2(out: *mut u64, bytes: usize) { set(out, driver.allocate("cuMemAlloc", Kind::Device, bytes)?) }
    fn cuMemHostRegister_v2(host: *mut c_void, bytes: usize, _: u32) { driver.hold(Kind::Pinned, host as u64, bytes) }
    fn cuMemPoolCreate(out: *mut Handle, properties: *const PoolProperties) {
        driver.pool_max_size = unsafe { (*properties).max_bytes };
        set(out, driver.allocate("", Kind::Pool, 1)? as Handle)
    }
    fn cuMemAllocFromPoolAsync(out: *mut u64, bytes: usize, _: Handle, stream: Handle) {
        driver.resolve(stream)?;
        set(out, driver.allocate("cuMemAllocFromPoolAsync", Kind::Pooled, bytes)?)
    }
    fn cuMemAddressReserve(out: *mut u64, bytes: usize, _: usize, _: u64, _: u64) {
        set(out, driver.allocate("cuMemAddressReserve", Kind::Addresses, bytes)?)
    }
    fn cuMemCreate(out: *mut u64, bytes: usize, _: *const MemoryProperties, _: u64) {
        if !bytes.is_multiple_of(GRANULARITY) { return Err(INVALID_VALUE) }
        set(out, driver.allocate("", Kind::Physical, 1)?)
    }
    fn cuMemMap(at: u64, bytes: usize, _: usize, _: u64, _: u64) {
        driver.range_at(Kind::Addresses, at + bytes as u64 - 1).ok_or(INVALID_VALUE)?;
        driver.hold(Kind::Mapping, at, bytes)
    }
    fn cuMemSetAccess(at: u64, bytes: usize, _: *const Access, _: usize) { driver.check_backed(at, bytes) }
}

// These fail only once they have taken effect.
calls! { |driver, _| Outcome::Ok(());
    fn cuCtxPopCurrent_v2(out: *mut Handle) {
        set(out, CURRENT.with_borrow_mut(Vec::pop).ok_or(INVALID_CONTEXT)?)?;
        driver.may_fail("cuCtxPopCurrent")
    }
    fn cuStreamSynchronize(stream: Handle) {
        driver.check_capture_mode()?;
        let (context, streams) = (driver.resolve(stream)?.1.context, driver.ordered_with(stream)?);
        driver.synchronize(context, &streams)?;
        driver.may_fail("cuStreamSynchronize")
    }
}

// No test makes these fail, since nothing could be done about it.
calls! { |_driver, _| Outcome::Ok(());
    fn cuGetErrorName(_: u32, name: *mut *const c_char) { set(name, c"CUDA_ERROR_STAND_IN".as_ptr()) }
    fn cuThreadExchangeStreamCaptureMode(mode: *mut u32) { set(mode, CAPTURE_MODE.replace(unsafe { *mode })) }
}

calls! { |driver, _| Outcome::Ok(());
    fn cuPointerGetAttribute(out: *mut c_void, attribute: u32, address: u64) {
        if let Err(CONTEXT_IS_DESTROYED) = driver.current() { return Err(CONTEXT_IS_DESTROYED) }
        driver.pointer_attribute(out, attribute, address)
    }
    fn cuDevicePrimaryCtxRelease_v2(device: i32) {
        driver.contexts.get_mut(&PRIMARY[device as usize]).ok_or(DEINITIALIZED)?.references -= 1;
        Ok(())
    }
}

calls! { |driver, _| driver.check_capture_mode();
    fn cuMemFree_v2(address: u64) {
        let Some((_, held)) = driver.range_at(Kind::Device, address) else {
            return driver.free(Kind::Pooled, address);
        };
        driver.finish_context(held.context)?;
        driver.free(Kind::Device, address)
    }
    fn cuMemHostUnregister(host: *mut c_void) {
        let (start, held) = driver.range_at(Kind::Pinned, host as u64).ok_or(INVALID_VALUE)?;
        driver.finish_context(held.context)?;
        driver.contexts[&held.context].fault.map_or(Ok(()), Err)?;
        driver.let_go(Kind::Pinned, start).map(drop)
    }
    fn cuMemPoolDestroy(pool: Handle) { driver.free(Kind::Pool, pool as u64) }
    fn cuMemRelease(memory: u64) { driver.free(Kind::Physical, memory) }
    fn cuMemAddressFree(address: u64, _: usize) { driver.free(Kind::Addresses, address) }
    fn cuMemUnmap(at: u64, bytes: usize) {
        if driver.let_go(Kind::Mapping, at)? == bytes { Ok(()) } else { driver.misuse("unmapped part of a mapping") }
    }
}
