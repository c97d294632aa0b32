//! The built-in creation policies.

mod bump;
mod driver_malloc;
pub(crate) mod scatter;

pub use bump::Bump;
pub use driver_malloc::DriverMalloc;
pub use scatter::elastic::Elastic;
pub use scatter::{DefaultConfig, Scatter, ScatterConfig};
