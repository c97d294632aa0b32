//! Notices a profiler, a sanitizer or a debugger.

use std::{env, fs};

use warpheap::Error;
use warpheap::growing::Precaution;

/// For an elastic heap of this process, on a device with so much free memory.
pub fn precaution(free_bytes: usize) -> Result<Precaution, Error> {
    let mut process = fs::read("/proc/self/status").unwrap_or_default();
    for (name, value) in env::vars_os() {
        process.extend([name.as_encoded_bytes(), b"=", value.as_encoded_bytes(), b"\0"].concat());
    }
    Precaution::of(&process, free_bytes).map_err(|error| Error::Other(error.into()))
}
