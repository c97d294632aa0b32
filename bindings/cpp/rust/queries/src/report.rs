//! What `Checked` has found, as text.

use core::fmt::{self, Write};
use core::{ptr, slice};

use warpheap::adaptors::{Checking, Leak};
use warpheap::platform::Snapshot;

use crate::inspection::{Failure, Policy, inspect};

const LISTED_FAULTS: u64 = 100;
/// Live blocks are grouped by size: up to 16 bytes, up to 64, and so on. The last has the rest.
const GROUPS: usize = 10;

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
        let mut text = Text { room, length: 0 };
        let mut leaks = Leaks::default();
        let faults = list_faults::<C>(metadata, geometry, &mut text, &mut leaks);
        let live = leaks.list(&mut text);
        let mut omissions = C::omissions(metadata, geometry);
        omissions.unlisted_faults += faults.saturating_sub(LISTED_FAULTS);
        text.add(format_args!("{omissions}"));
        counts.copy_from_slice(&[faults, live, text.length as u64]);
    };
    // SAFETY: the caller's promise.
    unsafe { inspect::<C, _>(memory, ask) }
}

/// Returns how many there are.
#[inline(never)]
fn list_faults<C: Checking>(
    metadata: Snapshot<'_>,
    geometry: &C::Geometry,
    text: &mut Text<'_>,
    leaks: &mut Leaks,
) -> u64 {
    let (base, mut faults) = (metadata.data_address(), 0);
    // SAFETY: `Checked` reads aligned words of the data area, which is idle.
    let data = |offset| unsafe { ptr::with_exposed_provenance::<u64>(base + offset).read() };
    let list = &mut |fault| {
        faults += 1;
        if faults <= LISTED_FAULTS {
            text.add(format_args!("{fault}\n"));
        }
    };
    C::faults(metadata, geometry, &data, list, &mut |leak| leaks.add(leak));
    faults
}

/// With its largest block in a few words, since a kernel's stack is small.
#[derive(Clone, Copy, Default)]
struct Group {
    blocks: u64,
    bytes: u64,
    start: usize,
    size: usize,
    thread: Option<u64>,
}

#[derive(Default)]
struct Leaks {
    groups: [Group; GROUPS],
    any: Option<Leak>,
}

impl Leaks {
    fn add(&mut self, leak: Leak) {
        let (start, size, thread) = (leak.block.start, leak.block.len(), leak.allocated.thread);
        let doubling = (size.clamp(16, 4 << (2 * GROUPS)) as u32 - 1).ilog2();
        let group = &mut self.groups[doubling as usize / 2 - 1];
        if size >= group.size {
            *group = Group { start, size, thread, ..*group };
        }
        (group.blocks, group.bytes) = (group.blocks + 1, group.bytes + size as u64);
        self.any = Some(leak);
    }

    /// Writes a line for each group, the one with the most bytes first. Returns how many blocks are live.
    #[inline(never)]
    fn list(&mut self, text: &mut Text<'_>) -> u64 {
        let (groups, mut live) = (&mut self.groups, 0);
        while let Some(largest) = &mut self.any
            && let Some(group) =
                groups.iter_mut().filter(|it| it.blocks > 0).max_by_key(|it| it.bytes)
        {
            let Group { blocks, bytes, start, size, thread } = core::mem::take(group);
            (largest.block, largest.allocated.thread) = (start..start + size, thread);
            text.add(format_args!("{}\n", fmt::from_fn(|f| largest.write_group(f, blocks, bytes))));
            live += blocks;
        }
        live
    }
}

struct Text<'a> {
    room: &'a mut [u8],
    length: usize,
}

impl Text<'_> {
    /// Leaves out lines that do not fit.
    fn add(&mut self, lines: fmt::Arguments<'_>) {
        let length = self.length;
        if self.write_fmt(lines).is_err() {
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
