//! The kernels of the workloads that are shaped like applications.

mod ageing;
mod ledger;
mod loops;
mod program;
mod spread;
mod waves;

pub use ageing::{AskOnce, Clocked, OpenGap, Replace, Thin};
pub use ledger::{Block, Ledger, Totals};
pub use loops::{Apart, Brief, Churn, Grow, Lists};
pub use program::{Malloc, OnHeap, Program};
pub use spread::Spread;
pub use waves::{Check, Drain, Extend, Take};
