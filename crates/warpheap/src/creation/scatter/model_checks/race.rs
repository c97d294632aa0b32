//! Runs lists of calls against each other under loom.
//!
//! A block is written when it is granted and before it is given up, and loom fails the check if two
//! writes to one place are not ordered. Every heap that a race can leave is then checked.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::vec::Vec;

use loom::cell::UnsafeCell;

use super::idle::{Block, Idle, Policy, UNIT, layout};
use crate::adaptors::scratch::{self, Lender, ThreadScratch};
use crate::creation::scatter::DefaultConfig;
use crate::creation::scatter::constants::FAN;
use crate::creation::scatter::elastic::supply;
use crate::creation::scatter::extents::claim;
use crate::creation::scatter::holes;
use crate::creation::scatter::layout::geometry::Geometry;
use crate::creation::scatter::sets::{self, Set};
use crate::creation::scatter::view::View;
use crate::platform::model::{Model, ModelMemory};
use crate::platform::sealed::Sealed;
use crate::policy::Creation;

#[derive(Clone, Copy)]
pub enum Call {
    /// Allocates so many bytes, and must not be refused.
    Need(usize),
    /// The same, but it may be.
    Try(usize),
    Free(Block),
    /// Resizes a block in place. Growing may be refused.
    Resize(Block, usize),
    /// Frees what the thread's previous call got, if anything.
    FreeIt,
    /// One step of a search, which keeps a race short enough for more preemptions.
    Watch(u32),
    /// Another: claims the bytes from one offset up to another, and gives them back if it gets them.
    Claim(u64, u64),
    /// Another: takes a page out of the bin for so many bytes.
    Unfile(u32, usize),
    /// Another: looks for an empty page, and so prunes that set.
    Prune,
    /// The same for the bin for so many bytes.
    PruneBin(usize),
    /// Plays an elastic heap's host, which has so many zones, until the other threads have ended.
    Serve(u32),
    /// Goes on with scratch that was borrowed before the race, or else borrows some.
    Borrow(Option<ThreadScratch>),
    /// Takes a block of one unit from that, if it has one.
    TakeLent,
    /// Frees what the thread's previous call got, into its scratch if that keeps it.
    KeepIt,
    Repay,
    /// [`Need`](Self::Need), which has all scratch given back if that is in its way.
    Insist(usize),
}

/// What happened in all the ways that a race can go. It shows that a check reaches its path.
#[derive(Default)]
pub struct Outcomes {
    /// Where the calls that ask for memory got it, thread by thread.
    grants: BTreeSet<Vec<Option<usize>>>,
    /// Each value that a metadata word was given, with the word.
    writes: BTreeSet<(u32, u64)>,
}

impl Outcomes {
    #[track_caller]
    pub fn include(&self, outcome: &[Option<usize>]) -> &Self {
        assert!(self.grants.contains(outcome), "{outcome:?} is not among {:?}", self.grants);
        self
    }

    #[track_caller]
    pub fn always_grant(&self, blocks: usize) -> &Self {
        let is_right = |outcome: &Vec<Option<usize>>| outcome.iter().flatten().count() == blocks;
        assert!(self.grants.iter().all(is_right), "{:?}", self.grants);
        self
    }

    /// Some way gives the word a value that has one of these bits.
    #[track_caller]
    pub fn set(&self, word: u32, bits: u64) -> &Self {
        let mut values = self.writes.range((word, 0)..(word + 1, 0));
        assert!(values.any(|(_, value)| value & bits != 0), "word {word} never has {bits:#x}");
        self
    }
}

/// The words that are not zero, and the live blocks.
type Ending = (Vec<(u32, u64)>, Vec<Block>);

