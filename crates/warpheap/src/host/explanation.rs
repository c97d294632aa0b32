use core::alloc::Layout;
use core::fmt;

use std::string::String;

use super::report::{Bytes, Report};

/// Why a heap would refuse a request. `Display` says it in a sentence, whose wording may change.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(super) report: Report,
    pub(super) layout: Layout,
    /// How many such blocks are available.
    pub(super) room: u64,
    /// For an elastic heap, its latest failure.
    pub(super) growth: Option<Option<String>>,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { report, layout, room, growth } = self;
        let (size, align) = (layout.size(), layout.align());
        if *room > 0 {
            return write!(
                f,
                "A block of {size} bytes would be granted now, as there is room for {room}; an \
                 earlier refusal came from a fuller or a busy heap, or was injected."
            );
        }
        if let Some(failure) = growth {
            write!(f, "A block of {size} bytes needs the heap to grow")?;
            return match failure {
                Some(failure) => write!(f, ", and when that last failed, {failure}."),
                None => f.write_str(", which has not failed so far."),
            };
        }
        let [capacity, free, run] =
            [report.capacity, report.free, report.largest_free_run].map(Bytes);
        write!(f, "A block of {size} bytes is refused because ")?;
        if size > capacity.0 {
            write!(f, "the whole heap holds only {capacity}.")
        } else if size > free.0 || free.0 == 0 {
            write!(f, "the heap is full, with {free} of {capacity} free.")
        } else if size <= run.0 && align > run.0 - size {
            write!(
                f,
                "no free stretch has that much at an alignment of {align}; the longest is {run}."
            )
        } else {
            write!(
                f,
                "the heap is fragmented: {free} is free, but the longest free stretch, {run}, is \
                 too short for it as the heap would lay it out."
            )
        }
    }
}
