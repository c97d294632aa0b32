use core::alloc::Layout;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::forward::forward_creation;
use super::sealed::Injecting;
use crate::platform::{Context, Order};
use crate::policy::{Budget, Creation, Fingerprint, Plan};

/// Refuses the requests that `Allocator::inject` names, for testing out-of-memory paths.
///
/// Until then, and after a reset, it passes all of them on to the policy `C`. `available` does not
/// allow for injected refusals.
#[derive(Debug)]
pub struct Failing<C>(PhantomData<fn() -> C>);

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

impl<C> Failing<C> {
    pub(super) const WORDS: u32 = 32;
}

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

// SAFETY: the blocks are those of `C`, which gets the words after the rule.
unsafe impl<C: Creation> Creation for Failing<C> {
    const NAME: &'static str = "Failing";
    forward_creation!();

    #[inline(always)]
    #[track_caller]
    unsafe fn allocate(
        cx: impl Context,
        geometry: &C::Geometry,
        layout: Layout,
    ) -> Option<NonNull<u8>> {
        if refuses(cx, layout) {
            return None;
        }
        // SAFETY: the caller's promise.
        unsafe { C::allocate(cx.skip(Self::WORDS), geometry, layout) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn free(cx: impl Context, geometry: &C::Geometry, block: NonNull<u8>) {
        // SAFETY: the caller's promise.
        unsafe { C::free(cx.skip(Self::WORDS), geometry, block) }
    }
}

impl<C: Creation> Injecting for Failing<C> {
    const RULE_WORD: u32 = KIND;
}
