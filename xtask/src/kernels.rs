//! The crates that are compiled for the GPU.

use anyhow::Result;
use warpheap_build::{Kernels, Ptx};

use crate::workspace::root;

pub const CALLS: &str = "bindings/cpp/rust/calls";
pub const GROWTH: &str = "bindings/cpp/rust/growth";
pub const QUERIES: &str = "bindings/cpp/rust/queries";

/// Each kernel crate's folder, and the features that give it entry points.
pub const CRATES: [(&str, &[&str]); 10] = [
    (CALLS, &[]),
    ("kernels/bench", &["built-in"]),
    ("kernels/collections", &[]),
    ("kernels/device", &["alloc"]),
    ("kernels/fields", &[]),
    ("kernels/graph", &["scatter", "checked", "driver_malloc"]),
    ("kernels/own-policy", &["bench"]),
    ("kernels/particles", &[]),
    ("kernels/tests", &["every_variant"]),
    ("kernels/words", &[]),
];

pub const ORDINARY_CRATES: &str = "kernels/crates";

pub fn compile(folder: &str, features: &[&str]) -> Result<Ptx> {
    let kernels = Kernels::new(root().join(folder));
    let kernels = features.iter().copied().fold(kernels, Kernels::feature);
    Ok(kernels.compile(root().join("target/kernels"))?)
}
