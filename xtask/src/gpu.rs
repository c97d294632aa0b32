//! Asks the driver whether there is a GPU, without linking to it.

use std::ffi::c_int;

use libloading::Library;

pub fn has_driver() -> bool {
    driver().is_ok()
}

pub fn is_present() -> bool {
    architecture().is_some()
}

/// That of the first GPU, such as `sm_90`.
pub fn architecture() -> Option<String> {
    let [major, minor] = capability().ok().filter(|[major, _]| *major > 0)?;
    Some(format!("sm_{major}{minor}"))
}

fn driver() -> Result<Library, libloading::Error> {
    // SAFETY: the driver's library is safe to load.
    unsafe { Library::new("libcuda.so.1") }
}

fn capability() -> Result<[c_int; 2], libloading::Error> {
    const MAJOR_AND_MINOR: [c_int; 2] = [75, 76];
    type Query = unsafe extern "C" fn(*mut c_int, c_int, c_int) -> c_int;
    // Never unloaded, since the driver starts threads.
    let driver = Box::leak(Box::new(driver()?));
    // SAFETY: the signatures are those of `cuda.h`. A call that fails leaves its number at zero.
    unsafe {
        driver.get::<unsafe extern "C" fn(u32) -> c_int>(b"cuInit")?(0);
        let query = driver.get::<Query>(b"cuDeviceGetAttribute")?;
        Ok(MAJOR_AND_MINOR.map(|attribute| {
            let mut number = 0;
            query(&mut number, attribute, 0);
            number
        }))
    }
}
