//! Results of any length.

#[cfg(feature = "std")]
mod host;
#[cfg(feature = "std")]
mod lists;
mod step;
mod writer;

pub use writer::RowWriter;
#[cfg(feature = "std")]
pub use {
    host::Rows,
    lists::{DeviceLists, Lists, ListsIn, PinnedLists},
};
