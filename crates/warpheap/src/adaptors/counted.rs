use core::alloc::Layout;
use core::ptr::NonNull;

use super::adapted::{Adapted, Adaptor, Inner};
use crate::platform::{Context, Order};
use crate::policy::Creation;

/// Counts the calls that reach the policy `C`, for `Allocator::counts`.
pub type Counted<C> = Adapted<Counter, C>;

/// The adaptor behind [`Counted`].
#[derive(Debug)]
pub enum Counter {}

/// What a heap has been asked since it was created or reset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Counts {
    /// Requests granted. A reallocation counts only if it needs a new block.
    pub allocations: u64,
    /// Blocks freed.
    pub frees: u64,
    /// Requests refused, apart from sizes too large for a `Layout`.
    pub refusals: u64,
    /// The size of the latest of those.
    pub last_refused_size: Option<usize>,
}

/// Processors count in cache lines of their own, since one shared word would be the bottleneck.
const STRIPES: u32 = 32;
const STRIPE_WORDS: u32 = 16;
const ALLOCATIONS: u32 = 0;
const FREES: u32 = 1;
const REFUSALS: u32 = 2;
/// In the first stripe only.
const LAST_REFUSED_SIZE: u32 = 3;

/// Counts an event for each lane present, and returns whether this lane did so for the others.
#[inline(always)]
#[track_caller]
fn count(cx: impl Context, event: u32) -> bool {
    let group = cx.peers(cx.lanes(), event);
    let leads = group.is_led_by(cx.lane());
    if leads {
        let word = cx.locality() % STRIPES * STRIPE_WORDS + event;
        cx.fetch_add(word, group.count().into(), Order::Relaxed);
    }
    leads
}

// SAFETY: it names only the counters, and passes each call on.
unsafe impl<C: Creation> Adaptor<C> for Counter {
    const NAME: &'static str = "Counted";
    const WORDS: u32 = STRIPES * STRIPE_WORDS;

    #[inline(always)]
    #[track_caller]
    fn allocate(
        own: impl Context,
        inner: Inner<'_, C, impl Context>,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        let block = inner.allocate(layout);
        if count(own, if block.is_some() { ALLOCATIONS } else { REFUSALS }) && block.is_none() {
            own.store(LAST_REFUSED_SIZE, layout.size() as u64, Order::Relaxed);
        }
        block
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn free(own: impl Context, inner: Inner<'_, C, impl Context>, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { inner.free(block) };
        count(own, FREES);
    }
}

#[cfg(feature = "std")]
impl Counts {
    pub(crate) fn read(metadata: crate::platform::Snapshot<'_>) -> Self {
        let total =
            |event| (0..STRIPES).map(|stripe| metadata.word(stripe * STRIPE_WORDS + event)).sum();
        let refusals = total(REFUSALS);
        let last_refused_size = (refusals > 0).then(|| metadata.word(LAST_REFUSED_SIZE) as usize);
        Self { allocations: total(ALLOCATIONS), frees: total(FREES), refusals, last_refused_size }
    }
}
