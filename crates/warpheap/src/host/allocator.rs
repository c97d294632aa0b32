use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::format;
use std::string::ToString;

use super::elastic::Zones;
use super::evidence::Evidence;
use super::parts::{Parts, change_all, first, joined, total};
use super::refusals::TALLY;
use super::reserve::{ALIGN, CompatibleWith, HostAccessible, Region, Request, StreamOrdered};
use super::reserved::Reserved;
use super::{Configuration, Error, Refusals};
use crate::heap::{Handle, Header, Heap};
use crate::policy::{Align, Alignment, Budget, Creation, Plan, Pool, REGION_ALIGN, TRACKS, Track};

/// Owns a heap made of a creation policy `C`, a reserve policy `R` and an alignment `A`.
///
/// Policies that cannot work together do not compile. Dropping the allocator waits for running
/// kernels, then releases the memory, live blocks included.
///
/// A method that fails leaves the allocator valid.
pub struct Allocator<C: Creation, R: CompatibleWith<C>, A: Alignment = Align<16>> {
    pub(super) region: Reserved<R::Region>,
    pub(super) reserve: R,
    /// For the heap at its maximum size.
    pub(super) plan: Plan<C::Geometry>,
    pub(super) max_bytes: usize,
    /// Those of the creation policy. `plan` has none if the heap keeps all its metadata.
    pub(super) tracks: [Track; TRACKS],
    /// As the header has it. An elastic heap's is the whole plan.
    pub(super) current: Extent<C::Geometry>,
    /// For an elastic heap.
    pub(super) zones: Option<Zones<C::Geometry>>,
    /// Whether the metadata for the maximum has memory, and keeps it, since a graph may clear it all.
    pub(super) has_all_metadata: AtomicBool,
    /// Tells it from every other heap, even one that had the same address.
    pub(super) identity: u64,
    /// Those of the regions that it had before this one.
    pub(super) inherited_refusals: Refusals,
    pub(super) evidence: Evidence,
    alignment: PhantomData<fn() -> A>,
}

/// How much of its plan a heap is using.
#[derive(Clone, Copy)]
pub(super) struct Extent<G> {
    pub heap_bytes: usize,
    pub data_bytes: usize,
    pub geometry: G,
}

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Creates an empty heap that takes at most `bytes` bytes, metadata included.
    ///
    /// A heap too small to hold a block is valid, and refuses every request. Even that has a
    /// header of 256 bytes, and the words of its adaptors.
    pub fn new(reserve: R, bytes: usize) -> Result<Self, Error> {
        let plan = Self::plan(&reserve, bytes)?;
        let whole =
            Extent { heap_bytes: bytes, data_bytes: plan.data_bytes(), geometry: *plan.geometry() };
        let mut allocator = Self::reserve(reserve, plan, bytes, bytes, usize::MAX)?;
        // It keeps all its metadata, however it shrinks.
        allocator.plan.tracks = Default::default();
        allocator.start(whole, &first(whole.data_bytes))
    }

    /// The value to pass to kernels.
    pub fn handle(&self) -> Handle<'_, C, A> {
        // SAFETY: the header is at the base, and the handle borrows `self`.
        unsafe { Handle::from_bits(self.base() as u64) }
    }

    /// The heap, for CPU threads.
    pub fn heap(&self) -> Heap<'_, C, A>
    where
        R::Region: HostAccessible,
    {
        // SAFETY: the region is host memory.
        unsafe { self.handle().heap() }.expect("the header was written for these policies")
    }

    /// The policies and sizes, in printable form.
    pub fn configuration(&self) -> Configuration {
        let (heap_bytes, data_bytes) = match (&self.region.supplier, &self.region.pieces) {
            (Some(supplier), Some(pieces)) => (pieces.held_bytes(), supplier.backed_bytes()),
            _ => (self.current.heap_bytes, self.current.data_bytes),
        };
        Configuration {
            creation: fmt::from_fn(C::write_name).to_string(),
            reserve: R::NAME,
            alignment: A::BYTES,
            heap_bytes,
            metadata_bytes: REGION_ALIGN + total(&self.plan.metadata_parts(&first(data_bytes))),
            geometry: format!("{:?}", self.current.geometry),
        }
    }

    pub(super) fn budget(reserve: &R, bytes: usize) -> Budget {
        Budget::new(bytes.saturating_sub(reserve.overhead()), A::BYTES)
    }

    pub(super) fn plan(reserve: &R, bytes: usize) -> Result<Plan<C::Geometry>, Error> {
        let budget = Self::budget(reserve, bytes);
        let plan = C::plan(budget);
        if plan.data_bytes() > 0 && !budget.fits(&plan) {
            let needed = plan.footprint().total_bytes;
            return Err(Error::TooSmall { creation: C::NAME, needed, bytes });
        }
        Ok(plan)
    }

    /// A heap that has yet to [`start`](Self::start).
    pub(super) fn reserve(
        reserve: R,
        plan: Plan<C::Geometry>,
        max_bytes: usize,
        heap_bytes: usize,
        backed_bytes: usize,
    ) -> Result<Self, Error> {
        let region_bytes = plan.footprint().total_bytes;
        let backed_bytes = backed_bytes.min(region_bytes);
        let region = reserve.reserve(Request { heap_bytes, region_bytes, backed_bytes })?;
        static HEAPS: AtomicU64 = AtomicU64::new(0);
        Ok(Self {
            region: Reserved::new(region),
            reserve,
            plan,
            tracks: plan.tracks,
            max_bytes,
            current: Extent { heap_bytes, data_bytes: 0, geometry: *plan.geometry() },
            zones: None,
            has_all_metadata: AtomicBool::new(false),
            identity: HEAPS.fetch_add(1, Ordering::Relaxed),
            inherited_refusals: Refusals::default(),
            evidence: Evidence::default(),
            alignment: PhantomData,
        })
    }

    /// Makes it an empty heap with these parts of its data area, which have memory.
    pub(super) fn start(
        mut self,
        extent: Extent<C::Geometry>,
        data: &Parts,
    ) -> Result<Self, Error> {
        self.current = extent;
        self.adopt(extent)?;
        self.clear(&joined([TALLY].into_iter().chain(self.plan.metadata_parts(data))))?;
        Ok(self)
    }

    pub(super) fn base(&self) -> usize {
        self.region.base().expose_provenance().get()
    }

    /// Where the policy's words are in the region.
    pub(super) fn metadata(&self) -> Range<usize> {
        REGION_ALIGN..self.plan.footprint().metadata_end
    }

    /// The data area's addresses; none unless the blocks come from a pool.
    pub(crate) fn data_area(&self) -> Range<usize> {
        let start = self.base() + self.plan.footprint().data_offset(self.base());
        start..start + self.current.data_bytes
    }

    /// Tells kernels how much of the plan to use. None may be running.
    pub(super) fn adopt(&mut self, extent: Extent<C::Geometry>) -> Result<(), Error> {
        // A copy that reports a failure may still have landed.
        self.write_header(extent).inspect_err(|_| _ = self.write_header(self.current))?;
        self.current = extent;
        Ok(())
    }

    fn write_header(&mut self, extent: Extent<C::Geometry>) -> Result<(), Error> {
        let start = self.data_area().start;
        let mailbox = self.region.mailbox_on_device().expose_provenance().get();
        let data = start..start + extent.data_bytes;
        let header = Header::new::<C, A>(&extent.geometry, self.plan.words(), data, mailbox);
        // SAFETY: every region has room for a header, and the exclusive borrow has ended every handle.
        unsafe { self.region.write(0, bytemuck::bytes_of(&header)) }
    }

    /// Makes the heap empty, by zeroing these parts of its region. No kernel may be running.
    fn clear(&mut self, parts: &Parts) -> Result<(), Error> {
        // SAFETY: all lie in the region, and the exclusive borrow has ended every handle.
        unsafe {
            self.region.mailbox().write_bytes(0, ALIGN);
            change_all(parts, |part| self.region.zero(part.start, part.len()))
        }
    }
}

