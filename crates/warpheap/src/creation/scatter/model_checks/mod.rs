//! The interleavings of a few calls on a tiny heap, up to a bound on preemptions.
//!
//! Pages are 256 bytes unless a check says otherwise. So a slab has four 64-byte slots, as has a
//! coarse page, and an extent starts at 65 bytes. A node has two children: a zone has 2 pages.
//!
//! Each check sets up an [`idle::Idle`] heap and runs a [`race`] on it. `LOOM_MAX_PREEMPTIONS`
//! overrides every bound on preemptions.

mod elastic;
mod extents;
mod hints;
mod idle;

mod orderings;
mod race;
mod resizing;
mod scratch;
mod slabs;

const PAGE: usize = 256;
