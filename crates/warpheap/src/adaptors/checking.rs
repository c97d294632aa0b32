//! What the host can ask of any stack of policies that checks its blocks.

use core::fmt;

/// A stack of policies with [`Checked`](crate::Checked) in it.
#[diagnostic::on_unimplemented(message = "`{Self}` checks nothing: wrap it in `Checked`")]
pub trait Checking: sealed::Checking {}
impl<C: sealed::Checking> Checking for C {}

pub mod sealed {
    use core::ops::Range;

    use super::Omissions;
    use crate::platform::Snapshot;
    use crate::policy::Creation;

    pub trait Checking: Creation {
        /// In address order.
        #[doc(hidden)]
        fn live_blocks(
            metadata: Snapshot<'_>,
            geometry: &Self::Geometry,
            visit: &mut dyn FnMut(Range<usize>),
        );

        #[doc(hidden)]
        fn omissions(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Omissions;
    }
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
