use std::time::Instant;

use anyhow::{Result, ensure};
use warpheap::policy::Locate;
use warpheap::reserve::{CompatibleWith, ElasticReserve};
use warpheap::{Allocator, Elastic, Mirror};
use warpheap_launch::{Buffer, Grid, Machine};
use warpheap_particle_kernels::{CELLS, Cell, Frame, Gather, Particle, Push, Step};

#[derive(Debug, Default, PartialEq)]
struct Census {
    particles: u64,
    checksum: u64,
}

impl Census {
    fn add(&mut self, particle: Particle, cell: u32) {
        self.particles += 1;
        self.checksum += particle.checksum(cell);
    }
}

/// Runs the steps, and checks the outcome against the particles' straight paths.
///
/// # Safety
///
/// The machine's kernels can reach the reserve's memory.
pub unsafe fn simulate<C: Elastic + Locate, R: CompatibleWith<C> + ElasticReserve>(
    machine: &impl Machine,
    reserve: R,
    steps: u32,
) -> Result<Allocator<C, R>> {
    let mut allocator = Allocator::elastic(reserve)?;
    println!("{}", allocator.configuration());
    let (cells, grid) = (machine.zeroed::<Cell>(CELLS as usize)?, Grid::in_blocks_of(32, CELLS));
    let start = Instant::now();
    for number in 0..steps {
        let step = Step { cells: cells.pointer(), number };
        // SAFETY: the caller's promise, and the buffers are the machine's.
        unsafe {
            machine.run(&allocator, grid, Push(step))?;
            machine.run(&allocator, grid, Gather(step))?;
        }
    }
    println!("{steps} steps in {:.2?}\n{}", start.elapsed(), allocator.report()?);
    println!("grew to {} MiB", allocator.configuration().heap_bytes() >> 20);

    let (found, expected) =
        (count_in_mirror(&allocator.mirror()?, &cells.download()?)?, reference(steps));
    println!("particles {}\nchecksum {:#x}", found.particles, found.checksum);
    ensure!(found == expected, "the reference has {expected:x?}");
    println!("both match the reference");
    Ok(allocator)
}

fn count_in_mirror<C: Locate>(mirror: &Mirror<C>, cells: &[Cell]) -> Result<Census> {
    let mut census = Census::default();
    for (index, cell) in (0..).zip(cells) {
        let mut address = cell.frames;
        while let Some(frame) = mirror.get::<Frame>(address)? {
            frame.particles[..frame.count].iter().for_each(|&particle| census.add(particle, index));
            address = frame.next;
        }
    }
    Ok(census)
}

fn reference(steps: u32) -> Census {
    let mut census = Census::default();
    for (step, cell) in (0..steps).flat_map(|step| (0..CELLS).map(move |cell| (step, cell))) {
        let particle = Particle::born(cell, step).moved(steps - 1 - step);
        census.add(particle, particle.cell());
    }
    census
}
