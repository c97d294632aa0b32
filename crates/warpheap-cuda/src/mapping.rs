//! Reserved addresses, and the pieces of device memory behind them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use warpheap::Error;
use warpheap::reserve::Pieces;

use crate::context::Context;
use crate::driver::driver;
use crate::driver::types::{
    ACCESS_READ_WRITE, ALLOCATION_PINNED, Access, DevicePointer, GRANULARITY_RECOMMENDED,
    MemoryProperties,
};
use crate::holding::Backing;
use crate::site::Site;

/// The driver gives back only whole pieces, and takes about as long to map a large one as a small
/// one. So a piece may be this share of what the heap has already.
const SHARE_OF_HELD: usize = 64;
/// In a small heap it may be this share of the maximum, up to this size.
const SHARE_OF_MAXIMUM: usize = 512;
const SMALL_PIECE: usize = 16 << 20;

#[derive(Debug, Default)]
pub struct Mapping(Arc<Mutex<Table>>);

#[derive(Debug, Default)]
struct Table {
    base: DevicePointer,
    reserved: usize,
    /// The driver's own.
    unit: usize,
    /// By their offsets.
    pieces: BTreeMap<usize, Piece>,
    held: usize,
}

#[derive(Clone, Copy, Debug)]
struct Piece {
    end: usize,
    is_accessible: bool,
}

fn properties(context: &Context) -> MemoryProperties {
    MemoryProperties { kind: ALLOCATION_PINNED, location: context.location(), ..Default::default() }
}

impl Mapping {
    /// Sets `bytes` addresses aside, and backs the first few. The context is current.
    pub fn reserve(&self, context: &Context, bytes: usize, backed: usize) -> Result<u64, Error> {
        let (table, heap) = (&mut *self.0.lock().unwrap(), context.heap_bytes);
        let properties = properties(context);
        // SAFETY: the results go to the table, and the addresses are new.
        unsafe {
            driver!(
                heap,
                cuMemGetAllocationGranularity(
                    &mut table.unit,
                    &properties,
                    GRANULARITY_RECOMMENDED
                )
            )?;
            // The driver refuses the largest size, as it would the true one.
            let reserved = bytes.min(isize::MAX as usize).next_multiple_of(table.unit);
            driver!(heap, cuMemAddressReserve(&mut table.base, reserved, table.unit, 0, 0))?;
            table.reserved = reserved;
        }
        if table.base != 0 {
            table.back(context, 0..backed, heap)?;
        }
        Ok(table.base)
    }

    pub fn pieces(&self, site: &Arc<Site>) -> Arc<dyn Pieces> {
        Arc::new(Shared { table: Arc::clone(&self.0), site: Arc::clone(site) })
    }
}

impl Table {
    /// The context is current. `heap` is the size that errors name.
    fn back(&mut self, context: &Context, part: Range<usize>, heap: usize) -> Result<(), Error> {
        if part.end > self.reserved {
            return Err(Error::OverLimit {
                what: "the region",
                bytes: part.end,
                limit: self.reserved,
            });
        }
        let (mut at, end) =
            (part.start / self.unit * self.unit, part.end.next_multiple_of(self.unit));
        while at < end {
            let covering = self.pieces.range(..=at).next_back().filter(|(_, piece)| at < piece.end);
            at = match covering {
                Some((_, piece)) => piece.end,
                None => self.add_piece(context, at..end, heap)?,
            };
        }
        // One call for each stretch of them is quicker than one for each.
        let access = Access { location: context.location(), flags: ACCESS_READ_WRITE };
        let mut closed: Vec<_> =
            self.pieces.iter_mut().filter(|(_, piece)| !piece.is_accessible).collect();
        for stretch in closed.chunk_by_mut(|(_, piece), (next, _)| piece.end == **next) {
            let (start, end) = (*stretch[0].0, stretch[stretch.len() - 1].1.end);
            // SAFETY: they are mapped.
            unsafe {
                driver!(heap, cuMemSetAccess(self.base + start as u64, end - start, &access, 1))
            }?;
            stretch.iter_mut().for_each(|(_, piece)| piece.is_accessible = true);
        }
        Ok(())
    }

    /// Maps a piece at the start of `within`, which has none, and returns where it ends.
    fn add_piece(
        &mut self,
        context: &Context,
        within: Range<usize>,
        heap: usize,
    ) -> Result<usize, Error> {
        let longest =
            (self.reserved / SHARE_OF_MAXIMUM).min(SMALL_PIECE).max(self.held / SHARE_OF_HELD);
        let free_until =
            self.pieces.range(within.clone()).next().map_or(within.end, |(start, _)| *start);
        let (bytes, mut memory) =
            ((free_until - within.start).min((longest / self.unit).max(1) * self.unit), 0);
        // SAFETY: the addresses are reserved and not mapped.
        unsafe {
            driver!(heap, cuMemCreate(&mut memory, bytes, &properties(context), 0))?;
            let mapped =
                driver!(heap, cuMemMap(self.base + within.start as u64, bytes, 0, memory, 0));
            // From here on, the mapping alone keeps the memory.
            _ = driver!(heap, cuMemRelease(memory));
            mapped?;
        }
        self.pieces.insert(within.start, Piece { end: within.start + bytes, is_accessible: false });
        self.held += bytes;
        Ok(within.start + bytes)
    }

    /// # Safety
    ///
    /// As for [`Pieces::keep_only`].
    unsafe fn keep_only(&mut self, parts: &[Range<usize>]) -> Result<(), Error> {
        let pieces = self.pieces.clone();
        let unmap = |(start, Piece { end, .. })| {
            let next = parts.get(parts.partition_point(|part| part.end <= start));
            if next.is_none_or(|part| end <= part.start) {
                // SAFETY: the caller's promise that nothing uses it.
                unsafe { driver!(self.held, cuMemUnmap(self.base + start as u64, end - start)) }?;
                self.pieces.remove(&start);
                self.held -= end - start;
            }
            Ok(())
        };
        // One piece that stays is no reason to keep the others.
        pieces.into_iter().map(unmap).fold(Ok(()), Result::and)
    }
}

impl Backing for Mapping {
    unsafe fn release(&mut self) {
        let table = &mut *self.0.lock().unwrap();
        let reserved = std::mem::take(&mut table.reserved);
        // SAFETY: the caller's promise.
        unsafe {
            if table.base != 0 && table.keep_only(&[]).is_ok() {
                _ = driver!(0, cuMemAddressFree(table.base, reserved));
            }
        }
    }

    fn outlives_its_context(&self) -> bool {
        true
    }
}

/// A mapping, for any thread.
struct Shared {
    table: Arc<Mutex<Table>>,
    site: Arc<Site>,
}

// SAFETY: only pieces that no kept part touches are unmapped.
unsafe impl Pieces for Shared {
    fn back(&self, part: Range<usize>) -> Result<(), Error> {
        let (table, context) = (&mut *self.table.lock().unwrap(), self.site.context()?);
        context.enter(|| table.back(context, part.clone(), table.held.max(part.len())))
    }

    unsafe fn keep_only(&self, parts: &[Range<usize>]) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        self.site.context()?.enter(|| unsafe { self.table.lock().unwrap().keep_only(parts) })
    }

    fn held_bytes(&self) -> usize {
        self.table.lock().unwrap().held
    }
}
