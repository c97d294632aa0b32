//! Compiles and runs the examples in the manual, as documentation tests.

#![cfg(doctest)]

#[doc = include_str!("../../../README.md")]
mod readme {}

#[doc = include_str!("../../building.md")]
mod building {}

#[doc = include_str!("../../concepts.md")]
mod concepts {}

#[doc = include_str!("../../crates.md")]
mod crates {}

#[doc = include_str!("../../debugging.md")]
mod debugging {}

#[doc = include_str!("../../host.md")]
mod host {}

#[doc = include_str!("../../kernels.md")]
mod kernels {}

#[doc = include_str!("../../launching.md")]
mod launching {}

#[doc = include_str!("../../policies.md")]
mod policies {}

#[doc = include_str!("../../results.md")]
mod results {}

#[doc = include_str!("../../scratch.md")]
mod scratch {}

#[doc = include_str!("../../streams.md")]
mod streams {}

#[doc = include_str!("../../tuning.md")]
mod tuning {}
