use bytemuck::{Pod, Zeroable};

const SIDE_BITS: u32 = 6;
const SIDE: u32 = 1 << SIDE_BITS;
/// The number of cells.
pub const CELLS: u32 = SIDE * SIDE;

/// Coordinates are integers that wrap around, so every machine computes the same.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Particle {
    id: u32,
    position: [u32; 2],
    velocity: [i16; 2],
}

impl Particle {
    /// The particle that a cell gains at the end of a step.
    pub fn born(cell: u32, step: u32) -> Self {
        let id = step * CELLS + cell;
        let corner = [cell % SIDE, cell / SIDE].map(|index| index << (32 - SIDE_BITS));
        let position = [corner[0] + (hash(id) >> SIDE_BITS), corner[1] + (hash(!id) >> SIDE_BITS)];
        Self { id, position, velocity: bytemuck::cast(hash(hash(id))) }
    }

    /// The particle some steps later. In one it goes less than a cell.
    pub fn moved(self, steps: u32) -> Self {
        let along = |axis: usize| {
            let distance =
                (i32::from(self.velocity[axis]) << 7).cast_unsigned().wrapping_mul(steps);
            self.position[axis].wrapping_add(distance)
        };
        Self { position: [along(0), along(1)], ..self }
    }

    /// The cell that it is in.
    pub fn cell(self) -> u32 {
        let [x, y] = self.position.map(|coordinate| coordinate >> (32 - SIDE_BITS));
        y * SIDE + x
    }

    /// A hash of the particle, and of the cell that it was found in.
    pub fn checksum(self, cell: u32) -> u64 {
        hash(self.id ^ hash(self.position[0] ^ hash(self.position[1] ^ hash(cell)))).into()
    }
}

/// A cell and the eight around it.
pub(crate) fn neighbourhood(cell: u32) -> impl Iterator<Item = u32> + Clone {
    (0..9).map(move |n| {
        (cell / SIDE + SIDE + n / 3 - 1) % SIDE * SIDE + (cell + SIDE + n % 3 - 1) % SIDE
    })
}

/// Scatters nearby numbers.
fn hash(value: u32) -> u32 {
    let product = (u64::from(value) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((product ^ product >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}
