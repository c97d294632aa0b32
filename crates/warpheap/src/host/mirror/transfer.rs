//! Copies between a heap and its mirror.

use core::marker::PhantomData;
use core::ops::Range;
use std::boxed::Box;
use std::vec::Vec;

use super::Mirror;
use crate::host::parts::change_all;
use crate::host::reserve::{ALIGN, CompatibleWith, Region, untouched_words};
use crate::host::{Allocator, Error};
use crate::policy::{Alignment, Contents, Locate, Restorable, Survey};

/// Copying a gap this short is quicker than starting another copy.
const BRIDGED_GAP: usize = 64 << 10;

impl<C: Survey, A: Alignment> Mirror<C, A> {
    /// What free stretches hold is not copied.
    fn forget_free_memory(&mut self) {
        let (history, mut stretches) = (self.plan.history, Vec::new());
        if history.step_words == 0 {
            return;
        }
        self.inspect(|metadata, geometry| {
            C::survey(metadata, geometry, |stretch, contents| {
                stretches.extend((contents == Contents::Free).then(|| history.words_for(stretch)));
            });
        });
        // Without tracks, it also has the words for what the heap has given back.
        if self.plan.tracks[0].step_words == 0 {
            stretches.push(history.words_for(self.data.len()..self.plan.data_bytes()));
        }
        for words in stretches {
            self.words_mut()[ALIGN / 8..][words.start as usize..words.end as usize].fill(0);
        }
    }

    /// The parts of the region that hold blocks, in whole words.
    fn used_parts(&self) -> Vec<Range<usize>> {
        let (mut parts, origin) = (Vec::<Range<usize>>::new(), self.data.start - self.base);
        let mut may_bridge = true;
        self.inspect(|metadata, geometry| {
            C::survey(metadata, geometry, |stretch, contents| {
                // Copies rely on this, and `Survey` is a safe trait.
                assert!(
                    stretch.start <= stretch.end && stretch.end <= self.data.len(),
                    "a survey left the heap"
                );
                let part =
                    (origin + stretch.start) / 8 * 8..(origin + stretch.end).next_multiple_of(8);
                match parts.last_mut() {
                    _ if contents == Contents::GivenBack => may_bridge = false,
                    _ if contents == Contents::Free => {}
                    Some(last) if may_bridge && part.start <= last.end + BRIDGED_GAP => {
                        last.end = last.end.max(part.end)
                    }
                    _ => {
                        parts.push(part);
                        may_bridge = true;
                    }
                }
            });
        });
        parts
    }
}

/// These wait for running kernels.
impl<C: Survey + Locate, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Copies the metadata and the pages in use to the host.
    ///
    /// The mirror takes as much host memory as the heap, pinned if that is on a GPU. Pinning is
    /// slow, so keep the mirror and [`refresh`](Self::refresh) it. That of an elastic heap is not
    /// pinned, and takes memory only for what is copied.
    pub fn mirror(&mut self) -> Result<Mirror<C, A>, Error> {
        let (buffer, plan, geometry) = (Box::new(Vec::new()), self.plan, self.current.geometry);
        let mut mirror = Mirror {
            buffer,
            heap: None,
            base: 0,
            plan,
            geometry,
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
        self.copy_into(mirror).inspect_err(|_| mirror.data = 0..0)?;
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
        let (parts, limit) =
            (mirror.used_parts(), (self.data_area().end - self.base()).next_multiple_of(8));
        if let Some(last) = parts.last().filter(|last| last.end > limit) {
            return Err(Error::OverLimit {
                what: "the heap, which has shrunk,",
                bytes: last.end,
                limit,
            });
        }
        self.synchronize()?;
        self.keep_unreported_faults()?;
        // An elastic heap takes the mirror's shape.
        let present = if self.zones.is_some() { mirror.present.clone() } else { self.present()? };
        if let Some(pieces) = &self.region.pieces {
            let needed = self.plan.region_parts(self.base(), &present);
            needed.into_iter().try_for_each(|part| pieces.back(part))?;
        }
        let (bytes, metadata) =
            (bytemuck::cast_slice::<u64, u8>(mirror.words()), self.plan.metadata_parts(&present));
        // SAFETY: they have memory, and the exclusive borrow has ended every handle.
        let mut write = |part: Range<usize>| unsafe { self.region.write(part.start, &bytes[part]) };
        // The metadata goes last, so that a failure before that leaves it whole.
        parts.into_iter().try_for_each(&mut write)?;
        change_all(&metadata, write)
    }

    fn copy_into(&mut self, mirror: &mut Mirror<C, A>) -> Result<(), Error> {
        self.synchronize()?;
        let (present, start, base) = (self.present()?, self.data_area().start, self.base());
        let data = start..start + present.last().map_or(0, |last| last.end);
        let (words, parts) =
            ((data.end - base + ALIGN).div_ceil(8), self.plan.metadata_parts(&present));
        if self.zones.is_some() || mirror.buffer.len() < words {
            // The old buffer goes first, since both might not fit.
            mirror.buffer = Box::new(Vec::new());
            mirror.buffer = if self.zones.is_some() {
                untouched_words(words)?
            } else {
                self.region.host_buffer(words)?
            };
        }
        if self.zones.is_none() {
            // The heap may have grown by the time that this is written back.
            let ends = parts.iter().map(|part| part.start).chain([self.metadata().end]);
            for (start, end) in
                [ALIGN].into_iter().chain(parts.iter().map(|part| part.end)).zip(ends)
            {
                mirror.words_mut()[start / 8..end / 8].fill(0);
            }
        }
        (mirror.base, mirror.plan, mirror.geometry) = (base, self.plan, self.geometry_of(&present));
        let copy = |mirror: &mut Mirror<C, A>, part: Range<usize>| {
            // SAFETY: within the region, and the exclusive borrow has ended every handle.
            unsafe {
                self.region.read(part.start, &mut mirror.words_mut()[part.start / 8..part.end / 8])
            }
        };
        parts.into_iter().try_for_each(|part| copy(mirror, part))?;
        (mirror.data, mirror.present) = (data, present);
        mirror.forget_free_memory();
        mirror.used_parts().into_iter().try_for_each(|part| copy(mirror, part))
    }
}
