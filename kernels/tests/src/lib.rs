//! The kernels of the tests that run both on CPU threads and on a GPU.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

mod calls;
mod churn;
mod divergent;
mod misuse;
mod regrow;
mod requests;
mod scratch;
mod shrink;
mod tagged;
mod uneven;
mod variants;
mod waves;

pub use calls::{Calls, Reallocate};
pub use churn::Churn;
pub use divergent::{BesideBarrier, Divergent};
pub use misuse::{Misuse, Plant};
pub use regrow::Regrow;
pub use requests::Requests;
pub use scratch::Scratching;
pub use shrink::Shrink;
pub use tagged::Tally;
pub use uneven::Uneven;
pub use variants::{Pages, SlotCounts, Variant};
pub use waves::{Drain, Fill, Wave};
