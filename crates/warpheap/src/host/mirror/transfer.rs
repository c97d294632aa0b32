//! Copies between a heap and its mirror.

use core::marker::PhantomData;
use core::ops::Range;
use std::vec::Vec;

use memmap2::{MmapMut, MmapOptions};

use super::Mirror;
use crate::host::parts::{Parts, bridged, change_all, common, joined};
use crate::host::reserve::{CompatibleWith, Region};
use crate::host::{Allocator, Error};
use crate::platform::Snapshot;
use crate::policy::{Alignment, Contents, Locate, Restorable, Survey, in_region};

/// Copying a gap this short is quicker than starting another copy.
const BRIDGED_GAP: usize = 64 << 10;

/// The stretches of a data area, as a survey finds them.
#[derive(Default)]
struct Stretches {
    used: Vec<Range<usize>>,
    free: Vec<Range<usize>>,
}

impl Stretches {
    fn of<C: Survey>(metadata: Snapshot<'_>, geometry: &C::Geometry) -> Self {
        let mut found = Self::default();
        C::survey(metadata, geometry, |stretch, contents| {
            let kind = match contents {
                Contents::GivenBack => return,
                Contents::Free => &mut found.free,
                _ => &mut found.used,
            };
            match kind.last_mut() {
                Some(last) if last.end == stretch.start => last.end = stretch.end,
                _ => kind.push(stretch),
            }
        });
        found
    }

    /// What to copy of the `present` parts of the data area, in whole words.
    fn to_copy(&self, present: &Parts) -> Parts {
        let in_words = |part: &Range<usize>| part.start / 8 * 8..part.end.next_multiple_of(8);
        let used = bridged(self.used.iter().map(in_words), BRIDGED_GAP);
        common(&used, &joined(present.iter().map(in_words)))
    }
}

/// Zeros that take memory only once they are written, so there may be more than the host has.
fn untouched(bytes: usize) -> Result<MmapMut, Error> {
    let memory = MmapOptions::new().len(bytes.max(1)).no_reserve_swap().map_anon();
    memory.map_err(|_| Error::NullReservation { call: "mmap", bytes })
}

/// These wait for running kernels.
impl<C: Survey + Locate, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Copies the pages in use and their metadata to the host, and takes time and memory only for those.
    pub fn mirror(&mut self) -> Result<Mirror<C, A>, Error> {
        let mut mirror = Mirror {
            metadata: untouched(self.metadata().end)?,
            blocks: untouched(0)?,
            heap: None,
            plan: self.plan,
            geometry: self.current.geometry,
            data: 0..0,
            present: Vec::new(),
            alignment: PhantomData,
        };
        self.refresh(&mut mirror).map(|()| mirror)
    }

    /// Makes a mirror a new copy of this heap, in the memory that it has if that is enough.
    /// After a failure it is a copy of nothing.
    pub fn refresh(&mut self, mirror: &mut Mirror<C, A>) -> Result<(), Error> {
        (mirror.heap, mirror.data) = (None, 0..0);
        self.copy_into(mirror)?;
        mirror.heap = Some(self.identity);
        Ok(())
    }

    /// Replaces **everything** in the heap with what a mirror of it has: which blocks are live, and
    /// what they hold. Whatever kernels did since the mirror was taken is undone, and the blocks
    /// that they allocated cease to exist.
    ///
    /// If a copy fails, blocks may hold the mirror's bytes while the heap keeps its own blocks.
    #[doc(alias = "commit")]
    pub fn overwrite_with(&mut self, mirror: &Mirror<C, A>) -> Result<(), Error>
    where
        C: Restorable,
    {
        if mirror.heap != Some(self.identity) {
            return Err(Error::ForeignMirror);
        }
        let parts = mirror.inspect(Stretches::of::<C>).to_copy(&mirror.present);
        let (origin, limit) = (self.data_origin(), self.data_area().len().next_multiple_of(8));
        if let Some(last) = parts.last().filter(|last| last.end > limit) {
            let (bytes, limit) = (origin + last.end, origin + limit);
            return Err(Error::OverLimit { what: "the heap, which has shrunk,", bytes, limit });
        }
        self.synchronize()?;
        self.keep_unreported_faults()?;
        // An elastic heap takes the mirror's shape.
        let present = if self.zones.is_some() { mirror.present.clone() } else { self.present()? };
        self.region.supplier.iter().try_for_each(|supplier| supplier.back(&present))?;
        // SAFETY: they have memory, and the exclusive borrow has ended every handle.
        let mut write = |offset, bytes: &[u8]| unsafe { self.region.write(offset, bytes) };
        // The metadata goes last, so that a failure before that leaves it whole.
        parts.into_iter().try_for_each(|part| write(origin + part.start, &mirror.blocks[part]))?;
        let metadata = self.plan.metadata_parts(&present);
        change_all(&metadata, |part| write(part.start, &mirror.metadata[part]))?;
        self.keep_memory(present, usize::MAX)
    }

    fn copy_into(&mut self, mirror: &mut Mirror<C, A>) -> Result<(), Error> {
        let (stretches, present) = self.inspect_parts(|metadata, geometry, present| {
            (Stretches::of::<C>(metadata, geometry), present.clone())
        })?;
        let bytes = present.last().map_or(0, |last| last.end);
        // The words that are not copied must be zero, and what free memory holds does not matter.
        mirror.metadata = untouched(self.metadata().end)?;
        if mirror.blocks.len() < bytes.next_multiple_of(8) {
            mirror.blocks = untouched(bytes.next_multiple_of(8))?;
        }
        // SAFETY: the parts have memory, and the exclusive borrow has ended every handle.
        let read =
            |at, to: &mut [u8]| unsafe { self.region.read(at, bytemuck::cast_slice_mut(to)) };
        let metadata = self.metadata_in_use(&stretches.used, &present);
        metadata
            .iter()
            .try_for_each(|part| read(part.start, &mut mirror.metadata[part.clone()]))?;
        let given_back = bytes..self.plan.data_bytes();
        let forgotten = stretches.free.iter().cloned().chain([given_back]);
        let history = forgotten.map(|part| self.plan.history.words_for(part));
        for part in common(&joined(history.map(in_region)), &metadata) {
            mirror.metadata[part].fill(0);
        }
        for part in stretches.to_copy(&present) {
            read(self.data_origin() + part.start, &mut mirror.blocks[part])?;
        }
        let start = self.data_area().start;
        (mirror.plan, mirror.geometry) = (self.plan, self.geometry_of(&present));
        (mirror.data, mirror.present) = (start..start + bytes, present);
        Ok(())
    }

    /// All but what the later tracks have for free memory, which is zero or only a hint.
    fn metadata_in_use(&self, used: &[Range<usize>], present: &Parts) -> Parts {
        let (mut plan, end) = (self.plan, present.last().map_or(0, |last| last.end));
        plan.tracks = self.tracks;
        let step = 1 << self.tracks[1..].iter().map(|it| it.step_shift).max().unwrap_or(0);
        let mut data = joined(used.iter().map(|part| part.start / step * step..part.end));
        data.push(end..end);
        let wanted = bridged(plan.metadata_parts(&data), BRIDGED_GAP);
        common(&wanted, &self.plan.metadata_parts(present))
    }

    /// Where the data area starts in the region.
    fn data_origin(&self) -> usize {
        self.data_area().start - self.base()
    }
}
