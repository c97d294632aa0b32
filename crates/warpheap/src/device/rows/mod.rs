//! Results of any length. Threads hand blocks in as the rows of a table, and later kernels pack those
//! into Arrow's list layout. Users meet this through `warpheap-launch`, `warpheap/rows.h` and Python.

mod collection;
mod table;

pub use collection::{Blocks, Collection, Step};
pub use table::{Problem, Row, Summary, Table};
