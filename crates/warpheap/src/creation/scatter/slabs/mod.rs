//! Blocks that have a slot each: the hot path.

mod allocate;
mod choice;
mod free;
pub mod lend;
mod slots;

pub use allocate::{allocate, has_slot, persevere, take_instead};
pub use choice::Ticket;
pub use free::free;