impl<C: Creation<Memory = Pool>, R: CompatibleWith<C>, A: Alignment> Allocator<C, R, A> {
    /// Waits for running kernels, then frees every block at once.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.region.synchronize()?;
        self.keep_unreported_faults()?;
        // An elastic heap keeps its memory, and starts with all that is in one piece.
        let data = first(self.present()?.first().map_or(0, |part| part.end));
        self.clear(&self.plan.metadata_parts(&data))?;
        let Some((zones, supplier)) = self.zones.zip(self.region.supplier.as_ref()) else {
            return Ok(());
        };
        supplier.forget_failure();
        let (offset, reach) = zones.reach_of(&data);
        // SAFETY: a word of the metadata, and the exclusive borrow has ended every handle.
        unsafe { self.region.write(offset, &reach.to_ne_bytes()) }
    }

    /// Frees every block at once, in the order of a stream, and returns without waiting. If the
    /// stream is capturing a graph, each replay resets the heap with no call on the host.
    ///
    /// `stream` is a `CUstream` from any bindings: cust's `as_inner()`, cudarc's `cu_stream()`, or
    /// a raw handle. What kernels have reported stays for [`synchronize`](Self::synchronize).
    ///
    /// An elastic heap keeps its memory, which kernels then take up again. One from
    /// [`with_maximum`](Self::with_maximum) has the metadata of its maximum from this call on.
    ///
    /// # Safety
    ///
    /// The stream is valid. Each time that the reset runs, the heap still exists, and every use of
    /// it, by kernels or by this allocator's methods, is ordered before or after the reset. No
    /// block from before is used after.
    pub unsafe fn queue_reset<Stream>(&self, stream: *mut Stream) -> Result<(), Error>
    where
        R::Region: StreamOrdered,
    {
        self.evidence.has_queued_reset.store(true, Ordering::Relaxed);
        let data_bytes = self.zones.map_or(usize::MAX, |zones| zones.bytes);
        let parts = self.plan.metadata_parts(&first(data_bytes.min(self.plan.data_bytes())));
        if let (Some(pieces), None) = (&self.region.pieces, &self.zones) {
            pieces.back(self.metadata())?;
            self.has_all_metadata.store(true, Ordering::Relaxed);
        }
        // SAFETY: they lie in the region, and the rest is the caller's promise.
        change_all(&parts, |part| unsafe {
            self.region.queue_zero(part.start, part.len(), stream.cast())
        })
    }

    /// The addresses that blocks can have. No block is longer than it. An elastic heap has up to
    /// twice as many as its limit.
    pub fn address_range(&self) -> Range<usize> {
        self.data_area()
    }
}

impl<C: Creation, R: CompatibleWith<C>, A: Alignment> fmt::Debug for Allocator<C, R, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.configuration(), f)
    }
}
