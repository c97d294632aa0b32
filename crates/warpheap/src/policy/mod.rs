//! The traits that creation and alignment policies implement.
//!
//! Reserve policies exist only on the host; their traits are in `warpheap::reserve`.

mod alignment;
mod audit;
mod capabilities;
mod creation;
pub(crate) mod fault;
mod fingerprint;
mod loan;
mod parts;
mod plan;
mod track;

pub(crate) use alignment::aligned;
pub use alignment::{Align, Alignment};
pub use audit::{Audit, Usage, Violation};
pub(crate) use capabilities::required_bytes;
pub use capabilities::{
    Available, Contents, Detached, Growth, HighWater, Locate, Restorable, Sizing, Survey,
    UsableSize,
};
pub use creation::{Access, Creation, DriverHeap, MemoryKind, Pool};
pub use fingerprint::Fingerprint;
pub(crate) use loan::{Loan, Loans};

pub(crate) use parts::in_region;
pub(crate) use plan::REGION_ALIGN;
pub use plan::{Budget, Plan};
pub(crate) use track::{TRACKS, Track};
