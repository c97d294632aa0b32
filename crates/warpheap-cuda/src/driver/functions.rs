//! The driver's functions, looked up at run time. So building needs no toolkit, a program starts
//! without a driver, and no link setting can clash with those of cust or cudarc.

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use libloading::Library;
use warpheap::Error;

use super::types::{Access, DevicePointer, Handle, MemoryProperties, PoolProperties};

pub const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub fn functions() -> Result<&'static Functions, Error> {
    #[cfg(test)]
    return Ok(&Functions::STAND_IN);
    #[cfg(not(test))]
    installed()
}

pub fn installed() -> Result<&'static Functions, Error> {
    static LOADED: LazyLock<Result<Functions, libloading::Error>> = LazyLock::new(|| {
        // SAFETY: the driver is safe to load. It is never unloaded, since it starts threads.
        Functions::of(Box::leak(Box::new(unsafe { Library::new(LIBRARY) }?)))
    });
    LOADED.as_ref().map_err(|error| Error::NoDriver { reason: error.to_string() })
}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        #[expect(non_snake_case, reason = "the driver's names")]
        pub struct Functions {
            $(pub $name: unsafe extern "system" fn($($type),*) -> u32,)*
        }

        impl Functions {
            fn of(library: &'static Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of `cuda.h`.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }

            #[cfg(test)]
            const STAND_IN: Self = Self { $($name: crate::tests::stand_in::calls::$name,)* };
        }

        /// Compiles only if cudarc, whose bindings are generated from `cuda.h`, has each function
        /// with parameters of the same sizes.
        #[cfg(test)]
        const _: () = {$(
            #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
            #[allow(integer_to_ptr_transmutes)]
            // SAFETY: never called.
            let _ = |$($parameter: $type),*| unsafe {
                cudarc::driver::sys::$name($(std::mem::transmute($parameter)),*)
            };
        )*};
    };
}

// All are in CUDA 11.2's driver and in every later one.
functions! {
    cuInit(flags: u32);
    cuGetErrorName(code: u32, name: *mut *const c_char);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuDevicePrimaryCtxRelease_v2(device: i32);

    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxGetDevice(device: *mut i32);
    cuCtxSynchronize();
    cuCtxGetLimit(value: *mut usize, limit: u32);
    cuCtxSetLimit(limit: u32, value: usize);

    cuStreamGetCtx(stream: Handle, context: *mut Handle);
    cuStreamIsCapturing(stream: Handle, status: *mut u32);
    cuStreamSynchronize(stream: Handle);
    cuThreadExchangeStreamCaptureMode(mode: *mut u32);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut DevicePointer, bytes: usize);
    cuMemFree_v2(address: DevicePointer);
    cuMemGetAddressRange_v2(start: *mut DevicePointer, bytes: *mut usize, address: DevicePointer);
    cuPointerGetAttribute(value: *mut c_void, attribute: u32, address: DevicePointer);
    cuMemHostRegister_v2(host: *mut c_void, bytes: usize, flags: u32);
    cuMemHostUnregister(host: *mut c_void);
    cuMemHostGetDevicePointer_v2(address: *mut DevicePointer, host: *mut c_void, flags: u32);

    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: DevicePointer, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: DevicePointer, from: *const c_void, bytes: usize, stream: Handle);
    cuMemsetD8Async(to: DevicePointer, value: u8, bytes: usize, stream: Handle);

    cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties);
    cuMemPoolDestroy(pool: Handle);
    cuMemAllocFromPoolAsync(address: *mut DevicePointer, bytes: usize, pool: Handle, stream: Handle);

    cuMemGetAllocationGranularity(bytes: *mut usize, properties: *const MemoryProperties, kind: u32);
    cuMemAddressReserve(address: *mut DevicePointer, bytes: usize, align: usize, hint: u64, flags: u64);
    cuMemAddressFree(address: DevicePointer, bytes: usize);
    cuMemCreate(memory: *mut u64, bytes: usize, properties: *const MemoryProperties, flags: u64);
    cuMemRelease(memory: u64);
    cuMemMap(address: DevicePointer, bytes: usize, offset: usize, memory: u64, flags: u64);
    cuMemUnmap(address: DevicePointer, bytes: usize);
    cuMemSetAccess(address: DevicePointer, bytes: usize, access: *const Access, count: usize);
}
