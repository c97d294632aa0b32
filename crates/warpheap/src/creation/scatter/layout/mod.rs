//! Where each metadata word is, and what its bits mean. Nothing here touches a heap.
//!
//! Each module uses only those before it: `bits`, `state`, `class`, `span`, `summary`, `reach`,
//! `geometry`.

pub mod bits;
pub mod class;
pub mod geometry;
pub mod reach;
pub mod span;
pub mod state;
pub mod summary;
