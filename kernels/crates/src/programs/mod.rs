//! The programs. Each has a function `run`.

#![allow(missing_docs, reason = "each module says what its `run` does")]

pub mod arithmetic;
pub mod big_integers;
pub mod collections;
pub mod dates;
pub mod decimals;
pub mod deflate;
pub mod frames;
pub mod hash_maps;
pub mod hashing;
pub mod json;
pub mod lz4;
pub mod maths;
pub mod numbers;
pub mod parsing;
pub mod random;
pub mod serializing;
pub mod sharing;
pub mod sorting;
pub mod text;
