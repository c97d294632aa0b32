//! Warps simulated on one CPU thread, so that lane-group code can be tested without a GPU.
//!
//! Each lane is a coroutine that pauses before every atomic and collective call. A seeded
//! scheduler decides who runs and which lanes converge, and vector clocks follow what happens
//! before what.

mod clocks;
mod scheduler;

use core::cell::{Cell, RefCell};
use core::ops::Range;
use core::panic::Location;
use core::sync::atomic::AtomicU64;

use corosensei::Yielder;

use self::clocks::Clocks;
pub(crate) use self::clocks::Moment;
pub(crate) use self::scheduler::launch;
use super::cpu::Cpu;
use super::sealed::Sealed;
use super::{Context, Lanes, Order, Update};

/// Why a lane has paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pause {
    Step,
    /// Only lanes at the same place in the code can converge.
    Converge {
        site: &'static Location<'static>,
    },
    Collective {
        kind: Collective,
        lanes: Lanes,
        value: u32,
        from: u32,
        heap: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Collective {
    Peers,
    Ballot,
    Shuffle,
    Sync,
    /// A GPU orders memory here too, but no argument may rest on that.
    Rejoin,
}

/// A simulated GPU thread.
#[derive(Clone, Copy)]
pub(crate) struct Thread<'a> {
    index: usize,
    /// The size of the grid that the simulated threads pretend to be part of.
    crowd: u32,
    yielder: &'a Yielder<u32, Pause>,
    clocks: &'a RefCell<Clocks>,
    steps: &'a Cell<u64>,
}

impl<'a> Thread<'a> {
    pub fn index(self) -> usize {
        self.index
    }

    /// This thread's context for a heap.
    pub fn on(self, memory: Cpu<'a>) -> Simulated<'a> {
        Simulated { thread: self, memory }
    }

    /// How often it has accessed the metadata, or paused.
    pub fn steps(self) -> u64 {
        self.steps.get()
    }

    fn step(self) {
        self.steps.set(self.steps() + 1);
        self.yielder.suspend(Pause::Step);
    }

    /// Marks what this thread has done so far.
    pub fn now(self) -> Moment {
        self.clocks.borrow_mut().mark(self.index)
    }

    /// Whether `moment` happens before whatever this thread does next.
    pub fn has_seen(self, moment: Moment) -> bool {
        self.clocks.borrow().has_seen(self.index, moment)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Simulated<'a> {
    thread: Thread<'a>,
    memory: Cpu<'a>,
}

impl Simulated<'_> {
    /// Whether the latest `send` to a word, of which there must be one, happens before this.
    #[cfg(test)]
    pub fn has_seen_sends(self, word: u32) -> bool {
        self.thread.has_seen(self.thread.clocks.borrow().sent[&self.address(word)])
    }

    /// Lets other lanes run, then performs `access`, which says whether it wrote.
    fn atomic<T>(self, word: u32, order: Order, access: impl FnOnce() -> (T, bool)) -> T {
        self.thread.step();
        let (result, wrote) = access();
        let mut clocks = self.thread.clocks.borrow_mut();
        clocks.read(self.thread.index, self.address(word), order);
        if wrote {
            clocks.update(self.thread.index, self.address(word), order);
        }
        result
    }

    fn address(self, word: u32) -> usize {
        core::ptr::from_ref::<AtomicU64>(self.memory.word(word)).addr()
    }

    fn collective(self, kind: Collective, lanes: Lanes, value: u32, from: u32) -> u32 {
        assert!(lanes.0 >> self.lane() & 1 != 0, "{kind:?}: the caller is not among {lanes:?}");
        assert!(
            lanes.0.unbounded_shr(from) & 1 != 0,
            "{kind:?}: lane {from} is not among {lanes:?}"
        );
        self.thread.yielder.suspend(Pause::Collective {
            kind,
            lanes,
            value,
            from,
            heap: self.data().addr(),
        })
    }
}

macro_rules! updates {
    ($($update:ident)*) => {$(
        fn $update(self, word: u32, operand: u64, order: Order) -> u64 {
            self.atomic(word, order, || (self.memory.$update(word, operand, order), true))
        }
    )*};
}

impl Sealed for Simulated<'_> {
    /// It reads nothing that a later fence could acquire.
    fn send(self, word: u32, update: Update, operand: u64) -> Option<u64> {
        self.thread.step();
        let (thread, address) = (self.thread.index, self.address(word));
        self.thread.clocks.borrow_mut().update(thread, address, Order::Relaxed);
        let moment = self.thread.now();
        self.thread.clocks.borrow_mut().sent.insert(address, moment);
        self.memory.send(word, update, operand)
    }

