//! Extents: blocks that are exact to a quantum and may lie in any gap. They serve the requests that
//! are too large for a slot, and small ones once there is no room for a slab.

mod allocate;
pub mod backoff;
mod claim;
mod free;
mod resize;
pub mod rover;

pub use allocate::allocate;
pub use free::free;
pub use resize::{resize, resized};
