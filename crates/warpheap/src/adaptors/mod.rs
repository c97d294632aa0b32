//! Creation policies that wrap another, and what they tell the host.
//!
//! Adaptors stack, as in `Counted<Failing<Checked<Scatter>>>`. Put `Checked` innermost: an adaptor
//! inside it sees its larger requests, its retries and its delayed frees. Each needs the same kind
//! of reserve policy as the policy inside it. Kernel and host must name the same stack.
//!
//! To write one of your own, implement [`Adaptor`].

mod adapted;
mod checked;
pub(crate) mod checking;
mod counted;
mod failing;
mod forward;
mod layers;
pub(crate) mod scratch;

pub use adapted::{Adapted, Adaptor, Inner};
pub use checked::Checked;
pub use checking::Checking;
pub use counted::{Counted, Counter, Counts};
pub use failing::{Failing, Failure, Injector};
pub use layers::Has;

#[cfg(feature = "std")]
pub use crate::host::{Findings, LeakGroup};
pub use crate::policy::fault::{Call, Fault, FaultKind, Leak, SourceLine};
pub use scratch::{Scratch, ThreadScratch};
