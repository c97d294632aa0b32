//! Creation policies that wrap another, and what they tell the host.
//!
//! Adaptors stack, as in `Counted<Failing<Checked<Scatter>>>`. Put `Checked` innermost: an adaptor
//! inside it sees its larger requests, its retries and its delayed frees. Each needs the same kind
//! of reserve policy as the policy inside it. Kernel and host must name the same stack.
//!
//! To write one of your own, implement [`Adaptor`].

mod adapted;
mod checked;
mod counted;
mod failing;
mod forward;

pub use adapted::{Adapted, Adaptor, Inner};
pub use checked::{Call, Checked, Fault, FaultKind, Leak, SourceLine};
pub use counted::{Counted, Counts};
pub use failing::{Failing, Failure};

#[cfg(feature = "std")]
pub use crate::host::{Findings, LeakGroup};

/// A stack of policies with [`Counted`] in it.
#[diagnostic::on_unimplemented(message = "`{Self}` keeps no counts: wrap it in `Counted`")]
pub trait Counting: sealed::Counting {}
impl<C: sealed::Counting> Counting for C {}

/// A stack of policies with [`Failing`] in it, outside any [`Checked`].
#[diagnostic::on_unimplemented(message = "`{Self}` cannot inject failures: wrap it in `Failing`")]
pub trait Injecting: sealed::Injecting {}
impl<C: sealed::Injecting> Injecting for C {}

/// A stack of policies with [`Checked`] in it.
#[diagnostic::on_unimplemented(message = "`{Self}` checks nothing: wrap it in `Checked`")]
pub trait Checking: sealed::Checking {}
impl<C: sealed::Checking> Checking for C {}

pub(crate) mod sealed {
    use core::fmt;

    use super::Leak;
    use crate::platform::Snapshot;
    use crate::policy::Creation;

    pub trait Counting: Creation {
        #[doc(hidden)]
        const COUNTS_WORD: u32;
    }

    pub trait Injecting: Creation {
        #[doc(hidden)]
        const RULE_WORD: u32;
    }

    /// What a report lacks for want of room. It prints as a line for each, if any.
    #[derive(Clone, Copy)]
    pub struct Omissions {
        pub unlisted_faults: u64,
        pub released_blocks: u64,
    }

    impl fmt::Display for Omissions {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            if self.unlisted_faults > 0 {
                writeln!(f, "{} more faults are not listed", self.unlisted_faults)?;
            }
            if self.released_blocks > 0 {
                writeln!(
                    f,
                    "for lack of room, {} freed blocks are no longer held back: a write to one is \
                     missed once its memory is reused",
                    self.released_blocks
                )?;
            }
            Ok(())
        }
    }

    pub trait Checking: Creation {
        /// In address order.
        #[doc(hidden)]
        fn live_blocks(
            metadata: Snapshot<'_>,
            geometry: &Self::Geometry,
            visit: &mut dyn FnMut(Leak),
        );

        #[doc(hidden)]
        fn omissions(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Omissions;
    }
}
