//! What a creation policy may ask of the machine it runs on.
//!
//! A policy is written once against [`Context`], and so runs unchanged on a GPU, on CPU threads,
//! on simulated warps and under a model checker.

mod chunk;
mod context;
pub(crate) mod counts;
#[cfg(not(target_arch = "nvptx64"))]
mod cpu;
mod in_memory;
mod instructions;
mod lanes;
#[cfg(test)]
pub(crate) mod model;
mod offsets;
#[cfg(target_arch = "nvptx64")]
mod ptx;
#[cfg(feature = "conformance")]
pub(crate) mod simulated;
mod snapshot;
pub(crate) mod thread_local;
mod together;

pub(crate) use chunk::Chunk;
pub(crate) use context::SEATS;
pub(crate) use context::sealed::{self, Update};
pub use context::{Context, Order};
#[cfg(feature = "std")]
pub(crate) use cpu::GRID_POSITION;
#[cfg(not(target_arch = "nvptx64"))]
pub(crate) use cpu::{
    Cpu as Native, blame_next_trap, divide_small, grid_position, read_settings, tell_host,
};
pub(crate) use in_memory::{
    InMemory, keep_in_memory, late_zero, opaque, use_standard_calls, zero_from_here,
};
pub(crate) use instructions::{abort, highest_bit};
pub use lanes::Lanes;
pub(crate) use offsets::{
    BAD_FREE_IN_MAILBOX, DATA_BEFORE_WORDS, HEADER_BEFORE_WORDS, MAILBOX_BEFORE_WORDS,
    SUPPLY_IN_MAILBOX,
};
#[cfg(target_arch = "nvptx64")]
pub(crate) use ptx::{
    Ptx as Native, blame_next_trap, divide_small, grid_position, read_settings, tell_host,
};
pub use snapshot::Snapshot;
pub(crate) use together::Together;
