//! What `Checked` has found, as text.

use core::fmt::{self, Write};
use core::{ptr, slice};

use warpheap::adaptors::Checking;
use warpheap::platform::Snapshot;

use crate::{Failure, Policy, inspect, without_free_tail};

const LISTED_FAULTS: u64 = 100;
const LISTED_BLOCKS: u64 = 10;

/// Answers with the number of faults, that of live blocks, the length of the text, and the text.
///
/// # Safety
///
/// As for [`usage`](crate::usage).
pub unsafe fn report<C: Policy + Checking>(
    memory: *mut u8,
    words: &mut [u64],
) -> Result<(), Failure> {
    let (counts, rest) = words.split_at_mut(3);
    // SAFETY: any word is eight bytes.
    let room = unsafe { slice::from_raw_parts_mut(rest.as_mut_ptr().cast(), size_of_val(rest)) };
    let ask = |metadata: Snapshot<'_>, geometry: &C::Geometry, _| {
        let (base, geometry) =
            (metadata.data_address(), &without_free_tail::<C>(metadata, geometry));
        let mut text = Text { room, length: 0 };
        // SAFETY: `Checked` reads aligned words of the data area, which is idle.
        let data = |offset| unsafe { ptr::with_exposed_provenance::<u64>(base + offset).read() };

        let mut faults = List { text: &mut text, count: 0, most: LISTED_FAULTS };
        C::faults(metadata, geometry, &data, &mut |fault| faults.add(format_args!("{fault}")));
        let faults = faults.end("faults");

        let mut live = List { text: &mut text, count: 0, most: LISTED_BLOCKS };
        C::live_blocks(metadata, geometry, &mut |block| {
            let (size, address) = (block.len(), base + block.start);
            live.add(format_args!("a block of {size} bytes at {address:#x} has not been freed"));
        });
        let live = live.end("blocks that have not been freed");
        counts.copy_from_slice(&[faults, live, text.length as u64]);
    };
    // SAFETY: the caller's promise.
    unsafe { inspect::<C, _>(memory, ask) }
}

/// Lines, of which only the first are written.
struct List<'a, 'b> {
    text: &'a mut Text<'b>,
    count: u64,
    most: u64,
}

impl List<'_, '_> {
    fn add(&mut self, line: fmt::Arguments<'_>) {
        self.count += 1;
        if self.count <= self.most {
            self.text.line(line);
        }
    }

    fn end(self, what: &str) -> u64 {
        if self.count > self.most {
            self.text.line(format_args!("and {} more {what}", self.count - self.most));
        }
        self.count
    }
}

struct Text<'a> {
    room: &'a mut [u8],
    length: usize,
}

impl Text<'_> {
    /// Leaves out a line that does not fit.
    fn line(&mut self, line: fmt::Arguments<'_>) {
        let length = self.length;
        if writeln!(self, "{line}").is_err() {
            self.length = length;
        }
    }
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let place = self.room.get_mut(self.length..self.length + text.len()).ok_or(fmt::Error)?;
        place.copy_from_slice(text.as_bytes());
        self.length += text.len();
        Ok(())
    }
}
