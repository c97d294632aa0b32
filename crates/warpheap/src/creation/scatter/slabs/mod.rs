//! Slots. A warp makes its first try together, and frees together: that is the hot path.
//!
//! Collective calls name all the lanes present, not one group: a GPU runs calls with different
//! masks one after another, but with one mask all groups advance in the same instructions.

mod alone;
mod choice;
mod free;
mod tickets;
mod together;

pub use alone::{NO_SLOT, allocate_in, persevere, secure};
pub use choice::Choice;
pub use free::{clear_bits, free};
pub use tickets::{counters_shift_for, scatter_of};
pub use together::{FirstTry, try_together};
