//! A heap under test, and the checks that every test makes.

use std::alloc::Layout;
use std::ops::Range;

use warpheap::policy::{Audit, Available, Pool, Survey};
use warpheap::reserve::{Region, Request, Reserve};
use warpheap::{Allocator, Error, Scatter};
use warpheap_launch::{Buffer, Grid, Kernel, Machine};
use warpheap_test_kernels::{Churn, Drain, Fill, Requests, Tally, Variant, Wave};

use crate::{MIB, Rig};

/// Sets the start of each region to 0xFF, as a previous user might have left it.
#[derive(Clone, Debug, Default)]
pub struct Dirty<R>(R);

// SAFETY: the region has at least the size requested.
unsafe impl<R: Reserve> Reserve for Dirty<R> {
    type Memory = R::Memory;
    type Region = R::Region;
    const NAME: &'static str = R::NAME;

    fn reserve(&self, request: Request) -> Result<R::Region, Error> {
        let mut region = self.0.reserve(request)?;
        // SAFETY: within the region, which is new.
        unsafe { region.write(0, &vec![0xFF; request.region_bytes().min(16 * MIB)]) }?;
        Ok(region)
    }
}

/// A heap in dirty memory, and a machine to run kernels on it.
pub struct Fixture<
    R: Rig,
    C: Variant<Memory = Pool> = Scatter,
    P: Reserve<Memory = Pool> = Dirty<<R as Rig>::Reserve>,
> {
    /// The heap.
    pub allocator: Allocator<C, P>,
    /// The machine.
    pub machine: R::Machine,
}

/// The blocks of a wave of requests.
pub struct Blocks<M: Machine> {
    /// The kernels' argument.
    pub wave: Wave,
    addresses: M::Buffer<usize>,
    tally: M::Buffer<Tally>,
}

/// A layout with the heap's alignment.
pub fn layout(size: usize) -> Layout {
    Layout::from_size_align(size, 1).unwrap()
}

impl<M: Machine> Blocks<M> {
    /// Requests that have yet to be made.
    pub fn new(machine: &M, count: u64, requests: Requests) -> Self {
        let (addresses, tally) =
            (machine.zeroed(count as usize).unwrap(), machine.zeroed(1).unwrap());
        let count = count.try_into().unwrap();
        let wave = Wave { addresses: addresses.pointer(), tally: tally.pointer(), requests, count };
        Self { wave, addresses, tally }
    }

    /// What has happened so far. No block may have been damaged.
    pub fn tally(&self) -> Tally {
        let tally = self.tally.download().unwrap()[0];
        assert_eq!(tally.damaged, 0, "blocks held foreign values: {tally:?}");
        tally
    }

    /// What each request got, or zero.
    pub fn addresses(&self) -> Vec<usize> {
        self.addresses.download().unwrap()
    }

    /// The live blocks in address order, which must be aligned and disjoint.
    pub fn extents(&self) -> Vec<Range<usize>> {
        let live = (0..).zip(self.addresses()).filter(|(_, start)| *start != 0);
        let extent = |(number, start): (u32, usize)| {
            let layout = self.wave.requests.layout(number).unwrap();
            assert!(start.is_multiple_of(layout.align().max(16)), "{layout:?} is at {start:#x}");
            start..start + layout.size().max(1)
        };
        let mut extents: Vec<_> = live.map(extent).collect();
        extents.sort_unstable_by_key(|extent| extent.start);
        let overlap = extents.windows(2).find(|pair| pair[0].end > pair[1].start);
        assert_eq!(overlap, None, "two blocks overlap");
        extents
    }
}

impl<R: Rig, C: Variant<Memory = Pool>> Fixture<R, C> {
    /// A heap of `bytes` bytes, whose blocks must lie within that many of its base.
    pub fn new(bytes: usize) -> Self {
        let allocator = Allocator::new(Dirty::default(), bytes).unwrap();
        let (base, pool) = (allocator.handle().to_bits() as usize, allocator.address_range());
        assert!(pool.is_empty() || (base < pool.start && pool.end <= base + bytes));
        Self::on(allocator)
    }
}

impl<R: Rig, C: Variant<Memory = Pool>, P: Reserve<Memory = Pool>> Fixture<R, C, P> {
    /// A heap in other memory that the rig's kernels can reach.
    pub fn on(allocator: Allocator<C, P>) -> Self {
        Self { allocator, machine: R::machine(C::VARIANT) }
    }

    /// Starts a kernel, whose buffers must outlive it.
    pub fn launch(&self, grid: Grid, kernel: impl Kernel) {
        // SAFETY: a rig's kernels can reach its reserve, and tests pass only the rig's buffers.
        unsafe { self.machine.launch(self.allocator.handle(), grid, kernel) }.unwrap();
    }

    /// Makes `count` requests at once, and checks the blocks.
    pub fn fill(&self, count: u64, requests: Requests) -> Blocks<R::Machine> {
        let blocks = Blocks::new(&self.machine, count, requests);
        self.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
        self.check(&blocks);
        blocks
    }

    /// Checks that the blocks lie apart and in the heap, and returns how many are live.
    pub fn check(&self, blocks: &Blocks<R::Machine>) -> u64 {
        let (extents, pool, tally) =
            (blocks.extents(), self.allocator.address_range(), blocks.tally());
        let stray = extents.iter().find(|block| block.start < pool.start || block.end > pool.end);
        assert_eq!(stray, None, "a block lies outside {pool:?}");
        assert_eq!(extents.len() as u64, tally.granted - tally.freed);
        extents.len() as u64
    }

