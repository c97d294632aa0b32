//! Workloads that are shaped like applications. `docs/performance.md` defines them.
//!
//! Each is written once, against a [`Stage`]. This crate needs no CUDA, and has the stages for CPU
//! threads and for a best-fit yardstick. `warpheap-bench` has the one for a GPU.

mod application;
mod best_fit;
mod host;
mod measure;
pub mod names;
mod outcome;
mod stage;

pub use application::{Application, Sizes, Trial};
pub use host::{on_best_fit, on_cpu_threads};
pub use measure::measure;
pub use outcome::{Figure, Outcome};
pub use stage::Stage;
