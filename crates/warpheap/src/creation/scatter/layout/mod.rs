//! Where each metadata word is, and what its bits mean. Nothing here touches memory.

pub mod bits;
pub mod class;
pub mod geometry;
pub mod mark;
mod plan;
pub mod reach;
pub mod span;
pub mod state;
