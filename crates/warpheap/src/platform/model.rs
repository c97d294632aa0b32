//! Loom's atomics as a context, for model checking. Each thread is a warp of one lane.

use std::sync::Mutex;
use std::vec::Vec;

use loom::sync::atomic::{self, AtomicU64};

use super::{Context, Order, forward_atomics, sealed::Sealed};

/// Loom's atomics are costly and must exist before the threads do, so a few are made in advance
/// and given to words as they are first touched.
pub(crate) struct ModelMemory {
    atomics: Vec<AtomicU64>,
    touched: Mutex<Vec<u32>>,
    word_count: u32,
}

impl ModelMemory {
    pub const DATA_ADDRESS: usize = 1 << 20;

    pub fn new(word_count: u32) -> Self {
        let atomics = (0..32).map(|_| AtomicU64::new(0)).collect();
        Self { atomics, touched: Mutex::default(), word_count }
    }

    pub fn context(&self, locality: u32, crowd: u32) -> Model<'_> {
        Model { memory: self, first_word: 0, locality, crowd }
    }

    /// A word's value once the other threads have been joined.
    pub fn settled(&self, word: u32) -> u64 {
        let position = self.touched.lock().unwrap().iter().position(|&touched| touched == word);
        // SAFETY: no other thread is running, and loom checks that.
        position.map_or(0, |position| unsafe { self.atomics[position].unsync_load() })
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
    fn word(self, index: u32) -> &'a AtomicU64 {
        let index = self.first_word + index;
        assert!(index < self.memory.word_count, "word {index} was not planned");
        let mut touched = self.memory.touched.lock().unwrap();
        let position = touched.iter().position(|&word| word == index).unwrap_or_else(|| {
            touched.push(index);
            touched.len() - 1
        });
        &self.memory.atomics[position]
    }
}

impl Sealed for Model<'_> {
    fn crowd(self) -> u32 {
        self.crowd
    }

    fn pause(self, _: u32) {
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
