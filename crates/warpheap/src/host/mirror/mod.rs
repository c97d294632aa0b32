//! A copy of a heap in host memory.

mod transfer;

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::{self, NonNull};

use bytemuck::Pod;
use memmap2::MmapMut;

use super::Error;
use super::parts::Parts;
use super::reserve::ALIGN;
use crate::heap::AllocError;
use crate::platform::{Native, Snapshot};
use crate::policy::{Align, Alignment, Creation, Detached, Locate, Plan, aligned};

/// A copy of a heap in host memory, from `Allocator::mirror`. It stands alone: nothing done to it
/// reaches the heap until `Allocator::overwrite_with`.
///
/// Its methods take the addresses that kernels use, and check each against the live blocks.
///
/// ```
/// use std::alloc::Layout;
/// use warpheap::{Allocator, HostPool, Scatter};
///
/// let mut allocator = Allocator::<Scatter, _>::new(HostPool::default(), 1 << 20)?;
/// let mut mirror = allocator.mirror()?;
/// let address = mirror.allocate(Layout::new::<u64>())?;
/// *mirror.get_mut::<u64>(address)?.unwrap() = 7;
/// allocator.overwrite_with(&mirror)?;
/// assert_eq!(allocator.mirror()?.get::<u64>(address)?, Some(&7));
/// assert_eq!(mirror.get::<u64>(0)?, None);
/// assert!(mirror.get::<u64>(address + 4096).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Mirror<C: Creation, A: Alignment = Align<16>> {
    /// The region up to the end of its metadata, and the data area. Both take memory only where they
    /// have been written.
    metadata: MmapMut,
    blocks: MmapMut,
    /// The identity of the heap that it is a whole copy of.
    heap: Option<u64>,
    plan: Plan<C::Geometry>,
    geometry: C::Geometry,
    /// Empty while the copy is incomplete.
    data: Range<usize>,
    /// The parts of that which the heap had.
    present: Parts,
    alignment: PhantomData<fn() -> A>,
}

impl<C: Creation, A: Alignment> Mirror<C, A> {
    fn inspect<T>(&self, ask: impl FnOnce(Snapshot<'_>, &C::Geometry) -> T) -> T {
        let metadata = bytemuck::cast_slice::<u8, u64>(&self.metadata[ALIGN..]);
        ask(Snapshot::new(&|index| metadata[index as usize], self.data.start), &self.geometry)
    }
}

impl<C: Locate, A: Alignment> Mirror<C, A> {
    /// The value that a pointer points to; `None` for null.
    pub fn get<T: Pod>(&self, address: usize) -> Result<Option<&T>, Error> {
        Ok(self.slice(address, 1)?.map(|one| &one[0]))
    }

    /// [`get`](Self::get), for writing.
    pub fn get_mut<T: Pod>(&mut self, address: usize) -> Result<Option<&mut T>, Error> {
        Ok(self.slice_mut(address, 1)?.map(|one| &mut one[0]))
    }

    /// The `length` values that a pointer points to, which must lie in one block; `None` for null.
    /// For no values, any other pointer will do, such as that of an empty `Vec`.
    pub fn slice<T: Pod>(&self, address: usize, length: usize) -> Result<Option<&[T]>, Error> {
        Ok(self.translate::<T>(address, length)?.map(|at| bytemuck::cast_slice(&self.blocks[at])))
    }

    /// [`slice`](Self::slice), for writing.
    pub fn slice_mut<T: Pod>(
        &mut self,
        address: usize,
        length: usize,
    ) -> Result<Option<&mut [T]>, Error> {
        let bytes = self.translate::<T>(address, length)?;
        Ok(bytes.map(|bytes| bytemuck::cast_slice_mut(&mut self.blocks[bytes])))
    }

    /// Where some values are in the data area.
    fn translate<T>(&self, address: usize, length: usize) -> Result<Option<Range<usize>>, Error> {
        const {
            assert!(
                size_of::<T>() > 0 && align_of::<T>() <= ALIGN,
                "a mirror's types have a size, and an alignment of at most 256"
            )
        };
        if address == 0 {
            return Ok(None);
        }
        if length == 0 {
            return Ok(Some(0..0));
        }
        let (block, bytes) = (self.block_at(address)?, size_of::<T>().saturating_mul(length));
        if !address.is_multiple_of(align_of::<T>()) {
            return Err(Error::BadPointer { address, problem: "is not aligned for its type" });
        }
        if bytes > block.end - address {
            return Err(Error::BadPointer {
                address,
                problem: "is too near the end of its block for what is read there",
            });
        }
        let start = address - self.data.start;
        Ok(Some(start..start + bytes))
    }

    fn block_at(&self, address: usize) -> Result<Range<usize>, Error> {
        let start = self.data.start;
        if !self.data.contains(&address) {
            return Err(Error::BadPointer { address, problem: "is outside the heap's blocks" });
        }
        let block =
            self.inspect(|metadata, geometry| C::locate(metadata, geometry, address - start));
        let block =
            block.ok_or(Error::BadPointer { address, problem: "is not in a live block" })?;
        Ok(start + block.start..start + block.end)
    }
}

impl<C: Detached, A: Alignment> Mirror<C, A> {
    /// Allocates a block in the copy, set to zero, and returns the address that kernels will use.
    pub fn allocate(&mut self, layout: Layout) -> Result<usize, AllocError> {
        let (geometry, is_whole) = (self.geometry, !self.data.is_empty());
        // SAFETY: a whole copy of a heap's metadata, for a policy that touches nothing else.
        let allocate = |layout| unsafe { C::allocate(self.context(), &geometry, layout) };
        let block = aligned::<A>(layout).filter(|_| is_whole).and_then(allocate);
        let address =
            block.ok_or(AllocError::new(layout.size(), layout.align().max(A::BYTES)))?.addr().get();
        self.blocks[address - self.data.start..][..layout.size()].fill(0);
        Ok(address)
    }

    /// Frees a block in the copy, whoever allocated it. Null is ignored.
    pub fn free(&mut self, address: usize) -> Result<(), Error> {
        let Some(block) = NonNull::new(ptr::with_exposed_provenance_mut(address)) else {
            return Ok(());
        };
        if self.block_at(address)?.start != address {
            return Err(Error::BadPointer { address, problem: "is not the start of its block" });
        }
        let geometry = self.geometry;
        // SAFETY: as in `allocate`, and the block is live.
        unsafe { C::free(self.context(), &geometry, block) };
        Ok(())
    }

    fn context(&mut self) -> Native<'_> {
        let (count, data) = (self.plan.words(), ptr::with_exposed_provenance_mut(self.data.start));
        let metadata = NonNull::from(&mut self.metadata[ALIGN..][..8 * count as usize]);
        // SAFETY: the words are borrowed exclusively.
        unsafe { Native::new(metadata.cast(), count, data) }
    }
}

impl<C: Creation, A: Alignment> fmt::Debug for Mirror<C, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Mirror of {:#x}..{:#x}", self.data.start, self.data.end)
    }
}
