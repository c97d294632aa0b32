//! The kernels of the workloads that are shaped like applications. They match those of
//! `benches/cuda/application_kernels.cuh`.

mod ageing;
mod ledger;
mod loops;
mod program;
mod spread;
mod waves;

pub use ageing::{OpenGap, Replace, Thin};
pub use ledger::{Block, Ledger, Totals};
pub use loops::{Churn, Grow, Lists};
pub use program::{Malloc, OnHeap, Program};
pub use spread::Spread;
pub use waves::{Check, Drain, Extend, Take};
