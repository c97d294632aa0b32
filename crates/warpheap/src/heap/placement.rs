//! Sets a heap up and inspects it from the device, for the C interface.

use core::alloc::Layout;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering;

use super::header::{Header, HeaderRef, TALLY_WORDS};
use super::holes::Holes;
use super::{Handle, refusals};
use crate::Elastic;
use crate::platform::{Context, Order, Snapshot};
use crate::policy::{Alignment, Budget, Creation, Pool, REGION_ALIGN, Sizing, required_bytes};

/// Not part of the public interface.
#[doc(hidden)]
impl<C: Creation<Memory = Pool>, A: Alignment> Handle<'_, C, A> {
    /// The handle of the heap that [`place`](Self::place) made at `memory`.
    ///
    /// # Safety
    ///
    /// As for [`from_bits`](Self::from_bits).
    #[inline(always)]
    pub unsafe fn placed_at(memory: NonNull<u8>) -> Self {
        let base =
            memory.expose_provenance().get().wrapping_add(REGION_ALIGN - 1) & !(REGION_ALIGN - 1);
        // SAFETY: the caller's promise.
        unsafe { Self::from_bits(base as u64) }
    }

    /// Does the share of one of `workers` in making an empty heap, unless there is no room for one.
    ///
    /// # Safety
    ///
    /// The memory is valid, and only the other workers are using it.
    pub unsafe fn place(memory: NonNull<u8>, bytes: usize, worker: usize, workers: usize) {
        let padding = memory.addr().get().wrapping_neg() % REGION_ALIGN;
        let budget = Budget::new(bytes.saturating_sub(padding), A::BYTES);
        let plan = C::plan(budget);
        if !budget.fits(&plan) {
            return;
        }
        // SAFETY: the caller's promise, and workers write different words.
        unsafe {
            let base = memory.add(padding);
            let (address, footprint) = (base.expose_provenance().get(), plan.footprint());
            let first_word = size_of::<Header>() / 8 + worker;
            for word in (first_word..footprint.metadata_end / 8).step_by(workers.max(1)) {
                base.cast::<u64>().add(word).write(0);
            }
            if worker == 0 {
                let data = address + footprint.data_offset(address);
                // No host reads this heap's mailbox, which goes right after the header.
                let mailbox = address + size_of::<Header>();
                let data = data..data + plan.data_bytes();
                base.cast().write(Header::new::<C, A>(
                    plan.geometry(),
                    plan.words(),
                    data,
                    mailbox,
                ));
            }
        }
    }

    /// Whether a heap of any policies was set up here.
    ///
    /// # Safety
    ///
    /// As for [`heap`](Self::heap).
    pub unsafe fn is_set_up(self) -> bool {
        let header = ptr::with_exposed_provenance(self.to_bits() as usize);
        // SAFETY: the caller's promise.
        unsafe { HeaderRef::new(header) }.proven_mailbox().is_some()
    }

    /// Shows `ask` the metadata, the capacity, the number of refusals and the largest size refused. `None` if
    /// this handle, or one that a kernel has opened, has other policies than the heap. An elastic
    /// heap looks like a fixed one that ends where it does.
    ///
    /// # Safety
    ///
    /// As for [`heap`](Self::heap), and nothing else is using the heap.
    pub unsafe fn inspect<T>(
        self,
        ask: impl FnOnce(Snapshot<'_>, &C::Geometry, [u64; 3]) -> T,
    ) -> Option<T>
    where
        C: Elastic,
    {
        // SAFETY: the caller's promise. The tally and the mailbox belong to the heap.
        let (heap, tally, mailbox) = unsafe {
            let heap = self.heap().ok()?;
            (heap, heap.cx.words_before(TALLY_WORDS), heap.header.mailbox())
        };
        // SAFETY: as above.
        let mismatch = unsafe { &(*mailbox).policy_mismatch }.load(Ordering::Relaxed);
        let holes = Holes::of(&heap, self.to_bits() as usize);
        let read = |word| holes.read(word);
        let [count, largest] =
            [refusals::COUNT, refusals::LARGEST].map(|word| tally.load(word, Order::Relaxed));
        let metadata = Snapshot::new(&read, heap.header.data_address());
        let tally = [holes.present_bytes() as u64, count, largest];
        (mismatch == 0).then(|| ask(metadata, &holes.geometry(), tally))
    }

    /// As `Allocator::required_bytes`.
    pub fn required_bytes(blocks: impl Iterator<Item = (Layout, u64)> + Clone) -> Option<usize>
    where
        C: Sizing,
    {
        required_bytes::<C, A>(blocks)
    }
}
