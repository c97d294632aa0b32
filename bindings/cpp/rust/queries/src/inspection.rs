//! Opens an idle heap for a question.

use core::ptr::NonNull;

use warpheap::adaptors::Checking;
use warpheap::platform::Snapshot;
use warpheap::policy::{Available, Contents, HighWater, Sizing, Survey, Usage};
use warpheap::{Checked, Elastic, Handle, Scatter};

/// Why a question has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The memory holds no heap.
    NotSetUp = 1,
    /// The heap, the question and the kernels do not all have the same policy and version.
    Mismatch = 2,
    /// No heap can hold these blocks.
    Unservable = 3,
    /// The question is for a checked heap.
    NotChecked = 4,
}

/// The policies that the header offers.
pub trait Policy: Available + Elastic + HighWater + Sizing {
    /// What the program has allocated and not freed.
    fn live(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Usage;
}

impl Policy for Scatter {
    fn live(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Usage {
        let mut live = Usage::default();
        Self::survey(metadata, geometry, |stretch, contents| match contents {
            Contents::Slab { slot_bytes, used, .. } => live.record(used, slot_bytes as u64),
            Contents::Block => live.record(1, stretch.len() as u64),
            _ => {}
        });
        live
    }
}

impl Policy for Checked<Scatter> {
    fn live(metadata: Snapshot<'_>, geometry: &Self::Geometry) -> Usage {
        fn of<C: Checking>(metadata: Snapshot<'_>, geometry: &C::Geometry) -> Usage {
            let mut live = Usage::default();
            C::live_blocks(metadata, geometry, &mut |block| live.record(1, block.len() as u64));
            live
        }
        of::<Self>(metadata, geometry)
    }
}

/// # Safety
///
/// `memory` is null, or has at least `WARPHEAP_MIN_BYTES` bytes that nothing else is using.
pub unsafe fn inspect<C: Policy, T>(
    memory: *mut u8,
    ask: impl FnOnce(Snapshot<'_>, &C::Geometry, [u64; 3]) -> T,
) -> Result<T, Failure> {
    let memory = NonNull::new(memory).ok_or(Failure::NotSetUp)?;
    // SAFETY: the caller's promise.
    unsafe {
        let handle = Handle::<C>::placed_at(memory);
        if !handle.is_set_up() {
            return Err(Failure::NotSetUp);
        }
        handle.inspect(ask).ok_or(Failure::Mismatch)
    }
}
