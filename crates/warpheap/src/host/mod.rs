//! Setting heaps up, asking about them, and taking them down.

mod address_space;
mod allocator;
mod carver;
mod configuration;
mod debugging;
mod demand;
mod elastic;
mod error;
mod explanation;
mod findings;
mod growth;
mod host_pool;
mod inspection;
mod lazy_copy;
mod map;
mod mirror;
mod parts;
mod report;
pub mod reserve;
mod reserved;
mod sizing;
mod synchronize;

pub use allocator::Allocator;
pub use carver::Carver;
pub use configuration::Configuration;
pub use demand::Refusals;
pub use elastic::GrowthFailure;
pub use error::Error;
pub use explanation::Explanation;
pub use findings::{Findings, LeakGroup};
pub use host_pool::HostPool;
pub use inspection::Location;
pub use map::HeapMap;
pub use mirror::Mirror;
pub use report::{ClassUsage, Report};
pub use sizing::Share;
