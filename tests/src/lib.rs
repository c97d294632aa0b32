//! Tests that run the same kernels on CPU threads, scaled down, and on a GPU at full size.

pub mod cases;
mod faulty;
mod fixture;
mod rig;

pub use fixture::{Blocks, Churner, Fixture, layout};
#[cfg(feature = "cuda")]
pub use rig::OnGpu;
pub use rig::{OnCpu, Rig, in_a_child_process, within};

/// Bytes in a mebibyte.
pub const MIB: usize = 1 << 20;
/// Bytes in a gibibyte.
pub const GIB: usize = 1 << 30;
