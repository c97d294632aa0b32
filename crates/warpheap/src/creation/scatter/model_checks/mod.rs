//! The interleavings of a few calls on a tiny heap, up to a bound on preemptions.
//!
//! Pages have 1 KiB unless a check says otherwise. So 256 bytes get one of a slab's four slots, and
//! 272 bytes or more get an extent. An extent of up to 64 bytes is small. A node has two children:
//! a zone has 2 pages, and a district 4.
//!
//! Most checks set up an [`idle::Idle`] heap and run a [`race`] on it. `LOOM_MAX_PREEMPTIONS`
//! overrides every bound on preemptions. [`causes`] and [`lanes`] run on simulated warps.

mod bounds;
mod causes;
mod elastic;
mod extents;
mod generated;
mod hand;
mod idle;
mod lanes;
mod pins;
mod race;
mod refusals;
mod resizing;
mod sets;
mod slabs;

const PAGE: usize = 1024;