impl Idle {
    pub fn race(&self, preemptions: usize, threads: &[&[Call]]) -> Outcomes {
        let results = Arc::new(Mutex::new((Outcomes::default(), BTreeSet::<Ending>::new())));
        let mut model = loom::model::Builder::new();
        model.preemption_bound = model.preemption_bound.or(Some(preemptions));
        // Only short races can afford more than one.
        let stale_loads = if preemptions < 3 { 1 } else { 3 };
        model.max_branches = 20_000;
        let threads: Vec<_> = threads.iter().map(|calls| calls.to_vec()).collect();
        let (start, sink) = (self.clone(), Arc::clone(&results));
        model.check(move || {
            let (grants, writes, ending) = run(&start, &threads, stale_loads);
            let (outcomes, endings) = &mut *sink.lock().unwrap();
            outcomes.grants.insert(grants);
            outcomes.writes.extend(writes);
            endings.insert(ending);
        });
        let (outcomes, endings) = core::mem::take(&mut *results.lock().unwrap());
        for (words, live) in endings {
            let mut heap = Self { live, ..self.clone() };
            heap.words.fill(0);
            words.into_iter().for_each(|(word, value)| heap.words[word as usize] = value);
            heap.check();
        }
        outcomes
    }
}

fn run(
    start: &Idle,
    threads: &[Vec<Call>],
    stale_loads: usize,
) -> (Vec<Option<usize>>, Vec<(u32, u64)>, Ending) {
    let heap = Arc::new(Racing {
        memory: ModelMemory::new(&start.words, stale_loads),
        geometry: start.geometry,
        payload: (0..start.geometry.end()).map(|_| UnsafeCell::new(())).collect(),
        live: Mutex::new(start.live.clone()),
        running: AtomicUsize::new(threads.len()),
    });
    let spawn = |(locality, calls): (u32, &Vec<Call>)| {
        let (heap, calls, crowd) = (Arc::clone(&heap), calls.clone(), start.crowd);
        let thread = move || heap.perform(heap.memory.context(locality, crowd), &calls);
        loom::thread::Builder::new().stack_size(1 << 15).spawn(thread).unwrap()
    };
    let threads: Vec<_> = (0..).zip(threads).map(spawn).collect();
    let got = threads.into_iter().flat_map(|thread| thread.join().unwrap());
    let outcome = got.map(|block| Some(block?.offset)).collect();
    let mut live = heap.live.lock().unwrap().clone();
    live.sort_unstable();
    (outcome, heap.memory.writes(), (heap.memory.settled(), live))
}

struct Racing {
    memory: ModelMemory,
    geometry: Geometry<DefaultConfig>,
    payload: Vec<UnsafeCell<()>>,
    /// Not loom's mutex, so that it orders nothing in the model.
    live: Mutex<Vec<Block>>,
    running: AtomicUsize,
}

// SAFETY: loom runs one thread at a time, and reports unordered accesses to the payload.
unsafe impl Sync for Racing {}

