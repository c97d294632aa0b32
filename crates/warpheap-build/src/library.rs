//! Rust's library sources, cut down to what a GPU gets.
//!
//! Cargo resolves the dependencies of all of `std` even to compile `core`. Those come from crates.io,
//! and no project's `cargo fetch` or `cargo vendor` covers them. `core` and `alloc` have none, so
//! Cargo is given a workspace of just those.

use std::env;
use std::path::{Path, PathBuf};

use crate::{Error, generated, tools};

/// Cargo's only way to take the sources from somewhere other than the toolchain.
pub const VARIABLE: &str = "__CARGO_TESTS_ONLY_SRC_ROOT";

/// Writes that workspace under `target_dir`, and returns its folder.
pub fn prepare(target_dir: &Path) -> Result<PathBuf, Error> {
    let sources = match env::var_os(VARIABLE) {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(&tools::rustc_print("sysroot")?).join("lib/rustlib/src/rust/library"),
    };
    let alloc = sources.join("alloc");
    if !alloc.is_dir() {
        return Err(Error::MissingRustSource);
    }
    let folder = target_dir.join("library");
    let dependency = format!("alloc.path = {}", generated::quoted(alloc));
    // Cargo starts from the package of this name.
    generated::package(&folder, "sysroot", &dependency, "")?;
    Ok(folder)
}
