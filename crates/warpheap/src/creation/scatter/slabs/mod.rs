//! The hot path: a warp's small blocks, allocated and freed together.
//!
//! Collective calls name all the lanes present, not one group: a GPU runs calls with different
//! masks one after another, but with one mask all groups advance in the same instructions.
//! A lane that is alone skips the steps with the most of them.

mod allocate;
mod column;
mod free;
pub mod lend;
mod reservation;
mod search;
mod slots;
mod tickets;

pub use allocate::{allocate, allocate_anywhere, allocate_in, persevere, start_over};
pub use free::free;
pub use tickets::Ticket;
