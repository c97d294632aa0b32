//! Random calls on random heaps, for the races that nobody has thought of.

use fastrand::Rng;

use super::PAGE;
use super::idle::Idle;
use super::race::Call::{Free, FreeIt, Resize, Try};

/// Slots with and without bytes left over, and extents of up to two pages.
pub const SIZES: [usize; 13] =
    [48, 64, 112, 160, 192, 224, 256, 304, 400, 720, PAGE, 1200, 2 * PAGE];

impl Idle {
    /// A few pages with holes between their blocks, half of which have the `common` size.
    pub fn aged(rng: &mut Rng, common: usize) -> Self {
        let mut heap = Self::new(rng.u32(1..6));
        for _ in 0..rng.u32(..20) {
            heap.try_allocate(if rng.bool() { common } else { rng.choice(SIZES).unwrap() });
        }
        heap.live.clone().into_iter().filter(|_| rng.u8(..3) == 0).for_each(|it| heap.free(it));
        heap
    }
}

#[test]
fn random_calls_leave_a_sound_heap() {
    let v = |n: &str, d| std::env::var(n).map_or(d, |it| it.parse().unwrap());
    for seed in v("FROM", 0)..v("N", 60) {
        std::println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let common = rng.choice(SIZES).unwrap();
        let mut heap = Idle::aged(&mut rng, common);
        let mut blocks = heap.live.clone();
        rng.shuffle(&mut blocks);
        // If it is refused, it leaves bounds.
        heap.try_allocate(rng.choice(SIZES).unwrap());
        let mut calls = || {
            let size = if rng.bool() { common } else { rng.choice(SIZES).unwrap() };
            match (rng.u8(..4), blocks.pop()) {
                (0, Some(block)) => [Free(block), Try(size)],
                (1, Some(block)) => [Resize(block, size), FreeIt],
                (2, _) => [Try(common), Try(size)],
                _ => [Try(size), FreeIt],
            }
        };
        heap.race(1, &[&calls(), &calls()]);
    }
}
