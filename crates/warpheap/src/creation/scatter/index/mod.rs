//! The hints that say where there is room. A page's own words have the last say, so a wrong hint
//! costs time and never safety.
//!
//! The sets lead to slabs and to empty pages. The gap tree leads to gaps, and is the one that a
//! refusal of less than two pages rests on. So it keeps this invariant: **a node's summary promises at
//! least the room that there is, unless its doubts say otherwise.**

pub mod census;
mod high_water;
pub mod runs;
pub mod scan;
pub mod search;
pub mod sets;
pub mod tree;
pub mod waiting;
pub mod watch;