    /// Checks the tag of the block of every `every`-th request, and frees it.
    pub fn drain(&self, blocks: &Blocks<R::Machine>, every: u32) -> Tally {
        self.launch(
            Grid::of(blocks.wave.count),
            Drain { wave: blocks.wave, every, inverted: false },
        );
        blocks.tally()
    }

    /// Checks and frees the blocks that [`drain`](Self::drain) would leave.
    pub fn drain_all_but(&self, blocks: &Blocks<R::Machine>, every: u32) -> Tally {
        self.launch(
            Grid::of(blocks.wave.count),
            Drain { wave: blocks.wave, every, inverted: true },
        );
        blocks.tally()
    }

    /// Runs [`Churn`] and empties its lockers. See [`Churner::finish`] for the checks.
    #[track_caller]
    pub fn churn(
        &self,
        threads: u32,
        rounds: u32,
        locker_count: u32,
        requests: Requests,
        allowed_refusals: u64,
    ) -> Tally {
        let mut churner = Churner::new(&self.machine, locker_count, requests);
        self.launch(Grid::of(threads), churner.rounds(rounds));
        self.launch(Grid::of(locker_count), churner.rounds(0));
        churner.finish(allowed_refusals)
    }
}

impl<R: Rig, C: Variant<Memory = Pool> + Available, P: Reserve<Memory = Pool>> Fixture<R, C, P> {
    /// How many blocks of a size the heap says that it has room for.
    pub fn available(&self, size: usize) -> u64 {
        self.allocator.available(layout(size)).unwrap()
    }

    /// Makes as many requests at once as are counted, until none is. All must succeed, and no more.
    ///
    /// The first count may be cautious by the manual's margin: half, and what lies beside counted slots.
    pub fn fill_up(&self, size: usize) -> Blocks<R::Machine> {
        let mut room = self.available(size);
        let most = if C::IS_CAUTIOUS { 2 * room + room / 4 } else { room };
        let mut blocks = Blocks::new(&self.machine, most, Requests::of(size));
        blocks.wave.count = 0;
        while room > 0 {
            let counted = u64::from(blocks.wave.count) + room;
            assert!(counted <= most, "{counted} blocks of size {size} are too far above the count");
            blocks.wave.count = counted as u32;
            self.launch(Grid::of(blocks.wave.count), Fill(blocks.wave));
            assert_eq!(self.check(&blocks), counted, "of size {size} in {:?}", self.allocator);
            room = self.available(size);
        }
        assert_eq!(self.fill(1, Requests::of(size)).tally().refused, 1, "of size {size}");
        blocks
    }
}

impl<R: Rig, C: Variant<Memory = Pool> + Available + Audit + Survey, P: Reserve<Memory = Pool>>
    Fixture<R, C, P>
{
    /// Audits the heap, frees the blocks, and checks that it is then as good as new.
    pub fn finish<const N: usize>(&self, waves: [Blocks<R::Machine>; N]) {
        let live: u64 = waves.iter().map(|blocks| self.check(blocks)).sum();
        assert_eq!(self.allocator.audit().unwrap().blocks(), live);
        waves.iter().for_each(|blocks| _ = self.drain(blocks, 1));
        assert_eq!(self.allocator.audit().unwrap().blocks(), 0);
        let whole = self.allocator.report().unwrap().capacity;
        assert_eq!(self.available(16), whole as u64 / 16);
    }
}

/// The buffers of some launches of [`Churn`].
pub struct Churner<M: Machine> {
    kernel: Churn,
    tally: M::Buffer<Tally>,
    _lockers: M::Buffer<u64>,
}

impl<M: Machine> Churner<M> {
    /// Empty lockers.
    pub fn new(machine: &M, locker_count: u32, requests: Requests) -> Self {
        let (lockers, tally) =
            (machine.zeroed(locker_count as usize).unwrap(), machine.zeroed(1).unwrap());
        let kernel = Churn {
            tally: tally.pointer(),
            requests,
            lockers: lockers.pointer(),
            locker_count,
            rounds: 0,
            seed: 0,
        };
        Self { kernel, tally, _lockers: lockers }
    }

    /// The next launch.
    pub fn rounds(&mut self, rounds: u32) -> Churn {
        self.kernel.seed += 1;
        Churn { rounds, ..self.kernel }
    }

    /// What has happened so far.
    pub fn tally(&self) -> Tally {
        self.tally.download().unwrap()[0]
    }

    /// Checks that blocks were granted, that all came back intact, and how many were refused.
    #[track_caller]
    pub fn finish(self, allowed_refusals: u64) -> Tally {
        let tally = self.tally();
        assert!(
            tally.granted > 0 && tally.freed == tally.granted && tally.damaged == 0,
            "{tally:?}"
        );
        assert!(tally.refused <= allowed_refusals, "over {allowed_refusals} refusals: {tally:?}");
        tally
    }
}

#[cfg(feature = "cuda")]
impl crate::OnGpu {
    /// Runs a test [`within`](crate::within) a time, with the primary context current.
    pub fn with_context(seconds: u64, test: impl FnOnce()) {
        crate::within(seconds, || {
            let _context = cust::quick_init().unwrap();
            // Loads the kernels and raises the stack limit, which would look like a leak or a wait.
            Fixture::<Self>::new(MIB).fill_up(64);
            test();
        });
    }
}
