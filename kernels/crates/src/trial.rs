use alloc::string::String;
use alloc::vec::Vec;
use core::hash::{Hash, Hasher};
use core::ops::{Deref, DerefMut};

use fastrand::Rng;

const WORDS: [&str; 16] = [
    "the",
    "Heap",
    "of",
    "warp",
    "and",
    "STRASSE",
    "straße",
    "naïve",
    "ΟΔΥΣΣΕΥΣ",
    "лес",
    "東京",
    "e\u{301}",
    "👩‍🔬",
    "3.25",
    "it's",
    "\"a\\b\"",
];

/// One run of a program: its source of random input, and the digest of its results.
pub struct Trial {
    random: Rng,
    digest: u64,
}

impl Trial {
    /// Runs a program, and sums up what it noted.
    pub fn digest(seed: u64, program: impl FnOnce(&mut Self)) -> u64 {
        let mut trial = Self { random: Rng::with_seed(seed), digest: 0xCBF2_9CE4_8422_2325 };
        program(&mut trial);
        trial.finish()
    }

    /// Adds a result to the digest.
    pub fn note(&mut self, result: impl Hash) {
        result.hash(self);
    }

    /// Adds a number's bits. Rust leaves those of a NaN open.
    pub fn note_float(&mut self, result: impl Into<f64>) {
        let result = result.into();
        self.note((!result.is_nan()).then_some(result.to_bits()));
    }

    /// Any length of number is as likely as any other, and some are at the ends of their range.
    pub fn integer(&mut self) -> u128 {
        let bits = if self.u8(..8) == 0 { u128::MAX } else { self.u128(..) };
        let number = bits.unbounded_shr(self.u32(..=128)).wrapping_add(self.u128(..2));
        if self.bool() { number } else { number.wrapping_neg() }
    }

    /// Any bits, an everyday number, a half, or a special value.
    pub fn float(&mut self) -> f64 {
        const SPECIAL: [f64; 8] =
            [0.0, -0.0, 1.0, f64::NAN, f64::INFINITY, f64::MAX, 5e-324, 1e-40];
        match self.u8(..8) {
            0 => SPECIAL[self.usize(..SPECIAL.len())],
            1 => f64::from(self.i16(..)) / 2.0,
            2 | 3 => f64::from_bits(self.u64(..)),
            4 => f32::from_bits(self.u32(..)).into(),
            _ => f64::from_bits(self.u64(..) & !(0x7FF << 52) | self.u64(1000..1160) << 52),
        }
    }

    /// Up to so many words, in several scripts.
    pub fn words(&mut self, most: usize) -> String {
        let count = self.usize(..=most);
        let mut pick =
            |_| [WORDS[self.usize(..WORDS.len())], [" ", " ", ", ", "\n"][self.usize(..4)]];
        (0..count).flat_map(&mut pick).collect()
    }

    /// Up to so many items.
    pub fn some<T>(&mut self, most: usize, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.usize(..=most)).map(|_| item(self)).collect()
    }
}

/// FNV-1a.
impl Hasher for Trial {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.digest = (self.digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
        }
    }

    fn finish(&self) -> u64 {
        self.digest
    }
}

impl Deref for Trial {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.random
    }
}

impl DerefMut for Trial {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.random
    }
}
