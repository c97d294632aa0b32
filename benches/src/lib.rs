//! The benchmark harness. `docs/performance.md` defines the workloads.
//!
//! To measure a creation policy of your own, compile its kernels in a kernel crate:
//!
//! ```ignore
//! warpheap_bench_kernels::benchmark_kernels!("mine", MyPolicy);
//! ```
//!
//! and pass the PTX to [`main`]:
//!
//! ```no_run
//! # type MyPolicy = warpheap::Bump;
//! # const PTX: &str = "";
//! let mut subjects = warpheap_bench::built_in();
//! subjects.push(warpheap_bench::Subject::pool::<MyPolicy>("mine", PTX));
//! warpheap_bench::main(&subjects)?;
//! # anyhow::Ok(())
//! ```

mod applications;
mod capacity;
mod cell;
mod charts;
mod cli;
mod library;
mod row;
mod subject;
mod summary;
mod supervisor;
mod targets;
mod timed;
mod worker;
mod workload;

pub use cli::main;
pub use subject::{Subject, built_in};
pub use timed::Rounds;
