//! Happens-before among simulated threads, by the rules for release sequences and fences.

use std::collections::BTreeMap;
use std::vec;
use std::vec::Vec;

use crate::platform::Order;

/// A point in one thread's history.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    thread: u32,
    tick: u32,
}

/// For each thread, its latest moment that is known.
type Clock = Vec<u32>;

fn merge(into: &mut Clock, from: &Clock) {
    for (known, other) in into.iter_mut().zip(from) {
        *known = (*known).max(*other);
    }
}

#[derive(Clone)]
struct View {
    seen: Clock,
    /// What relaxed reads have met, which an acquire fence turns into `seen`.
    met: Clock,
    /// What the last release fence covers, which relaxed writes carry.
    fenced: Clock,
}

pub(super) struct Clocks {
    threads: Vec<View>,
    /// What an acquire of each word would see.
    released: BTreeMap<usize, Clock>,
    wiped: BTreeMap<usize, Moment>,
    /// The latest update of each word that its thread has not waited for.
    pub sent: BTreeMap<usize, Moment>,
}

fn acquires(order: Order) -> bool {
    matches!(order, Order::Acquire | Order::AcqRel)
}

fn releases(order: Order) -> bool {
    matches!(order, Order::Release | Order::AcqRel)
}

impl Clocks {
    pub fn new(threads: usize) -> Self {
        let start = vec![0; threads];
        let view = View { seen: start.clone(), met: start.clone(), fenced: start };
        let (released, wiped, sent) = Default::default();
        Self { threads: vec![view; threads], released, wiped, sent }
    }

    pub fn mark(&mut self, thread: usize) -> Moment {
        let tick = &mut self.threads[thread].seen[thread];
        *tick += 1;
        Moment { thread: thread as u32, tick: *tick }
    }

    pub fn has_seen(&self, thread: usize, moment: Moment) -> bool {
        self.threads[thread].seen[moment.thread as usize] >= moment.tick
    }

    pub fn read(&mut self, thread: usize, word: usize, order: Order) {
        if let Some(released) = self.released.get(&word) {
            let view = &mut self.threads[thread];
            merge(if acquires(order) { &mut view.seen } else { &mut view.met }, released);
        }
    }

    /// The write of a read-modify-write, which continues the word's release sequences.
    pub fn update(&mut self, thread: usize, word: usize, order: Order) {
        let is_ordered = self.wiped.get(&word).is_none_or(|wipe| self.has_seen(thread, *wipe));
        assert!(is_ordered, "a write to a word is not ordered after its wipe");
        let view = &self.threads[thread];
        let carried = if releases(order) { &view.seen } else { &view.fenced };
        merge(self.released.entry(word).or_insert_with(|| carried.clone()), carried);
    }

    pub fn wipe(&mut self, word: usize, moment: Moment) {
        assert!(!self.released.contains_key(&word), "a word was written before it was wiped");
        self.wiped.insert(word, moment);
    }

    /// A plain store, which ends them.
    pub fn store(&mut self, thread: usize, word: usize, order: Order) {
        self.released.remove(&word);
        self.update(thread, word, if order == Order::Relaxed { order } else { Order::Release });
    }

    pub fn fence(&mut self, thread: usize, order: Order) {
        let view = &mut self.threads[thread];
        if acquires(order) {
            merge(&mut view.seen, &view.met);
        }
        if releases(order) {
            view.fenced.clone_from(&view.seen);
        }
    }

    pub fn barrier(&mut self, threads: &[usize]) {
        let mut together = vec![0; self.threads.len()];
        for &thread in threads {
            merge(&mut together, &self.threads[thread].seen);
        }
        for &thread in threads {
            self.threads[thread].seen.clone_from(&together);
        }
    }
}
