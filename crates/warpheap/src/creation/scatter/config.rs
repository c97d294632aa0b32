use crate::policy::Fingerprint;

/// Compile-time settings of [`Scatter`](super::Scatter). Kernel and host must use the same ones.
///
/// ```
/// use warpheap::{Allocator, HostPool, Scatter, ScatterConfig};
///
/// struct Frames;
/// impl ScatterConfig for Frames {
///     const EXACT_SIZES: &'static [usize] = &[1040, 7952];
/// }
/// let allocator = Allocator::<Scatter<Frames>, _>::new(HostPool::default(), 64 << 20)?;
/// # Ok::<(), warpheap::Error>(())
/// ```
///
/// A setting outside its range stops the build.
pub trait ScatterConfig: 'static {
    /// The page size: a power of two from 256 bytes to 1 MiB. By default it follows the heap's size.
    const PAGE_BYTES: Option<usize> = None;

    /// Block sizes that get slots of exactly their size: at most 32 multiples of 16, ascending.
    ///
    /// In a slab, other sizes are rounded up by a thirty-second at most, or by up to a quarter where
    /// a page has few slots. On a crowded heap any size may borrow a slot that is half as large
    /// again. A size of more than a quarter page has no effect.
    const EXACT_SIZES: &'static [usize] = &[];
}

/// The settings that [`Scatter`](super::Scatter) has unless given others.
#[derive(Debug)]
pub enum DefaultConfig {}

impl ScatterConfig for DefaultConfig {}

pub(super) const LARGEST_PAGE_SHIFT: u32 = 20;

/// Checks the settings too, since every use of a policy evaluates its fingerprint.
pub(super) const fn fingerprint<Config: ScatterConfig>(name: &str) -> Fingerprint {
    let mut hash = Fingerprint::of(name);
    if let Some(bytes) = Config::PAGE_BYTES {
        assert!(
            bytes.is_power_of_two() && bytes >= 256 && bytes <= 1 << LARGEST_PAGE_SHIFT,
            "PAGE_BYTES must be a power of two from 256 to 1048576"
        );
        hash = hash.with(bytes as u64 + 1);
    }
    assert!(Config::EXACT_SIZES.len() <= 32, "EXACT_SIZES may list at most 32 sizes");
    let (mut previous, mut rest) = (0, Config::EXACT_SIZES);
    while let [size, tail @ ..] = rest {
        assert!(
            *size > previous && size.is_multiple_of(16),
            "EXACT_SIZES must be ascending multiples of 16"
        );
        hash = hash.with(*size as u64);
        (previous, rest) = (*size, tail);
    }
    hash
}
