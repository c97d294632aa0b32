//! The tally of refusals: the last words before the metadata, which a reset leaves alone.

use super::header::TALLY_WORDS;
use super::{AllocError, Heap};
use crate::platform::sealed::Sealed;
use crate::platform::{Context, Native, Order, Update};
use crate::policy::{Alignment, Creation};

pub const COUNT: u32 = 0;
pub const LARGEST: u32 = 1;

impl<C: Creation, A: Alignment> Heap<'_, C, A> {
    /// Each public call passes its outcome through here once.
    #[inline(always)]
    pub(super) fn tallied<T>(&self, outcome: Result<T, AllocError>) -> Result<T, AllocError> {
        if let Err(refusal) = outcome {
            core::hint::cold_path();
            tally(self.cx, refusal.size());
        }
        outcome
    }
}

#[inline(never)]
fn tally(cx: Native<'_>, size: usize) {
    // SAFETY: the header leaves these words free.
    let cx = unsafe { cx.words_before(TALLY_WORDS) };
    // A full heap refuses whole grids, which would queue at these words lane by lane.
    let group = cx.peers(cx.lanes(), 0);
    if group.is_led_by(cx.lane()) {
        cx.send(COUNT, Update::Add, group.count().into());
    }
    let size = size.min(isize::MAX as usize) as u64;
    if size > cx.load(LARGEST, Order::Relaxed) {
        cx.send(LARGEST, Update::SignedMax, size);
    }
}
