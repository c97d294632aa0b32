//! The C++ headers and the Python package: what is generated of them, and their checks.

mod aggregates;
mod cpp;
mod function;
pub mod header;
mod module;
mod python;
mod wrappers;

use anyhow::Result;

/// Builds and installs both as users do, and runs the tests that need no GPU.
pub fn check() -> Result<()> {
    let scratch = crate::workspace::shell()?.create_temp_dir()?;
    let url = crate::snapshot::snapshot(scratch.path())?;
    cpp::check(scratch.path(), &url)?;
    crate::manual::check(&scratch.path().join("manual"))?;
    python::check(scratch.path(), &url)
}
