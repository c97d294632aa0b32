//! An elastic heap whose host has no Rust. Kernels work out all that `Allocator` would, and the host
//! only maps and unmaps. Not part of the public interface.
//!
//! Functions with several callers are not inlined, since the driver compiles all this at run time.

mod precaution;

use core::cell::Cell;
use core::ops::Range;
use core::ptr::{self, NonNull};

pub use precaution::{BadSetting, Precaution};

use super::Handle;
use super::header::Header;
use super::holes::Holes;
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::elastic::{Presence, change_zones, supply};
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::layout::reach::Reach;
use crate::creation::scatter::view::View;
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Native, SUPPLY_IN_MAILBOX, Snapshot};
use crate::policy::{Alignment, Budget, Contents, Plan, REGION_ALIGN, Survey, TRACKS, in_region};
use crate::{Align, Elastic, Scatter, ScatterConfig};

/// The alignment of `warpheap_malloc`.
type Least = Align<16>;

/// A mailbox has so many words, the supply's included.
pub const MAILBOX_WORDS: usize = 2 * REGION_ALIGN / 8;
/// A region has at most so many: its header, the lasting parts, the tracks and the data area.
pub const STRETCHES: usize = 1 + (TRACKS + 1) + TRACKS + 1;

// `warpheap/growing/board.h` and the Python package have these numbers too.
const _: () = {
    use supply::{ANSWERED, ASKED, BACKED, FROM, GRANTED, SETBACK, STEPS, UNTIL};
    let words = [ASKED, SETBACK, FROM, UNTIL, ANSWERED, BACKED, GRANTED, STEPS];
    assert!(SUPPLY_IN_MAILBOX == 8 * 32 && matches!(words, [0, 2, 3, 4, 8, 9, 11, 12]));
};
const _: () = assert!(supply::Setback::Deadline as u32 == 4 && STRETCHES == 9);

/// Bytes of a region. The first `n` pages need memory behind the first `n * step` of them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Stretch {
    /// Its first byte.
    pub start: usize,
    /// The bytes for one page.
    pub step: usize,
    /// Where it ends, however many pages there are.
    pub end: usize,
}

/// The layout of a heap that may grow up to a limit.
pub struct Growing<C: Elastic> {
    plan: Plan<C::Geometry>,
    /// As the header has it.
    geometry: C::Geometry,
    presence: Presence,
}

impl<C: Elastic> Growing<C> {
    /// The region must be aligned to this.
    pub const ALIGN: usize = 2 << 20;

    /// `None` if the limit leaves no room for blocks. Those get so many `addresses` at most.
    #[inline(never)]
    pub fn up_to(limit: usize, addresses: usize) -> Option<Self> {
        let plan =
            C::plan(Budget::new(limit.min(addresses), Least::BYTES).with_addresses(addresses));
        let mut geometry = *plan.geometry();
        let presence = (plan.data_bytes() > 0).then(|| C::make_elastic(&mut geometry))?;
        Some(Self { plan, geometry, presence })
    }

    /// The addresses that it needs.
    pub fn region_bytes(&self) -> usize {
        self.plan.footprint().total_bytes
    }

    /// The pages of the zones that hold so many bytes, or of all that it can have. Its kernels ask
    /// only for whole zones too.
    pub fn pages_for(&self, bytes: usize) -> usize {
        let zone_bytes = self.presence.zone_bytes();
        let most = (self.plan.budgeted_bytes() / zone_bytes).max(1);
        bytes.div_ceil(zone_bytes).min(most) * FAN as usize
    }

    /// Which bytes the pages need.
    pub fn stretches(&self) -> impl Iterator<Item = Stretch> {
        let lasting = core::iter::once(0..REGION_ALIGN).chain(self.plan.lasting_parts(0));
        let lasting = lasting.map(|part| (part.clone(), part.end));
        let ends = self.parts_of(0..usize::MAX).map(|all| all.end);
        let parts = lasting.chain(self.parts_of(0..1).zip(ends));
        parts.filter(|(zone, _)| !zone.is_empty()).map(|(zone, end)| Stretch {
            start: zone.start,
            step: zone.len().div_ceil(FAN as usize),
            end,
        })
    }

    /// Readies the words through which kernels ask for pages.
    ///
    /// # Safety
    ///
    /// The mailbox has [`MAILBOX_WORDS`] words, which nothing else is using.
    pub unsafe fn open_supply(&self, mailbox: NonNull<u64>) {
        // SAFETY: the caller's promise.
        let words = unsafe { supply_in(mailbox) };
        supply::set_up(words, &self.plan, self.pages_for(usize::MAX) as u32);
    }

    /// Does the share of one of `workers` in making the heap empty. It keeps its memory.
    ///
    /// # Safety
    ///
    /// The first zone has memory in the region at `base`, and the mailbox has been through
    /// [`open_supply`](Self::open_supply). Only the other workers are using the heap.
    pub unsafe fn start(&self, base: usize, mailbox: NonNull<u64>, worker: usize, workers: usize) {
        // SAFETY: the caller's promise, and workers write different words.
        let clear = |bytes| unsafe { clear_share(bytes, worker, workers) };
        let tally = size_of::<Header>()..REGION_ALIGN;
        let metadata = self.plan.lasting_parts(0).chain(self.parts_of(0..1).take(TRACKS));
        metadata.chain([tally]).for_each(|part| clear(base + part.start..base + part.end));
        let address = mailbox.expose_provenance().get();
        clear(address..address + SUPPLY_IN_MAILBOX);
        if worker == 0 {
            let data = self.plan.blocks_part(base, 0..self.plan.data_bytes());
            let data = base + data.start..base + data.end;
            let header = Header::new::<C, Least>(&self.geometry, self.plan.words(), data, address);
            // SAFETY: the caller's promise.
            unsafe {
                ptr::with_exposed_provenance_mut::<Header>(base).write(header);
                supply_in(mailbox).tell(supply::SETBACK, 0);
            }
        }
    }

