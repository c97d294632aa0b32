use core::alloc::Layout;

use warpheap_common_kernels::hash;

/// The layout of each numbered request: a size from one of some ranges, chosen by the number.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Requests {
    ranges: [[u64; 2]; 5],
    range_count: u64,
    /// Unless zero, sizes spread over this many doublings of the first range's least.
    doublings: u64,
    align: u64,
}

impl Requests {
    /// Always this size.
    pub fn of(size: usize) -> Self {
        Self::among(&[size])
    }

    /// Any of up to five sizes.
    pub fn among(sizes: &[usize]) -> Self {
        let mut ranges = [[0; 2]; 5];
        ranges.iter_mut().zip(sizes).for_each(|(range, &size)| *range = [size as u64; 2]);
        Self { ranges, range_count: sizes.len() as u64, doublings: 0, align: 1 }
    }

    /// Any size from `least` to `most`.
    pub fn between(least: usize, most: usize) -> Self {
        Self { range_count: 0, ..Self::of(0) }.or_between(least, most)
    }

    /// Sizes from `least` up to `most`, as likely in any doubling as in another.
    pub fn doublings(least: usize, most: usize) -> Self {
        Self { doublings: (most / least).ilog2().into(), ..Self::of(least) }
    }

    /// Adds a range of sizes, as likely as each of the others.
    pub fn or_between(mut self, least: usize, most: usize) -> Self {
        self.ranges[self.range_count as usize] = [least as u64, most as u64];
        Self { range_count: self.range_count + 1, ..self }
    }

    /// Asks for this alignment with each.
    pub fn aligned(self, align: usize) -> Self {
        Self { align: align as u64, ..self }
    }

    /// The size of a request. Consecutive numbers go through a single range in order.
    #[inline]
    pub fn size(&self, number: u32) -> usize {
        let [least, most] = self.ranges[(hash(number) % self.range_count as u32) as usize];
        if let Some(doubling) = hash(number).checked_rem(self.doublings as u32) {
            let least = (least as u32) << doubling;
            return (least + hash(hash(number)) % least) as usize;
        }
        least as usize + (number % ((most - least) as u32 + 1)) as usize
    }

    /// The layout of a request, unless its size is too large to have one.
    #[inline]
    pub fn layout(&self, number: u32) -> Option<Layout> {
        layout_of(self.size(number), self.align as usize)
    }
}

/// `Layout::from_size_align`, without the 64-bit bit count that Rust-CUDA gets wrong.
#[inline]
pub fn layout_of(size: usize, align: usize) -> Option<Layout> {
    let is_valid = align != 0 && align & (align - 1) == 0 && size <= (1 << 63) - align;
    // SAFETY: the alignment is a power of two, and the size rounded up to it fits an `isize`.
    is_valid.then(|| unsafe { Layout::from_size_align_unchecked(size, align) })
}
