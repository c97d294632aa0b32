//! What says where to look. None of it decides who gets memory.

pub mod bounds;
mod high_water;
pub mod rollbacks;
pub mod sets;
pub mod tips;
