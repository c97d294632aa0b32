//! Particles that drift over a periodic grid of cells. Each cell keeps its own in a list of frames.
//!
//! A step is [`Push`], then [`Gather`], with one thread a cell.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

mod cell;
mod particle;
mod step;

pub use cell::{Cell, Frame};
pub use particle::{CELLS, Particle};
pub use step::{Gather, Push, Step};
use warpheap::{Align, Checked, Scatter};
use warpheap_launch::entry_points;

warpheap::panic_handler!();

entry_points!("scatter", Scatter, Align<16>: Push, Gather);
entry_points!("checked", Checked<Scatter>, Align<16>: Push, Gather);
