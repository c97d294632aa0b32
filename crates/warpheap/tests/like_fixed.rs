//! Generated programs run on an elastic heap, and on a fixed heap of its limit.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use fastrand::Rng;
use warpheap::{Allocator, HostPool, Scatter};

const MIB: usize = 1 << 20;
/// The heaps here have no larger pages.
const PAGE: usize = 64 << 10;
/// Each of a heap's three stretches of memory may end in a piece of 2 MiB that it does not fill.
const ROUNDING: usize = 6 * MIB;

/// Blocks are named by the number of their request.
#[derive(Clone, Copy, Debug)]
enum Step {
    Allocate(Layout),
    Resize(usize, usize),
    Free(usize),
    Trim,
    Reset,
}

struct Run {
    allocator: Allocator<Scatter, HostPool>,
    blocks: Vec<Option<(NonNull<u8>, Layout)>>,
}

impl Run {
    /// Returns the layout that was refused, if any.
    fn take(&mut self, step: Step) -> Option<Layout> {
        let heap = self.allocator.heap();
        // SAFETY: the blocks are live, and have these layouts.
        unsafe {
            match step {
                Step::Allocate(layout) => {
                    let block = heap.allocate(layout).ok();
                    block.inspect(|block| block.add(layout.size() - 1).write(1));
                    self.blocks.push(block.map(|block| (block, layout)));
                    return block.is_none().then_some(layout);
                }
                Step::Resize(index, size) => {
                    let (block, old) = self.blocks[index]?;
                    let new = Layout::from_size_align(size, old.align()).unwrap();
                    let Ok(block) = heap.reallocate(block, old, size) else { return Some(new) };
                    block.add(size - 1).write(1);
                    self.blocks[index] = Some((block, new));
                }
                Step::Free(index) => heap.free(self.blocks[index].take()?.0),
                Step::Trim => _ = self.allocator.trim().unwrap(),
                Step::Reset => {
                    self.allocator.reset().unwrap();
                    self.blocks.fill(None);
                }
            }
        }
        None
    }

    fn held(&self) -> usize {
        self.allocator.configuration().heap_bytes()
    }

    /// Where the blocks lie in the data area, in order.
    fn offsets(&self) -> Vec<Range<usize>> {
        let base = self.allocator.address_range().start;
        let mut offsets = Vec::from_iter(self.blocks.iter().flatten().map(|(block, layout)| {
            let start = block.addr().get() - base;
            start..start + layout.pad_to_align().size()
        }));
        offsets.sort_by_key(|block| block.start);
        offsets
    }

    /// The longest stretch of empty pages in the first `capacity` bytes.
    fn longest_gap(&self, capacity: usize) -> usize {
        let (mut longest, mut taken_until) = (0, 0);
        for block in self.offsets().into_iter().chain(std::iter::once(capacity..capacity)) {
            let free_until = block.start.min(capacity) / PAGE * PAGE;
            longest = longest.max(free_until.saturating_sub(taken_until));
            taken_until = block.end.next_multiple_of(PAGE);
        }
        longest
    }
}

fn heaps(random: &mut Rng) -> (usize, [Run; 2]) {
    let most = 2 << random.u32(15..27);
    let limit = random.usize(most / 2..most);
    let fixed = Allocator::new(HostPool::default(), limit).unwrap();
    let elastic = Allocator::elastic_up_to(HostPool::default(), limit).unwrap();
    (limit, [fixed, elastic].map(|allocator| Run { allocator, blocks: Vec::new() }))
}

fn size_in(random: &mut Rng, sizes: &Range<usize>) -> usize {
    (sizes.start as f64 * (sizes.end as f64 / sizes.start as f64).powf(random.f64())) as usize
}

fn call(random: &mut Rng, run: &Run, sizes: &Range<usize>, most_align: u32) -> Step {
    let live = Vec::from_iter((0..run.blocks.len()).filter(|index| run.blocks[*index].is_some()));
    let (size, block) = (size_in(random, sizes), random.choice(live));
    match (random.u32(..10), block) {
        (0..4, Some(block)) => Step::Free(block),
        (4, Some(block)) => Step::Resize(block, size),
        (5, _) => {
            Step::Allocate(Layout::from_size_align(size, 1 << random.u32(..=most_align)).unwrap())
        }
        _ => Step::Allocate(Layout::from_size_align(size, 1).unwrap()),
    }
}

/// A program ends once the two have chosen different gaps. With slots they would do that at once.
#[test]
fn with_its_blocks_in_the_same_places_it_serves_what_the_fixed_heap_does() {
    let mut refusals = 0;
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let (limit, [mut fixed, mut elastic]) = heaps(random);
        let sizes = (limit / 200).max(PAGE / 4 + 1)..limit;
        for number in 0..200 {
            let step = call(random, &fixed, &sizes, 4);
            let refused = fixed.take(step);
            assert_eq!(elastic.take(step), refused, "{step:?}, step {number} of seed {seed}");
            refusals += usize::from(refused.is_some());
            if fixed.offsets() != elastic.offsets() {
                break;
            }
        }
    }

    assert!(refusals > 1000, "{refusals}");
}

#[test]
fn a_refusal_means_that_no_gap_within_the_limit_fits_and_takes_nothing() {
    let (mut refusals, mut beyond) = (0, 0);
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let (limit, [fixed, mut elastic]) = heaps(random);
        let (capacity, sizes) = (fixed.allocator.address_range().len(), limit / 5000 + 1..limit);
        // Memory that has served a block there stays until a trim, and counts against the limit.
        let mut has_been_beyond = false;
        for number in 0..400 {
            let step = match random.u32(..100) {
                0 => Step::Reset,
                1..12 => Step::Trim,
                _ => call(random, &elastic, &sizes, (limit / 16).ilog2()),
            };
            let (before, place) =
                (elastic.held(), format!("{step:?}, step {number} of seed {seed}"));
            if let Some(layout) = elastic.take(step) {
                let (gap, needed) =
                    (elastic.longest_gap(capacity), layout.size() + 2 * layout.align());
                assert!(has_been_beyond || gap < needed, "{place} beside {gap} free bytes");
                assert!(elastic.held() <= before, "{place} took memory");
                refusals += 1;
            }
            assert!(elastic.held() <= limit + ROUNDING, "{} bytes after {place}", elastic.held());
            let is_beyond = elastic.offsets().last().is_some_and(|last| last.end > capacity);
            has_been_beyond = is_beyond || has_been_beyond && !matches!(step, Step::Trim);
            beyond += usize::from(is_beyond);
        }
        let live = elastic.blocks.iter().flatten().count() as u64;
        assert_eq!(elastic.allocator.audit().unwrap().blocks(), live);
    }
    assert!(refusals > 1000 && beyond > 1000, "{refusals}, {beyond}");
}
