use core::alloc::Layout;
use core::ptr::NonNull;

use super::adapted::{Adapted, Adaptor, Inner};
use crate::platform::{Context, Order};
use crate::policy::Creation;

/// Refuses the requests that `Allocator::inject` names, for testing out-of-memory paths.
///
/// Until then, and after a reset, it passes all of them on to the policy `C`. `available` does not
/// allow for injected refusals.
pub type Failing<C> = Adapted<Injector, C>;

/// The adaptor behind [`Failing`].
#[derive(Debug)]
pub enum Injector {}

/// Which requests to refuse. They are numbered in the order they arrive, from when this is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// None.
    Never,
    /// All but the first so many.
    After(u64),
    /// The last of every so many; none if that is zero.
    Every(u64),
    /// Those for more than so many bytes.
    LargerThan(usize),
}

const KIND: u32 = 0;
const PARAMETER: u32 = 1;
const ARRIVALS: u32 = 2;

const AFTER: u64 = 1;
const EVERY: u64 = 2;
const LARGER_THAN: u64 = 3;

#[cfg(feature = "std")]
impl Failure {
    /// The adaptor's first words under this rule.
    pub(crate) fn to_words(self) -> [u64; 3] {
        match self {
            Self::Never => [0; 3],
            Self::After(count) => [AFTER, count, 0],
            Self::Every(period) => [EVERY, period, 0],
            Self::LargerThan(size) => [LARGER_THAN, size as u64, 0],
        }
    }
}

#[inline(always)]
fn refuses(cx: impl Context, layout: Layout) -> bool {
    let (kind, parameter) = (cx.load(KIND, Order::Relaxed), cx.load(PARAMETER, Order::Relaxed));
    let arrive = || cx.fetch_add(ARRIVALS, 1, Order::Relaxed) + 1;
    match kind {
        AFTER => arrive() > parameter,
        EVERY => arrive().is_multiple_of(parameter),
        LARGER_THAN => layout.size() as u64 > parameter,
        _ => false,
    }
}

// SAFETY: it names only the rule's words, and its blocks are the inner policy's.
unsafe impl<C: Creation> Adaptor<C> for Injector {
    const NAME: &'static str = "Failing";
    const WORDS: u32 = ARRIVALS + 1;

    #[inline(always)]
    #[track_caller]
    fn allocate(
        own: impl Context,
        inner: Inner<'_, C, impl Context>,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        if refuses(own, layout) { None } else { inner.allocate(layout) }
    }
}