    /// Each later write to the words must happen after this.
    fn wipe(self, words: Range<u32>, lanes: Lanes) {
        self.thread.step();
        let moment = self.thread.now();
        for word in words.skip(lanes.rank(self.lane()) as usize).step_by(lanes.count() as usize) {
            self.memory.store(word, 0, Order::Relaxed);
            self.thread.clocks.borrow_mut().wipe(self.address(word), moment);
        }
    }

    fn supply(self) -> Self {
        Self { memory: self.memory.supply(), ..self }
    }

    #[track_caller]
    fn company(self) -> u32 {
        self.lanes().0
    }

    fn rejoin(self, company: u32) {
        // A lane that is being unwound cannot pause.
        if !std::thread::panicking() {
            self.collective(Collective::Rejoin, Lanes(company), 0, self.lane());
        }
    }

    fn crowd(self) -> u32 {
        self.thread.crowd
    }

    fn pause(self, _: u32) {
        self.thread.step();
    }
}

impl Context for Simulated<'_> {
    updates!(fetch_add fetch_and fetch_or fetch_xor fetch_min swap);

    fn data(self) -> *mut u8 {
        self.memory.data()
    }

    fn skip(self, words: u32) -> Self {
        Self { memory: self.memory.skip(words), ..self }
    }

    fn load(self, word: u32, order: Order) -> u64 {
        let order = if order == Order::Relaxed { order } else { Order::Acquire };
        self.atomic(word, order, || (self.memory.load(word, order), false))
    }

    fn store(self, word: u32, value: u64, order: Order) {
        self.thread.step();
        self.memory.store(word, value, order);
        self.thread.clocks.borrow_mut().store(self.thread.index, self.address(word), order);
    }

    fn compare_exchange(self, word: u32, expected: u64, new: u64, order: Order) -> Result<(), u64> {
        self.atomic(word, order, || {
            let result = self.memory.compare_exchange(word, expected, new, order);
            (result, result.is_ok())
        })
    }

    fn fence(self, order: Order) {
        self.thread.clocks.borrow_mut().fence(self.thread.index, order);
    }

    fn locality(self) -> u32 {
        self.thread.index as u32 / 32
    }

    fn thread(self) -> u64 {
        self.thread.index as u64
    }

    fn lane(self) -> u32 {
        self.thread.index as u32 % 32
    }

    #[track_caller]
    fn lanes(self) -> Lanes {
        let pause = Pause::Converge { site: Location::caller() };
        Lanes(self.thread.yielder.suspend(pause))
    }

    fn peers(self, lanes: Lanes, key: u32) -> Lanes {
        Lanes(self.collective(Collective::Peers, lanes, key, self.lane()))
    }

    fn ballot(self, lanes: Lanes, vote: bool) -> Lanes {
        Lanes(self.collective(Collective::Ballot, lanes, vote.into(), self.lane()))
    }

    fn shuffle(self, lanes: Lanes, value: u32, from: u32) -> u32 {
        self.collective(Collective::Shuffle, lanes, value, from)
    }

    fn sync(self, lanes: Lanes) {
        self.collective(Collective::Sync, lanes, 0, self.lane());
    }
}
