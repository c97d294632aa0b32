use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;

use bytemuck::{Pod, Zeroable};

use crate::platform::{Context, Order, Snapshot};
use crate::policy::{
    Available, Budget, Contents, Creation, Fingerprint, Growth, HighWater, Plan, Pool, Sizing,
    Survey,
};

/// An arena: blocks are handed out in address order, `free` does nothing, and
/// `Allocator::reset` frees them all.
///
/// Sizes are rounded up to the heap's alignment. A request for a larger alignment takes that much
/// padding as well. When a request that does not fit races with others, the space that was left
/// may be lost until the reset.
#[derive(Debug)]
pub enum Bump {}

/// The only metadata word: how many bytes have been handed out.
const CURSOR: u32 = 0;

/// Keeps the cursor from wrapping around even if a million threads overshoot at once.
const MOST_BYTES: u64 = 1 << 43;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Arena {
    capacity: u64,
    quantum: u64,
}

// SAFETY: two integers without padding.
unsafe impl Zeroable for Arena {}
// SAFETY: as for `Zeroable`.
unsafe impl Pod for Arena {}

impl Arena {
    fn plan(self) -> Plan<Self> {
        let with_cursor = Plan::new(self).with_words(u32::from(self.capacity > 0));
        with_cursor.with_data(self.capacity as usize, self.quantum as usize)
    }

    fn used(&self, metadata: Snapshot<'_>) -> u64 {
        if self.capacity == 0 { 0 } else { metadata.word(CURSOR).min(self.capacity) }
    }

    /// The bytes that a block takes, with enough padding to align it wherever it starts.
    #[inline]
    fn extent(&self, layout: Layout) -> u64 {
        let rounded = (layout.size().max(1) as u64 + self.quantum - 1) & !(self.quantum - 1);
        rounded + (layout.align() as u64).saturating_sub(self.quantum)
    }

    /// Moves the cursor past `count` blocks, and returns where the first starts. Any of them may
    /// lie beyond the end.
    #[inline]
    fn advance(&self, cx: impl Context, extent: u64, count: u32) -> u64 {
        // Relaxed: no byte is handed out twice, so there is no earlier owner to wait for.
        let start = cx.fetch_add(CURSOR, extent * u64::from(count), Order::Relaxed);
        let end = start + extent * u64::from(count);
        if end > self.capacity {
            let mut used = end;
            while used > start && used > self.capacity {
                used -= extent;
            }
            // The excess can be given back only while nobody has drawn after it.
            if cx.compare_exchange(CURSOR, end, used, Order::Relaxed).is_err() {
                cx.fetch_min(CURSOR, self.capacity, Order::Relaxed);
            }
        }
        start
    }
}

// SAFETY: each add on the cursor gives its lanes a range of their own, checked against the
// capacity, and the cursor only ever moves back over ranges that were refused.
unsafe impl Creation for Bump {
    type Memory = Pool;
    type Geometry = Arena;
    const NAME: &'static str = "Bump";
    const FINGERPRINT: Fingerprint = Fingerprint::of(Self::NAME);
    const LEAVES_DATA_ALONE: bool = true;

    fn plan(budget: Budget) -> Plan<Arena> {
        let quantum = budget.alignment() as u64;
        budget.largest(MOST_BYTES / quantum, |quanta| {
            Arena { capacity: quanta * quantum, quantum }.plan()
        })
    }

    #[inline(always)]
    unsafe fn allocate(cx: impl Context, arena: &Arena, layout: Layout) -> Option<NonNull<u8>> {
        let extent = arena.extent(layout);
        if extent > arena.capacity {
            return None;
        }
        let lanes = cx.lanes();
        let group = cx.peers(lanes, extent as u32) & cx.peers(lanes, (extent >> 32) as u32);
        let leads = cx.lane() == group.leader();
        let first = if leads { arena.advance(cx, extent, group.count()) } else { 0 };
        let first = cx.shuffle_word(lanes, first, group.leader());
        let start = first + extent * u64::from(group.rank(cx.lane()));
        if start + extent > arena.capacity {
            return None;
        }
        let unaligned = cx.data().wrapping_add(start as usize);
        let padding = unaligned.addr().wrapping_neg() & (layout.align() - 1);
        NonNull::new(unaligned.wrapping_add(padding))
    }

    #[inline(always)]
    unsafe fn free(_: impl Context, _: &Arena, _: NonNull<u8>) {}
}

impl Available for Bump {
    fn available(metadata: Snapshot<'_>, arena: &Arena, layout: Layout) -> u64 {
        (arena.capacity - arena.used(metadata)) / arena.extent(layout)
    }
}

impl HighWater for Bump {
    fn high_water_mark(metadata: Snapshot<'_>, arena: &Arena) -> usize {
        arena.used(metadata) as usize
    }
}

impl Sizing for Bump {
    fn required_bytes(
        budget: Budget,
        mut blocks: impl Iterator<Item = (Layout, u64)> + Clone,
    ) -> Option<usize> {
        let empty = Arena { capacity: 0, quantum: budget.alignment() as u64 };
        let capacity = blocks.try_fold(0, |sum, (layout, count)| {
            empty.extent(layout).checked_mul(count)?.checked_add(sum)
        })?;
        (capacity <= MOST_BYTES).then(|| Arena { capacity, ..empty }.plan().footprint().total_bytes)
    }
}

impl Survey for Bump {
    fn survey(
        metadata: Snapshot<'_>,
        arena: &Arena,
        mut visit: impl FnMut(Range<usize>, Contents),
    ) {
        let used = arena.used(metadata) as usize;
        visit(0..used, Contents::Taken);
        visit(used..arena.capacity as usize, Contents::Free);
    }
}

// SAFETY: every block lies below the cursor, which an idle heap keeps within its capacity.
unsafe impl Growth for Bump {
    fn growth_step(planned: &Arena) -> usize {
        planned.quantum as usize
    }

    fn limited(planned: &Arena, bytes: usize) -> Arena {
        Arena { capacity: planned.capacity.min(bytes as u64), ..*planned }
    }
}
