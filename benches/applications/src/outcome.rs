//! What a workload reports.

use std::fmt;

/// The one number that a workload is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// A time.
    Microseconds(f64),
    /// The share of the heap that is live at the first refusal.
    PercentLive(f64),
    /// The share of requests that were refused.
    PercentRefused(f64),
}

impl Figure {
    pub(crate) fn scaled(mut self, factor: f64) -> Self {
        let (Self::Microseconds(number) | Self::PercentLive(number) | Self::PercentRefused(number)) =
            &mut self;
        *number *= factor;
        self
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Microseconds(time) => format!("{time:.1} µs"),
            Self::PercentLive(percent) => format!("{percent:.1} % live"),
            Self::PercentRefused(percent) => format!("{percent:.4} % refused"),
        })
    }
}

/// A workload's figure, and what its checks found.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// The figure.
    pub figure: Figure,
    /// Requests that were refused.
    pub nulls: u64,
    /// Blocks that were overwritten.
    pub overlaps: u64,
    /// False after an overlap, or a refusal in a workload whose heap has ample room.
    pub is_valid: bool,
}
