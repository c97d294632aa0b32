use std::time::Instant;

use anyhow::{Result, ensure};
use warpheap::policy::{Growth, Locate};
use warpheap::reserve::{CompatibleWith, Growable};
use warpheap::{Allocator, Mirror};
use warpheap_launch::{Buffer, Grid, Kernel, Machine};
use warpheap_particle_kernels::{CELLS, Cell, Frame, Gather, Particle, Push, Step};

/// A little more than the metadata of the maximum size, which the heap has from the start.
const FIRST_BYTES: usize = 32 << 20;
const MAX_BYTES: usize = 1 << 30;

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
pub unsafe fn simulate<C: Growth + Locate, R: CompatibleWith<C, Region: Growable>>(
    machine: &impl Machine,
    reserve: R,
    steps: u32,
) -> Result<Allocator<C, R>> {
    let mut allocator = Allocator::with_maximum(reserve, FIRST_BYTES, MAX_BYTES)?;
    println!("{}", allocator.configuration());
    let (cells, refusals) = (machine.zeroed::<Cell>(CELLS as usize)?, machine.zeroed(1)?);
    let start = Instant::now();
    for number in 0..steps {
        let step = Step { cells: cells.pointer(), refusals: refusals.pointer(), number };
        // SAFETY: the caller's promise, and the buffers are the machine's.
        unsafe {
            launch_until_served(machine, &mut allocator, &refusals, Push(step))?;
            launch_until_served(machine, &mut allocator, &refusals, Gather(step))?;
        }
    }
    println!("{steps} steps in {:.2?}\n{}", start.elapsed(), allocator.report()?);

    let (found, expected) =
        (count_in_mirror(&allocator.mirror()?, &cells.download()?)?, reference(steps));
    println!("particles {}\nchecksum {:#x}", found.particles, found.checksum);
    ensure!(found == expected, "the reference has {expected:x?}");
    println!("both match the reference");
    Ok(allocator)
}

/// Grows the heap by half for as long as it refuses some cell.
unsafe fn launch_until_served<C: Growth, R: CompatibleWith<C, Region: Growable>>(
    machine: &impl Machine,
    allocator: &mut Allocator<C, R>,
    refusals: &impl Buffer<u64>,
    kernel: impl Kernel,
) -> Result<()> {
    loop {
        let before = refusals.download()?;
        // SAFETY: the caller's promise.
        unsafe { machine.run(allocator, Grid::in_blocks_of(32, CELLS), kernel) }?;
        if refusals.download()? == before {
            return Ok(());
        }
        let bytes = allocator.configuration().heap_bytes();
        ensure!(bytes < MAX_BYTES, "the heap is full at its maximum size");
        allocator.grow_to(MAX_BYTES.min(bytes + bytes / 2))?;
        println!("grew to {} MiB", allocator.configuration().heap_bytes() >> 20);
    }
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