impl Racing {
    fn perform(&self, cx: Model<'_>, calls: &[Call]) -> Vec<Option<Block>> {
        let (view, mut got) = (View::new(cx, &self.geometry), Vec::new());
        // SAFETY: the memory was made for this geometry.
        let lender = unsafe { Lender::<Policy, _>::new(cx, &self.geometry) };
        let (mut own, mut has_loans) = (ThreadScratch::empty(), false);
        for &call in calls {
            match call {
                Call::Need(size) => {
                    let block = self.allocate(cx, size);
                    assert!(block.is_some(), "refused beside {:?}", self.live.lock().unwrap());
                    got.push(block);
                }
                Call::Try(size) => got.push(self.allocate(cx, size)),
                Call::Free(block) => self.free(cx, block),
                Call::Resize(block, size) => got.push(self.resize(cx, block, size)),
                Call::FreeIt => got.last().unwrap().iter().for_each(|block| self.free(cx, *block)),
                Call::Watch(page) => holes::watch(&view, page, 1),
                Call::Claim(start, end) => {
                    let [start, end] = [start, end].map(|offset| offset / UNIT as u64);
                    if claim::take(&view, start, end, false) && claim::release(&view, start, end) {
                        holes::report(&view, start, end);
                    }
                }
                Call::Unfile(page, size) => holes::unfile(&view, page, self.bin(size), 1),
                Call::Prune => _ = sets::first(&view, Set::EMPTY, 0),
                Call::PruneBin(size) => _ = sets::first(&view, self.bin(size), 0),
                Call::Serve(zones) => self.serve(cx, zones),
                Call::Borrow(Some(earlier)) => (own, has_loans) = (earlier, true),
                Call::Borrow(None) => has_loans = scratch::borrow(&lender, &mut own),
                Call::TakeLent => {
                    scratch::reuse(&lender, own.loan_for(UNIT, UNIT).unwrap().1, 0);
                    got.push(own.take(UNIT, UNIT).map(|start| self.admit(Block::new(start, UNIT))));
                }
                Call::KeepIt => match *got.last().unwrap() {
                    Some(block) if has_loans && own.keep(block.start()).unwrap() => {
                        self.retire(block)
                    }
                    block => block.into_iter().for_each(|block| self.free(cx, block)),
                },
                Call::Repay if has_loans => scratch::repay(&lender, &mut own),
                Call::Repay => {}
                Call::Insist(size) => {
                    let request = || self.allocate(cx, size).map(Block::start);
                    // SAFETY: the memory was made for this geometry.
                    let start = request()
                        .or_else(|| unsafe { Policy::without_loans(cx, &self.geometry, request) });
                    got.push(Some(Block::new(start.expect("scratch has caused a refusal"), size)));
                }
            }
        }
        self.running.fetch_sub(1, Ordering::Relaxed);
        got
    }

    fn bin(&self, size: usize) -> Set {
        Set::bin(&self.geometry, self.geometry.bin((size / UNIT) as u64))
    }

    /// Backing a zone counts as a write to all of it.
    fn serve(&self, cx: Model<'_>, zones: u32) {
        let mut is_backed = std::vec![false; zones as usize];
        let mut back = |pages: core::ops::Range<u32>, _| {
            pages.end <= zones * FAN && {
                for index in pages.start / FAN..pages.end / FAN {
                    let size = (FAN as usize) << self.geometry.page_shift();
                    if !core::mem::replace(&mut is_backed[index as usize], true) {
                        self.write(Block { offset: index as usize * size, size });
                    }
                }
                true
            }
        };
        while self.running.load(Ordering::Relaxed) > 1 {
            supply::answer(cx.supply(), &mut back);
            cx.pause(0);
        }
    }

    fn allocate(&self, cx: Model<'_>, size: usize) -> Option<Block> {
        // SAFETY: the memory was made for this geometry.
        let start = unsafe { Policy::allocate(cx, &self.geometry, layout(size)) }?;
        Some(self.admit(Block::new(start, size)))
    }

    fn free(&self, cx: Model<'_>, block: Block) {
        self.retire(block);
        // SAFETY: as in `allocate`, and the block was live.
        unsafe { Policy::free(cx, &self.geometry, block.start()) };
    }

    fn resize(&self, cx: Model<'_>, block: Block, size: usize) -> Option<Block> {
        // Other threads may get the tail before the call returns.
        let head = Block { size: size.min(block.size), ..block };
        self.retire(block);
        self.admit(head);
        // SAFETY: as in `free`.
        let agreed =
            unsafe { Policy::resize_in_place(cx, &self.geometry, block.start(), block.size, size) };
        assert!(agreed || size > block.size, "{block:?} could not shrink");
        agreed.then(|| {
            self.retire(head);
            self.admit(Block { size, ..block })
        })
    }

    fn admit(&self, block: Block) -> Block {
        block.join(&mut self.live.lock().unwrap());
        self.write(block);
        block
    }

    fn retire(&self, block: Block) {
        self.write(block);
        self.live.lock().unwrap().retain(|other| *other != block);
    }

    fn write(&self, block: Block) {
        let units = &self.payload[block.offset / UNIT..block.end().div_ceil(UNIT)];
        units.iter().for_each(|unit| unit.with_mut(drop));
    }
}
