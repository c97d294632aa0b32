//! Loom's atomics as a context, for model checking. Each thread is a warp of one lane.

use core::ops::{BitAnd, BitOr, BitXor, Range};
use std::sync::Mutex;
use std::vec::Vec;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{self, AtomicU64, Ordering};

use super::{Context, Lanes, Order, SUPPLY_IN_MAILBOX, cpu::forward_atomics, sealed::Sealed};

/// How many words that start as zero a check may touch.
const SPARE_ATOMICS: usize = 64;
/// How many ranges of words a check may wipe.
const WIPES: usize = 8;
/// Loom's scheduler is not fair, so a thread that has made this many accesses in a row yields.
const LONGEST_TURN: u32 = 400;
/// A yield costs no preemption, so after this many an execution runs to its end in only one way.
const YIELDS_EXPLORED: u32 = 3;

/// Loom's atomics are costly and must exist before the threads do. So only the words that are not
/// zero get one at first, and the others are given spare ones as they are touched.
pub(crate) struct ModelMemory {
    atomics: Vec<AtomicU64>,
    /// Not loom's mutex, so that it orders nothing in the model.
    books: Mutex<Books>,
    word_count: u32,
    /// A wipe writes one of these, and each later update of its words reads it.
    wipes: Vec<UnsafeCell<()>>,
}

#[derive(Default)]
struct Books {
    /// The word that each atomic stands for.
    words: Vec<u32>,
    /// Each atomic counts its word's writes, and these are the values. So a load that misses a
    /// write is known to be stale even if that write changed nothing.
    histories: Vec<Vec<u64>>,
    /// For each atomic, which of its writes was the last plain store.
    last_stores: Vec<usize>,
    /// How many more loads may get an older value before loom stops trying alternatives.
    stale_loads: usize,
    wiped: Vec<Range<u32>>,
    running: u32,
    turn_length: u32,
    yields: u32,
}

impl ModelMemory {
    pub const DATA_ADDRESS: usize = 1 << 20;

    /// After `stale_loads` loads that miss the latest write, an execution runs to its end in only
    /// one way. A search has so many loads that their combinations could never all be tried.
    pub fn new(values: &[u64], stale_loads: usize) -> Self {
        let set = || (0..).zip(values.iter().copied()).filter(|(_, value)| *value != 0);
        let first_values = set().map(|(_, value)| value).chain([0; SPARE_ATOMICS]);
        let histories: Vec<_> = first_values.map(|value| std::vec![value]).collect();
        let words = set().map(|(word, _)| word).collect();
        let last_stores = std::vec![0; histories.len()];
        Self {
            atomics: histories.iter().map(|_| AtomicU64::new(0)).collect(),
            books: Mutex::new(Books {
                words,
                histories,
                last_stores,
                stale_loads,
                ..Books::default()
            }),
            word_count: values.len() as u32,
            wipes: (0..WIPES).map(|_| UnsafeCell::new(())).collect(),
        }
    }

    /// Each thread must have a locality of its own.
    pub fn context(&self, locality: u32, crowd: u32) -> Model<'_> {
        Model { memory: self, first_word: 0, locality, crowd }
    }

    /// Each value that was written, with its word.
    pub fn writes(&self) -> Vec<(u32, u64)> {
        let books = self.books.lock().unwrap();
        let words = books.words.iter().zip(&books.histories);
        words.flat_map(|(word, all)| all[1..].iter().map(|value| (*word, *value))).collect()
    }

    /// The words that are not zero, in order, once the other threads have been joined.
    pub fn settled(&self) -> Vec<(u32, u64)> {
        let books = self.books.lock().unwrap();
        let words =
            books.words.iter().copied().zip(books.histories.iter().map(|all| all[all.len() - 1]));
        let mut set: Vec<_> = words.filter(|(_, value)| *value != 0).collect();
        set.sort_unstable();
        set
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Model<'a> {
    memory: &'a ModelMemory,
    first_word: u32,
    locality: u32,
    crowd: u32,
}

impl<'a> Model<'a> {
    fn word(self, index: u32) -> Word<'a> {
        let index = self.first_word + index;
        assert!(index < self.memory.word_count, "word {index} was not planned");
        let mut books = self.memory.books.lock().unwrap();
        let position = books.words.iter().position(|&word| word == index).unwrap_or_else(|| {
            books.words.push(index);
            books.words.len() - 1
        });
        books.turn_length = if books.running == self.locality { books.turn_length + 1 } else { 1 };
        books.running = self.locality;
        let is_overdue = books.turn_length.is_multiple_of(LONGEST_TURN);
        drop(books);
        if is_overdue {
            self.pause(0);
        }
        let atomic = self.memory.atomics.get(position).expect("more spare atomics");
        Word { atomic, books: &self.memory.books, position, wipes: &self.memory.wipes }
    }
}

