//! Decides which simulated lane runs next, and completes collective calls.

use core::cell::{Cell, RefCell};
use std::vec;
use std::vec::Vec;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};
use fastrand::Rng;

use super::{Clocks, Collective, Pause, Thread};

/// Enough for a lane to print a panic's backtrace.
const STACK_BYTES: usize = 256 << 10;
/// A launch that takes more steps than this for each thread is taken to be stuck.
const MOST_STEPS_PER_THREAD: usize = 1_000_000;
const MOST_STEPS_BEFORE_CONVERGING: u32 = 500;

/// Runs `kernel` on `threads` lanes, in an order and with a divergence chosen by `seed`. The
/// last of each eight seeds keeps them in step.
///
/// # Panics
///
/// If a lane panics, or the lanes deadlock or spin forever.
pub(crate) fn launch(threads: usize, seed: u64, kernel: &dyn Fn(Thread<'_>)) {
    let clocks = &RefCell::new(Clocks::new(threads));
    let crowd = (threads as u32) << Rng::with_seed(!seed).u32(..16);
    let mut lanes: Vec<Coroutine<u32, Pause, ()>> = (0..threads)
        .map(|index| {
            let stack = DefaultStack::new(STACK_BYTES).expect("memory for a lane's stack");
            // SAFETY: the coroutines are dropped before this function returns, so they do not
            // outlive what they borrow.
            unsafe {
                Coroutine::with_stack_unchecked(stack, move |yielder, _| {
                    kernel(Thread { index, crowd, yielder, clocks, steps: &Cell::new(0) })
                })
            }
        })
        .collect();

    let mut scheduler = Scheduler::new(threads, seed, clocks);
    for _ in 0..=threads * MOST_STEPS_PER_THREAD {
        let Some((thread, answer)) = scheduler.next() else {
            let stuck: Vec<_> =
                scheduler.waiting.iter().enumerate().filter(|(_, pause)| pause.is_some()).collect();
            assert!(stuck.is_empty(), "lanes wait for calls that others never make: {stuck:?}");
            return;
        };
        if let CoroutineResult::Yield(pause) = lanes[thread].resume(answer) {
            scheduler.paused(thread, pause);
        }
    }
    panic!("the simulated kernel does not finish");
}

struct Scheduler<'a> {
    rng: Rng,
    /// Threads that can run, each with the answer to its last call.
    ready: Vec<(usize, u32)>,
    /// Threads that could run but are held back, which widens the window of a race.
    stalled: Vec<(usize, u32)>,
    waiting: Vec<Option<Pause>>,
    converging: Vec<usize>,
    /// One step in this many converges some lanes early. High values give whole warps.
    patience: u32,
    /// One step in this many stalls a thread.
    calm: u32,
    /// Threads take strict turns and warps converge whole, so a tie between lanes repeats as on a GPU.
    is_in_step: bool,
    waited: u32,
    clocks: &'a RefCell<Clocks>,
}

impl<'a> Scheduler<'a> {
    fn new(threads: usize, seed: u64, clocks: &'a RefCell<Clocks>) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            is_in_step: seed % 8 == 7,
            waited: 0,
            ready: (0..threads).map(|thread| (thread, 0)).collect(),
            stalled: Vec::new(),
            waiting: vec![None; threads],
            converging: Vec::new(),
            patience: 1 << rng.u32(2..14),
            calm: 1 << rng.u32(3..10),
            rng,
            clocks,
        }
    }

    fn next(&mut self) -> Option<(usize, u32)> {
        if self.is_in_step {
            // A thread that spins may be waiting for those that want to converge.
            self.waited = if self.converging.is_empty() { 0 } else { self.waited + 1 };
            if self.waited > if self.ready.is_empty() { 0 } else { MOST_STEPS_BEFORE_CONVERGING } {
                self.waited = 0;
                self.converge();
            }
            return (!self.ready.is_empty()).then(|| self.ready.remove(0));
        }
        if !self.converging.is_empty()
            && (self.ready.is_empty() || self.rng.u32(..self.patience) == 0)
        {
            self.converge();
        }
        if !self.stalled.is_empty() && (self.ready.is_empty() || self.rng.u32(..2 * self.calm) == 0)
        {
            self.ready.push(self.stalled.swap_remove(self.rng.usize(..self.stalled.len())));
        }
        (!self.ready.is_empty()).then(|| self.ready.swap_remove(self.rng.usize(..self.ready.len())))
    }

    fn paused(&mut self, thread: usize, pause: Pause) {
        match pause {
            Pause::Step if !self.is_in_step && self.rng.u32(..self.calm) == 0 => {
                self.stalled.push((thread, 0))
            }
            Pause::Step => self.ready.push((thread, 0)),
            Pause::Converge { .. } => {
                self.waiting[thread] = Some(pause);
                self.converging.push(thread);
            }
            Pause::Collective { kind, lanes, .. } => {
                self.waiting[thread] = Some(pause);
                self.complete(kind, members(thread, lanes.0).collect(), lanes.0);
            }
        }
    }

    /// Releases one waiting lane together with all, or an arbitrary part, of those beside it.
    fn converge(&mut self) {
        let chosen = self.converging[self.rng.usize(..self.converging.len())];
        let allowed = if self.is_in_step || self.rng.bool() {
            u32::MAX
        } else {
            self.rng.u32(..) | 1 << (chosen % 32)
        };
        let beside = |thread: &usize| self.waiting.get(*thread) == self.waiting.get(chosen);
        let mask = mask_of(members(chosen, allowed).filter(beside));
        for thread in members(chosen, mask) {
            self.wake(thread, mask);
        }
        self.converging.retain(|&thread| self.waiting[thread].is_some());
    }

    /// Answers a collective call if all its lanes have arrived.
    fn complete(&mut self, kind: Collective, threads: Vec<usize>, mask: u32) {
        let mut calls = [(0, 0, 0); 32];
        for &thread in &threads {
            match self.waiting[thread] {
                Some(Pause::Collective { kind: made, lanes, value, from, heap })
                    if made == kind && lanes.0 == mask =>
                {
                    calls[thread % 32] = (value, from, heap);
                }
                _ => return,
            }
        }
        if kind == Collective::Sync {
            self.clocks.borrow_mut().barrier(&threads);
        }
        let those = |wanted: &dyn Fn(u32, usize) -> bool| {
            mask_of(
                threads
                    .iter()
                    .copied()
                    .filter(|thread| wanted(calls[thread % 32].0, calls[thread % 32].2)),
            )
        };
        for &thread in &threads {
            let (value, from, heap) = calls[thread % 32];
            let answer = match kind {
                Collective::Peers => those(&|key, their_heap| (key, their_heap) == (value, heap)),
                Collective::Ballot => those(&|vote, _| vote == 1),
                Collective::Shuffle => calls[from as usize].0,
                Collective::Sync | Collective::Rejoin => 0,
            };
            self.wake(thread, answer);
        }
    }

    fn wake(&mut self, thread: usize, answer: u32) {
        self.waiting[thread] = None;
        self.ready.push((thread, answer));
    }
}

/// The threads of `thread`'s warp whose lanes are in `mask`.
fn members(thread: usize, mask: u32) -> impl Iterator<Item = usize> {
    (0..32).filter(move |lane| mask >> lane & 1 != 0).map(move |lane| thread / 32 * 32 + lane)
}

fn mask_of(threads: impl Iterator<Item = usize>) -> u32 {
    threads.fold(0, |mask, thread| mask | 1 << (thread % 32))
}
