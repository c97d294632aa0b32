//! Compiles and runs the examples in the manual, as documentation tests.

#![cfg(doctest)]

#[doc = include_str!("../../../README.md")]
mod readme {}

#[doc = include_str!("../../../docs/debugging.md")]
mod debugging {}

#[doc = include_str!("../../../docs/host.md")]
mod host {}

#[doc = include_str!("../../../docs/kernels.md")]
mod kernels {}

#[doc = include_str!("../../../docs/launching.md")]
mod launching {}

#[doc = include_str!("../../../docs/policies.md")]
mod policies {}

#[doc = include_str!("../../../docs/streams.md")]
mod streams {}

#[doc = include_str!("../../../docs/tuning.md")]
mod tuning {}
