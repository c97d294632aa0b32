//! The C++ headers and the Python package: what is generated of them, and their checks.

mod aggregates;
mod cpp;
mod functions;
pub mod header;
mod module;
mod python;

use anyhow::Result;

pub const CALLS: &str = "bindings/cpp/rust/calls";
pub const QUERIES: &str = "bindings/cpp/rust/queries";

/// Builds and installs both as users do, and runs the tests that need no GPU.
pub fn check() -> Result<()> {
    let scratch = crate::shell()?.create_temp_dir()?;
    let url = crate::outside::snapshot(scratch.path())?;
    cpp::check(scratch.path(), &url)?;
    python::check(scratch.path(), &url)
}