/// An atomic that keeps its entry in the books.
struct Word<'a> {
    atomic: &'a AtomicU64,
    books: &'a Mutex<Books>,
    position: usize,
    wipes: &'a [UnsafeCell<()>],
}

macro_rules! updates {
    ($($update:ident: $new:expr;)*) => {$(
        fn $update(&self, operand: u64, order: Ordering) -> u64 {
            self.update(order, |old| $new(old, operand))
        }
    )*};
}

impl Word<'_> {
    updates! {
        fetch_add: u64::wrapping_add;
        fetch_and: u64::bitand;
        fetch_or: u64::bitor;
        fetch_xor: u64::bitxor;
        fetch_min: u64::min;
        swap: |_, new| new;
    }

    fn update(&self, order: Ordering, new: impl FnOnce(u64) -> u64) -> u64 {
        let writes = self.atomic.fetch_add(1, order) as usize;
        let books = &mut *self.books.lock().unwrap();
        if let Some(wipe) =
            books.wiped.iter().position(|it| it.contains(&books.words[self.position]))
        {
            self.wipes[wipe].with(drop);
        }
        let history = &mut books.histories[self.position];
        assert_eq!(writes + 1, history.len(), "an update has missed a write");
        history.push(new(history[writes]));
        history[writes]
    }

    /// How many of the word's writes a load sees.
    fn writes_seen(&self, order: Ordering) -> usize {
        let writes = self.atomic.load(order) as usize;
        let mut books = self.books.lock().unwrap();
        if writes + 1 < books.histories[self.position].len() {
            books.stale_loads = books.stale_loads.saturating_sub(1);
            if books.stale_loads == 0 {
                loom::skip_branch();
            }
        }
        writes
    }

    fn load(&self, order: Ordering) -> u64 {
        let writes = self.writes_seen(order);
        self.books.lock().unwrap().histories[self.position][writes]
    }

    /// Loom's own store would let a racing update read past it, which no machine does. So this is
    /// an update. It is lost if it lands before an earlier store that the thread has not seen.
    fn store(&self, value: u64, order: Ordering) {
        let last_store = self.books.lock().unwrap().last_stores[self.position];
        let is_lost = last_store > 0 && self.writes_seen(Ordering::Relaxed) < last_store;
        self.update(order, |old| if is_lost { old } else { value });
        let books = &mut *self.books.lock().unwrap();
        if !is_lost {
            books.last_stores[self.position] = books.histories[self.position].len() - 1;
        }
    }

    /// One that fails writes back what it found.
    fn compare_exchange(
        &self,
        old: u64,
        new: u64,
        order: Ordering,
        _: Ordering,
    ) -> Result<u64, u64> {
        let found = self.update(order, |found| if found == old { new } else { found });
        if found == old { Ok(found) } else { Err(found) }
    }
}

impl Sealed for Model<'_> {
    fn crowd(self) -> u32 {
        self.crowd
    }

    /// The words are zero already, so this only checks that it comes before each update of them.
    fn wipe(self, words: Range<u32>, _: Lanes) {
        let words = self.first_word + words.start..self.first_word + words.end;
        let is_early = self.memory.writes().iter().any(|(word, _)| words.contains(word));
        assert!(!is_early, "one of the words {words:?} was written before it was wiped");
        if !words.is_empty() {
            let mut books = self.memory.books.lock().unwrap();
            self.memory.wipes[books.wiped.len()].with_mut(drop);
            books.wiped.push(words);
        }
    }

    /// They are the last words.
    fn supply(self) -> Self {
        Self { first_word: self.memory.word_count - SUPPLY_IN_MAILBOX as u32 / 8, ..self }
    }

    fn pause(self, _: u32) {
        let mut books = self.memory.books.lock().unwrap();
        books.yields += 1;
        if books.yields > YIELDS_EXPLORED {
            loom::skip_branch();
        }
        drop(books);
        loom::thread::yield_now();
    }
}

impl Context for Model<'_> {
    forward_atomics!(fence: atomic::fence);

    fn data(self) -> *mut u8 {
        core::ptr::without_provenance_mut(ModelMemory::DATA_ADDRESS)
    }

    fn skip(self, words: u32) -> Self {
        Self { first_word: self.first_word + words, ..self }
    }

    fn locality(self) -> u32 {
        self.locality
    }
}