    /// Takes each empty zone beyond the first `spared` pages out of the heap, and shows `keep` the bytes of
    /// the region that still need memory. Returns whether there was such a heap at `base`.
    ///
    /// # Safety
    ///
    /// The heap has been started, and nothing else is using it, nor adding memory. `scratch` has
    /// room for every zone.
    pub unsafe fn trim(
        &self,
        base: usize,
        spared: usize,
        scratch: &mut [u8],
        mut keep: impl FnMut(Range<usize>),
    ) -> bool {
        // SAFETY: the caller's promise.
        let Ok(heap) = (unsafe { Handle::<C, Least>::from_bits(base as u64).heap() }) else {
            return false;
        };
        let (holes, zone_bytes) = (Holes::of(&heap, base), self.presence.zone_bytes());
        let spared = spared / FAN as usize;
        let is_present = |zone: usize| holes.has_memory(zone * zone_bytes);
        let count = self.presence.reach(heap.cx).end();
        let wanted = Cell::from_mut(&mut scratch[..count as usize]).as_slice_of_cells();
        for (zone, flag) in wanted.iter().enumerate() {
            flag.set((zone < spared.max(1) && is_present(zone)).into());
        }
        let (read, mut reached) = (|word| holes.read(word), holes.geometry());
        let metadata = Snapshot::new(&read, 0).skip(self.plan.origin);
        mark_used(metadata, C::innermost(&mut reached), zone_bytes, wanted);

        let is_wanted = |zone: u32| wanted[zone as usize].get() != 0;
        let front = (0..count).find(|zone| !is_wanted(*zone)).unwrap_or(count);
        let end = (0..count).rfind(|zone| is_wanted(*zone)).unwrap_or(0) + 1;
        let mut geometry = self.geometry;
        let scatter = View::new(heap.cx.skip(self.plan.origin), C::innermost(&mut geometry));
        let zone = |zone| [is_present(zone as usize), is_wanted(zone)];
        change_zones(&scatter, count, Reach::new(front, end * FAN), zone);

        let ready = (supply::backed(heap.cx.supply()) / FAN).min(spared as u32).max(front);
        supply::withdraw(heap.cx.supply());
        heap.cx.supply().tell(supply::BACKED, (ready * FAN).into());
        keep(0..REGION_ALIGN);
        self.plan.lasting_parts(end as usize * zone_bytes).for_each(&mut keep);
        let islands = (ready..end).filter(|zone| is_wanted(*zone)).map(|zone| zone..zone + 1);
        for zones in core::iter::once(0..ready).chain(islands) {
            self.parts_of(zones.start as usize..zones.end as usize).for_each(&mut keep);
        }
        true
    }

    /// What each track has for some zones, and then their part of the data area.
    fn parts_of(&self, zones: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let at = |zone: usize| {
            zone.saturating_mul(self.presence.zone_bytes()).min(self.plan.data_bytes())
        };
        let data = at(zones.start)..at(zones.end);
        (0..TRACKS + 1).map(move |index| self.part(index, data.clone()))
    }

    #[inline(never)]
    fn part(&self, index: usize, data: Range<usize>) -> Range<usize> {
        match self.plan.tracks.get(index) {
            Some(track) => in_region(track.words_for(data)),
            None => self.plan.blocks_part(Self::ALIGN, data),
        }
    }
}

/// # Safety
///
/// The bytes are aligned words, and valid for writes.
#[inline(never)]
unsafe fn clear_share(bytes: Range<usize>, worker: usize, workers: usize) {
    let mut at = bytes.start + 8 * worker;
    while at < bytes.end {
        // SAFETY: the caller's promise.
        unsafe { ptr::with_exposed_provenance_mut::<u64>(at).write(0) };
        at += 8 * workers;
    }
}

/// Sets the flag of each zone that has blocks.
#[inline(never)]
fn mark_used<Config: ScatterConfig>(
    metadata: Snapshot<'_>,
    geometry: &Geometry<Config>,
    zone_bytes: usize,
    flags: &[Cell<u8>],
) {
    let mut next = 0;
    Scatter::<Config>::survey(metadata, geometry, |stretch, contents| {
        if !matches!(contents, Contents::Free | Contents::GivenBack) {
            let zones = next.max(stretch.start / zone_bytes)..stretch.end.div_ceil(zone_bytes);
            next = zones.end;
            flags[zones].iter().for_each(|flag| flag.set(1));
        }
    });
}

/// # Safety
///
/// The mailbox has [`MAILBOX_WORDS`] words.
unsafe fn supply_in<'a>(mailbox: NonNull<u64>) -> Native<'a> {
    // SAFETY: the caller's promise.
    unsafe {
        Native::new(mailbox.byte_add(SUPPLY_IN_MAILBOX).cast(), supply::WORDS, ptr::null_mut())
    }
}
