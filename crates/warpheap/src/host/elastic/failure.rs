use core::time::Duration;
use std::sync::Arc;

use crate::Error;

/// Why an elastic heap could not grow.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GrowthFailure {
    /// It would have needed more than its limit, of so many bytes.
    #[error("it may take only {0} bytes")]
    Limit(usize),

    /// The memory was refused. [`Error::is_out_of_memory`] tells whether the device is full.
    #[error("it got no more memory: {0}")]
    Refused(Arc<Error>),

    /// The thread that gets its memory has ended, by a panic.
    #[error("the thread that gets its memory has ended")]
    ThreadEnded,

    /// That thread gave no sign for this long. A profiler or a debugger may have been holding up
    /// its calls until the kernel ended.
    #[error("the thread that gets its memory gave no sign for {0:?}")]
    Deadline(Duration),
}
