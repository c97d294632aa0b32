//! A table of the source lines that have called the heap, so that a block needs only their numbers.

use core::panic::Location;

use crate::platform::{Context, Order};
use crate::policy::fault::{FILE_BYTES, SourceLine};

/// The number of a line in the table, from 1. Zero is a line that is not known.
pub type Site = u32;
pub const SITE_BITS: u32 = 11;

/// An entry has its key, and then a [`SourceLine`].
const ENTRY_WORDS: u32 = 8;
const MOST_PROBES: u32 = 32;
const CUT: &[u8] = b"...";

#[derive(Clone, Copy)]
pub struct Sites {
    first_word: u32,
    /// A power of two.
    entries: u32,
}

impl Sites {
    /// A larger heap has more, as it has more `places` for held blocks.
    #[inline(always)]
    pub fn new(first_word: u32, places: u32) -> Self {
        Self { first_word, entries: (places / 16).min(1 << (SITE_BITS - 1)) }
    }

    pub fn end(self) -> u32 {
        self.first_word + self.entries * ENTRY_WORDS
    }

    /// Finds a line in the table, or adds it if there is room.
    #[inline(always)]
    pub fn number(self, cx: impl Context, caller: &'static Location<'static>) -> Site {
        if cfg!(all(target_arch = "nvptx64", feature = "no-source-lines")) {
            return 0;
        }
        // The line tells it from one that an earlier module had at the same address.
        let key = (&raw const *caller).addr() as u64 ^ u64::from(caller.line()) << 48;
        let first = caller.line().wrapping_mul(0x9e37_79b9) >> 16;
        let mut probe = first;
        while probe < first + MOST_PROBES {
            let entry = probe & (self.entries - 1);
            let word = self.first_word + entry * ENTRY_WORDS;
            let found = cx.load(word, Order::Relaxed);
            if found == key || found == 0 && claim(cx, word, key, caller) {
                return entry + 1;
            }
            probe = crate::platform::opaque(probe + 1);
        }
        0
    }

    pub fn line(self, read: impl Fn(u32) -> u64, site: Site) -> Option<SourceLine> {
        let word = self.first_word + site.checked_sub(1)? * ENTRY_WORDS;
        let words: [u64; 7] = core::array::from_fn(|index| read(word + 1 + index as u32));
        let (file, line) = (*bytemuck::bytes_of(&words).first_chunk()?, (words[6] >> 32) as u32);
        (line != 0).then_some(SourceLine { file, line })
    }
}

/// Returns whether the entry has the key now. Only the host reads the rest of it.
#[cold]
#[inline(never)]
fn claim(cx: impl Context, word: u32, key: u64, caller: &'static Location<'static>) -> bool {
    if let Err(other) = cx.compare_exchange(word, 0, key, Order::Relaxed) {
        return other == key;
    }
    // `Vec` and `Box` come through this crate's own lines, which say nothing about the program.
    const OWN_FOLDER: &[u8] = {
        let own = file!().as_bytes();
        own.split_at(own.len() - "adaptors/checked/sites.rs".len()).0
    };
    let path = caller.file().as_bytes();
    if path.len() > OWN_FOLDER.len() && path.iter().zip(OWN_FOLDER).all(|(one, own)| one == own) {
        return true;
    }
    let mut surplus = if path.len() > FILE_BYTES { path.len() + CUT.len() - FILE_BYTES } else { 0 };
    while path.get(surplus).is_some_and(|byte| byte & 0xc0 == 0x80) {
        surplus += 1;
    }
    let mark = if surplus > 0 { CUT } else { &[] };
    for (at, &byte) in (0..).zip(mark.iter().chain(path.iter().skip(surplus))) {
        cx.fetch_or(word + 1 + at / 8, u64::from(byte) << (at % 8 * 8), Order::Relaxed);
    }
    cx.fetch_or(word + ENTRY_WORDS - 1, u64::from(caller.line()) << 32, Order::Relaxed);
    true
}
