//! Calls into the driver, with typed errors.

pub mod functions;
pub mod types;

use std::ffi::CStr;
use std::ptr::{self, NonNull};

use warpheap::Error;

use self::functions::functions;

/// Calls a driver function, and names it and the heap's size if it fails.
macro_rules! driver {
    ($heap_bytes:expr, $function:ident($($argument:expr),*)) => {
        $crate::driver::functions::functions().and_then(|functions| {
            $crate::driver::check(
                (functions.$function)($($argument),*),
                stringify!($function).trim_end_matches("_v2"),
                $heap_bytes,
            )
        })
    };
}
pub(crate) use driver;

pub fn check(code: u32, call: &'static str, bytes: usize) -> Result<(), Error> {
    if code == 0 {
        return Ok(());
    }
    let mut name = ptr::null();
    // SAFETY: the driver stores a static string, or null for a code that it does not know.
    let name = unsafe {
        (functions()?.cuGetErrorName)(code, &mut name);
        if name.is_null() { c"an unknown error" } else { CStr::from_ptr(name) }
    };
    Err(Error::Driver { call, bytes, code, name: name.to_string_lossy().into() })
}

/// Runs `calls` in the thread mode in which the driver lets them allocate, free and wait while some
/// graph is being captured. In the default mode they would fail, and ruin the capture.
pub fn beside_captures<T>(
    heap_bytes: usize,
    calls: impl FnOnce() -> Result<T, Error>,
) -> Result<T, Error> {
    let mut mode = types::CAPTURE_MODE_RELAXED;
    // SAFETY: the mode is a local variable.
    let mut exchange =
        || unsafe { driver!(heap_bytes, cuThreadExchangeStreamCaptureMode(&mut mode)) };
    exchange()?;
    let (result, restored) = (calls(), exchange());
    result.and_then(|value| restored.map(|()| value))
}

/// `T` is the attribute's type.
pub fn pointer_attribute<T: Default>(
    name: u32,
    address: u64,
    heap_bytes: usize,
) -> Result<T, Error> {
    let mut value = T::default();
    // SAFETY: the result goes to a local variable, and the driver takes any address.
    unsafe { driver!(heap_bytes, cuPointerGetAttribute((&raw mut value).cast(), name, address)) }?;
    Ok(value)
}

/// The driver may answer success with a null pointer.
pub fn non_null(call: &'static str, address: u64, bytes: usize) -> Result<NonNull<u8>, Error> {
    NonNull::new(ptr::with_exposed_provenance_mut(address as usize))
        .ok_or(Error::NullReservation { call, bytes })
}
